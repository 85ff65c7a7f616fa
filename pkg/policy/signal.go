package policy

import "time"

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

// Signal is the latest word on how the services are doing. The zero value says that nobody was asked.
type Signal struct {
	Source Source
	// Known is false if the data is stale or missing. The fields below then mean nothing.
	Known bool
	// App is the namespace and name of the pod, or the name of the query, with the least slack.
	App   string
	Slack Slack
	// Latency is what an SLO source measured.
	Latency time.Duration
	// Age is the time since the measurement ended, and Window how long it took.
	Age, Window time.Duration
	// Next leads through the other QoS applications, the silent ones included, which have only an App.
	// One that can never reach its target would otherwise hide them all.
	Next *Signal
}

// all yields s and those that follow it.
func (s Signal) all(yield func(Signal) bool) {
	for next := &s; next != nil && yield(*next); next = next.Next {
	}
}

// lacks reports whether a QoS application is still there, and has nothing to say.
func (s Signal) lacks(app string) bool {
	for signal := range s.all {
		if signal.Source == SLO && !signal.Known && (signal.App == app || !s.Known) {
			return true
		}
	}
	return false
}

// Rung is a step of the ladder.
type Rung string

// The rungs, from the most slack to the least. The zero value means that there is no signal.
const (
	Growing   Rung = "grow"
	Holding   Rung = "hold"
	Shrinking Rung = "shrink"
	AtMinimum Rung = "reset"
	Disabled  Rung = "disable"
)

// Ladder says how slack moves the ceiling on BE work.
type Ladder struct {
	// The thresholds, in falling order.
	GrowAbove, ShrinkBelow, ResetBelow, DisableBelow Slack
	// Hysteresis is how far slack must rise beyond a threshold to leave the rung below it at once.
	Hysteresis Slack
	// A step changes the ceiling by a ratio times the slack's distance from ShrinkBelow.
	GrowthRatio, ShrinkRatio float64
}

// DefaultLadder returns the ladder of an agent without a config file.
func DefaultLadder() Ladder {
	return Ladder{GrowAbove: 0.3, ShrinkBelow: 0.2, ResetBelow: -0.1, DisableBelow: -0.5, Hysteresis: 0.02, GrowthRatio: 0.5, ShrinkRatio: 1}
}
