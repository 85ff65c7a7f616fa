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
	// Description is replaced by the result of Describe, if there is one, when /status is asked for.
	Description
	Describe func(*Status) Description `json:"-"`

	// Figures points to a struct whose tags declare them, as the package's comment says. It may be nil.
	// /status has them under the part's name. In a status that was decoded they are a [json.RawMessage].
	Figures any `json:"-"`
	// CPU is set in place of Figures by the part for CPU. The released formats have its figures among the loop's own.
	CPU *CPUFigures `json:"-"`

	// Asks is what it wants the other parts to do, until its next report.
	Asks Asks `json:"-"`

	Room Room `json:"-"`
	// Shortfall is nil unless the part asks for pods to be evicted.
	Shortfall *Shortfall `json:"-"`
}

// CPUFigures are the two places of a [Record] that the part for CPU fills.
type CPUFigures struct {
	CPU
	Counters CPUCounters
}

// Add puts a part's report into the record. The order in which parts are added changes only the order of their rows.
func (r *Record) Add(report Report) {
	report.Healthy = report.State != Failed && report.State != Unsupported
	if report.CPU != nil {
		r.CPU = report.CPU.CPU
		r.Counters.CPUCounters = report.CPU.Counters
	}
	r.Room = r.Room.and(report.Room)
	r.Parts = append(r.Parts, report)
}

// Working returns the state of a part that does its job.
func Working(observing bool) State {
	if observing {
		return Observing
	}
	return Protecting
}

// SeeLog is the fix for a fault whose particulars are in the log.
const SeeLog = "see the agent's log"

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
