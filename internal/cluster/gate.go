package cluster

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// In TestABurstyDay the room crosses closeBelow 5,000 to 6,500 times a day. These waits turn that into
// fewer than 100 changes of the label.
const (
	// The room left, as a share of the pool. Between the two the gate stays as it is.
	closeBelow units.Percent = 5
	openAbove  units.Percent = 15
	closeAfter               = time.Minute
	openAfter                = 30 * time.Second
	// A tick without room undoes that many with room.
	setback = 3
	// A node that closes before it has been open for settled waits twice as long the next time.
	settled      = 30 * time.Minute
	maxDoublings = 5
	// A node that was merely full, and now has this much room, waits no longer than ampleWait.
	ample     units.Percent = 50
	ampleWait               = 3 * time.Minute
)

// gate is whether the node takes more BE pods. The zero value is open.
type gate struct {
	// stopped is set if feedback has disabled BE work since the gate closed.
	closed, stopped bool
	// why explains the last change.
	why string
	// against is the evidence for a change.
	against   evidence
	opened    time.Time
	doublings int
}

// next closes at once when BE work is stopped or a resource is short, and else changes only on lasting evidence.
func (g gate) next(t tick) gate {
	switch {
	case t.suppressed():
		// An operator's choice says nothing of how steady the load is.
		return gate{closed: true, why: "the mode is suppress"}
	case t.stopped():
		return g.close(t, t.Room.Stopped)
	case t.Room.Short != nil:
		return g.close(t, t.Room.Short.Why)
	case !t.Room.Measured:
	case g.closed && !t.Room.Shrinking && !t.Room.Tight && t.Room.Left >= openAbove:
		g.against = g.against.add(t.elapsed)
		if g.against.reaches(g.wait(t)) {
			return gate{why: "it has room again", opened: t.Time, doublings: g.doublings}
		}
	case g.closed:
		g.against = g.against.add(-setback * t.elapsed)
	case t.Room.Shrinking || t.Room.Left < closeBelow:
		g.against = g.against.add(t.elapsed)
		if g.against.reaches(closeAfter) {
			return g.close(t, fmt.Sprintf("it has had no CPU to spare for %v", closeAfter))
		}
	default:
		g.against = g.against.add(-t.elapsed)
	}
	return g
}

func (g gate) wait(t tick) time.Duration {
	if !g.stopped && t.Room.Left >= ample {
		return min(openAfter<<g.doublings, ampleWait)
	}
	return openAfter << g.doublings
}

func (g gate) close(t tick, why string) gate {
	switch {
	case g.closed:
	case !g.opened.IsZero() && t.Time.Sub(g.opened) < settled:
		g.doublings = min(g.doublings+1, maxDoublings)
	default:
		g.doublings = 0
	}
	return gate{closed: true, stopped: g.stopped || t.stopped(), why: why, doublings: g.doublings}
}
