package stats

import "gleaner.dev/gleaner/pkg/policy"

// ActionCounts counts the ticks that took each action.
type ActionCounts struct {
	Grow    int64 `json:"grow"`
	Shrink  int64 `json:"shrink"`
	Reset   int64 `json:"reset"`
	Disable int64 `json:"disable"`
	Enable  int64 `json:"enable"`
}

// Add counts one tick. [policy.None] is not counted.
func (c *ActionCounts) Add(action policy.Action) {
	if count := c.byAction()[action]; count != nil {
		*count++
	}
}

func (c *ActionCounts) byAction() map[policy.Action]*int64 {
	return map[policy.Action]*int64{policy.Grow: &c.Grow, policy.Shrink: &c.Shrink, policy.Reset: &c.Reset, policy.Disable: &c.Disable, policy.Enable: &c.Enable}
}
