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
	// Source is empty if nobody was asked. Rung is empty without a signal, and then so are the next three.
	Source  Source        `json:"source"`
	Rung    Rung          `json:"rung"`
	App     string        `json:"app"`
	Slack   Slack         `json:"slack"`
	Latency time.Duration `json:"latencyNanoseconds"`
	// Held is the rung that stands for an application that has fallen silent.
	Held Rung `json:"held,omitempty"`
	// Capped is set while feedback keeps the budget at or below Ceiling.
	Capped  bool             `json:"capped"`
	Ceiling units.Millicores `json:"ceilingMillicores"`
	// NotTheCause is set from when BE work at its minimum has not brought App's slack back, until it is back.
	NotTheCause bool `json:"notTheCause"`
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

func (f Feedback) qosApp() string {
	if f.Source != SLO {
		return ""
	}
	return f.App
}
