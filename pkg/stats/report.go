package stats

import "time"

// Report is all that a part says at a tick. Whoever reads it needs to know nothing of the part's resource.
type Report struct {
	// Part, Healthy and Took are filled in by the loop.
	Part    string        `json:"part"`
	State   State         `json:"state" metric:"part_state{part=.Part,state=.State}" help:"The state that a part is in: off, observing, protecting, unsupported or failed."`
	Healthy bool          `json:"-" metric:"part_healthy{part=.Part}" help:"0 while a part has failed, or is unsupported on the node."`
	Took    time.Duration `json:"tookNanoseconds" metric:"part_tick_duration_seconds{part=.Part}" help:"How long a part's work took in the last tick."`

	// AtMinimum is set while the verdict has the part hold BE work so low that it can slow no service, in any
	// resource. If a service lacks slack all the same, the loop finds that BE work is not the cause.
	AtMinimum bool `json:"-"`

	Conditions []Condition `json:"conditions,omitempty"`
	// Kills holds the last few pods that the part has killed, and ends with the latest.
	Kills []Eviction `json:"kills,omitempty"`
	// Description is filled in from Figures when /status is asked for.
	Description
}

// State says whether a part does its job.
type State string

// The states.
const (
	Off         State = "off"
	Observing   State = "observing"
	Protecting  State = "protecting"
	Unsupported State = "unsupported"
	Failed      State = "failed"
)
