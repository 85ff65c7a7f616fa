package stats

// Action says what a decision did to the budget.
type Action string

// The actions.
const (
	None    Action = "none"
	Grow    Action = "grow_be"
	Shrink  Action = "shrink_be"
	Reset   Action = "reset_be"
	Disable Action = "disable_be"
	Enable  Action = "enable_be"
)

// ActionCounts counts the ticks that took each action.
type ActionCounts struct {
	Grow    int64 `json:"grow"`
	Shrink  int64 `json:"shrink"`
	Reset   int64 `json:"reset"`
	Disable int64 `json:"disable"`
	Enable  int64 `json:"enable"`
}

// Add counts one tick. [None] is not counted.
func (c *ActionCounts) Add(action Action) {
	if count := c.byAction()[action]; count != nil {
		*count++
	}
}

func (c *ActionCounts) byAction() map[Action]*int64 {
	return map[Action]*int64{Grow: &c.Grow, Shrink: &c.Shrink, Reset: &c.Reset, Disable: &c.Disable, Enable: &c.Enable}
}
