package stats

import (
	"cmp"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// Slack is how far a service is from its target: (target − measured) / target. It is 1 at the most,
// and negative while the target is missed.
type Slack float64

// SlackOf returns the slack of a latency.
func SlackOf(target, measured time.Duration) Slack { return Slack(target-measured) / Slack(target) }

// Source says where a signal comes from.
type Source string

// The sources. With the zero value the budget follows the load alone.
const (
	// SLO is a QoS application's latency.
	SLO Source = "slo"
	// Pressure is the time that HP pods wait for a CPU. It is used only where there is no QoS application.
	Pressure Source = "pressure"
)

// Rung is a band of slack, named for what is done to BE work in it.
type Rung string

// The rungs, from the most slack to the least. The zero value means that there is no signal.
const (
	Growing   Rung = "grow"
	Holding   Rung = "hold"
	Shrinking Rung = "shrink"
	AtMinimum Rung = "reset"
	Disabled  Rung = "disable"
)

// Rungs runs from the least slack to the most.
var Rungs = []Rung{Disabled, AtMinimum, Shrinking, Holding, Growing}

// Below reports whether r is set, and stands for less slack than other.
func (r Rung) Below(other Rung) bool {
	return r != "" && slices.Index(Rungs, r) < slices.Index(Rungs, other)
}

// Feedback is what the services said, and what came of it.
type Feedback struct {
	// Source is empty if nobody was asked. Rung is empty without a signal, and then so are the next four.
	Source  Source        `json:"source"`
	Rung    Rung          `json:"rung" influx:"cpu_quota.rung" if:"Rung" help:"What the slack calls for: grow, hold, shrink, reset or disable. Only with a signal."`
	Slack   Slack         `json:"slack" influx:"cpu_quota.slack" metric:"slack_ratio{source=.Source}" if:"Rung" help:"The least (target − latency) / target of any service. Only with a signal."`
	App     string        `json:"app"`
	QoSApp  string        `json:"-" influx:"cpu_quota.qos_app" help:"The namespace and name of the pod with the least slack, or promql. Empty without a signal from an SLO."`
	Latency time.Duration `json:"latencyNanoseconds" influx:"cpu_quota.latency" metric:"latency_seconds" if:"QoSApp" help:"The latency that the slack comes from. Only with a signal from an SLO."`
	// Held is the rung that stands for an application that has fallen silent.
	Held Rung `json:"held,omitempty"`
	// Capped is set while feedback keeps the budget at or below Ceiling.
	Capped      bool             `json:"capped"`
	Ceiling     units.Millicores `json:"ceilingMillicores"`
	NotTheCause bool             `json:"notTheCause" metric:"be_not_the_cause" help:"1 from when BE work at its minimum has not brought slack back, until it is back."`
	// NeverMet is set while App has yet to meet its target once.
	NeverMet bool `json:"neverMet,omitempty"`
}

// Violated reports whether a QoS application misses its target.
func (f Feedback) Violated() bool { return f.Source == SLO && f.Rung != "" && f.Slack < 0 }

// Verdict returns the rung in force: the lower of Rung and Held.
func (f Feedback) Verdict() Rung {
	if f.Held.Below(f.Rung) {
		return f.Held
	}
	return cmp.Or(f.Rung, f.Held)
}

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
