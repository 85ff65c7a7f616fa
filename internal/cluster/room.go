package cluster

import (
	"time"

	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// tick is a record, with what the decisions need beside it.
type tick struct {
	*stats.Record
	// elapsed is the time since the record before, and size the CPU of the whole node.
	elapsed time.Duration
	size    units.Millicores
}

// reclaimable is the CPU that all other work leaves below the target. It needs a Load.
func (t tick) reclaimable() units.Millicores {
	others := (t.Load.HP + t.Load.System + t.Load.Stolen).Of(t.size)
	// The load also counts work on exclusive CPUs, outside the pool. The budget does not, but it lags.
	return max(t.Target.Of(t.Pool)-others, t.Budget, 0)
}

// allowed is as much of room as feedback lets BE work have.
func (t tick) allowed(room units.Millicores) units.Millicores {
	if t.Feedback.Capped {
		return min(room, t.Feedback.Ceiling)
	}
	return room
}

// left is what one more BE pod would find, as a share of the pool. It needs a Load.
func (t tick) left() units.Percent {
	return max(t.allowed(t.reclaimable())-t.Load.BE.Of(t.size), 0).PercentOf(t.Pool)
}

func (t tick) observing() bool  { return t.Mode == string(controller.Observe) }
func (t tick) suppressed() bool { return t.Mode == string(controller.Suppress) }

// braked is true while all BE work is stopped, whatever the load.
func (t tick) braked() bool { return t.suppressed() || t.Feedback.Verdict() == stats.Disabled }

// evidence is the time for which something has been so, less the time for which it has not.
type evidence time.Duration

func (e evidence) add(d time.Duration) evidence { return max(e+evidence(d), 0) }
func (e evidence) reaches(d time.Duration) bool { return e >= evidence(d) }
