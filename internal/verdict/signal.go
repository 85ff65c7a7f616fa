package verdict

import (
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

// Signal is the latest word on how the services are doing. The zero value says that nobody was asked.
type Signal struct {
	Source stats.Source
	// Known is false if the data is stale or missing. The fields below then mean nothing.
	Known bool
	// App is the namespace and name of the pod, or the name of the query, with the least slack.
	App   string
	Slack stats.Slack
	// Latency is what an SLO source measured.
	Latency time.Duration
	// Age is the time since the measurement ended, and Window how long it took.
	Age, Window time.Duration
	// Next leads through the other QoS applications, the silent ones included, which have only an App.
	// One that can never reach its target would otherwise hide them all.
	Next *Signal
}

// All yields s and those that follow it.
func (s Signal) All(yield func(Signal) bool) {
	for next := &s; next != nil; next = next.Next {
		if !yield(*next) {
			return
		}
	}
}

// isSilent reports whether a QoS application is still there, and has nothing to say.
func (s Signal) isSilent(app string) bool {
	if s.Source != stats.SLO {
		return false
	}
	if !s.Known { // None of them has anything to say, and the signal does not list them.
		return true
	}
	for signal := range s.All {
		if signal.App == app && !signal.Known {
			return true
		}
	}
	return false
}
