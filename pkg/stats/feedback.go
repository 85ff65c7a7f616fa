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

// Band is a range of slack, named for what is done to BE work in it. JSON and stats call it the rung.
type Band string

// The bands, from the most slack to the least. The zero value means that there is no signal.
const (
	Growing   Band = "grow"
	Holding   Band = "hold"
	Shrinking Band = "shrink"
	AtMinimum Band = "reset"
	Disabled  Band = "disable"
)

// bands runs from the least slack to the most.
var bands = []Band{Disabled, AtMinimum, Shrinking, Holding, Growing}

// Below reports whether b is set, and stands for less slack than other.
func (b Band) Below(other Band) bool {
	return b != "" && slices.Index(bands, b) < slices.Index(bands, other)
}

// stricter returns the band with less slack, of those that are set.
func stricter(a, b Band) Band {
	if b.Below(a) {
		return b
	}
	return cmp.Or(a, b)
}

// Verdict is how the services are doing, and what that calls for in every resource.
type Verdict struct {
	// Source is empty if nobody was asked. Band is empty without a signal, and then so are the next three.
	Source Source `json:"source"`
	Band   Band   `json:"rung"`
	// App is the application with the least slack.
	App     string        `json:"app"`
	Slack   Slack         `json:"slack"`
	Latency time.Duration `json:"latencyNanoseconds"`
	// Held is the band that stands for an application that has fallen silent.
	Held Band `json:"held,omitempty"`
	// NotTheCause is set from when BE work at its minimum has not brought App's slack back, until it is back.
	NotTheCause bool `json:"notTheCause"`
	// NeverMet is set while App has yet to meet its target once.
	NeverMet bool `json:"neverMet,omitempty"`
}

// Known reports whether there is a signal.
func (v Verdict) Known() bool { return v.Band != "" }

// Violated reports whether a QoS application misses its target.
func (v Verdict) Violated() bool { return v.Source == SLO && v.Known() && v.Slack < 0 }

// InForce returns the band to act on: the stricter of Band and Held.
func (v Verdict) InForce() Band { return stricter(v.Band, v.Held) }

// Feedback is the verdict that the part for CPU went by, and what came of it. That verdict is the SLOs', or else
// one on CPU pressure. Its band stays at [Disabled] for as long as the part backs off after a miss.
type Feedback struct {
	// Source is empty if nobody was asked. Band is empty without a signal, and then so are the next four.
	Source  Source        `json:"source"`
	Band    Band          `json:"rung" influx:"cpu_quota.rung" if:"Band" help:"What the slack calls for: grow, hold, shrink, reset or disable. Only with a signal."`
	Slack   Slack         `json:"slack" influx:"cpu_quota.slack" metric:"slack_ratio{source=.Source}" if:"Band" help:"The least (target − latency) / target of any service. Only with a signal."`
	App     string        `json:"app"`
	QoSApp  string        `json:"-" influx:"cpu_quota.qos_app" help:"The namespace and name of the pod with the least slack, or promql. Empty without a signal from an SLO."`
	Latency time.Duration `json:"latencyNanoseconds" influx:"cpu_quota.latency" metric:"latency_seconds" if:"QoSApp" help:"The latency that the slack comes from. Only with a signal from an SLO."`
	// Held is the band that stands for an application that has fallen silent.
	Held Band `json:"held,omitempty"`
	// Capped is set while feedback keeps the budget at or below Ceiling.
	Capped      bool             `json:"capped"`
	Ceiling     units.Millicores `json:"ceilingMillicores"`
	NotTheCause bool             `json:"notTheCause" metric:"be_not_the_cause" help:"1 from when BE work at its minimum has not brought slack back, until it is back."`
	// NeverMet is set while App has yet to meet its target once.
	NeverMet bool `json:"neverMet,omitempty"`
}

// Violated reports whether a QoS application misses its target.
func (f Feedback) Violated() bool {
	return Verdict{Source: f.Source, Band: f.Band, Slack: f.Slack}.Violated()
}

// Verdict returns the band in force: the stricter of Band and Held.
func (f Feedback) Verdict() Band { return stricter(f.Band, f.Held) }

// AtMinimum reports whether feedback leaves BE work no more than its minimum quotas.
func (f Feedback) AtMinimum() bool { return f.Capped && f.Ceiling == 0 }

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
	switch action {
	case Grow:
		c.Grow++
	case Shrink:
		c.Shrink++
	case Reset:
		c.Reset++
	case Disable:
		c.Disable++
	case Enable:
		c.Enable++
	case None:
	}
}
