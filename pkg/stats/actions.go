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
	Grow    int64 `json:"grow" metric:"actions_total{action=grow_be}" help:"Ticks that raised the budget." family:"Ticks that changed the budget."`
	Shrink  int64 `json:"shrink" metric:"actions_total{action=shrink_be}" help:"Ticks that cut it."`
	Reset   int64 `json:"reset" metric:"actions_total{action=reset_be}" help:"Ticks that set it to 0."`
	Disable int64 `json:"disable" metric:"actions_total{action=disable_be}" help:"Ticks that disabled BE work."`
	Enable  int64 `json:"enable" metric:"actions_total{action=enable_be}" help:"Ticks that enabled it again."`
}

// Add counts one tick. [None] is not counted.
func (c *ActionCounts) Add(action Action) {
	if count := (map[Action]*int64{Grow: &c.Grow, Shrink: &c.Shrink, Reset: &c.Reset, Disable: &c.Disable, Enable: &c.Enable})[action]; count != nil {
		*count++
	}
}
