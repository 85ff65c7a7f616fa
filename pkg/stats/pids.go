package stats

import "gleaner.dev/gleaner/pkg/units"

// PIDsPod is a BE pod that has all the PIDs that the agent allows it.
type PIDsPod struct {
	Namespace string     `json:"namespace"`
	Name      string     `json:"name"`
	Limit     units.PIDs `json:"limit"`
}
