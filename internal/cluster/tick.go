package cluster

import (
	"time"

	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

// tick is a record, with the time since the one before.
type tick struct {
	*stats.Record
	elapsed time.Duration
}

func (t tick) observing() bool  { return t.Mode == string(controller.Observe) }
func (t tick) suppressed() bool { return t.Mode == string(controller.Suppress) }

// stopped is true while all BE work is stopped, whatever the load.
func (t tick) stopped() bool { return t.suppressed() || t.Room.Stopped != "" }

// evidence is the time for which something has been so, less the time for which it has not.
type evidence time.Duration

func (e evidence) add(d time.Duration) evidence { return max(e+evidence(d), 0) }
func (e evidence) reaches(d time.Duration) bool { return e >= evidence(d) }
