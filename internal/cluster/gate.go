package cluster

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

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
	// braked is set if the ladder has disabled BE work since the gate closed.
	closed, braked bool
	// why explains the last change.
	why string
	// against is the evidence for a change.
	against   evidence
	opened    time.Time
	doublings int
}

// next closes at once on the brake, and else changes only on lasting evidence.
func (g gate) next(t tick) gate {
	cut := t.Feedback.Verdict() == stats.Shrinking || t.Feedback.Verdict() == stats.AtMinimum
	switch {
	case t.suppressed():
		// An operator's choice says nothing of how steady the load is.
		return gate{closed: true, why: "the mode is suppress"}
	case t.Feedback.Held == stats.Disabled:
		return g.close(t, "a QoS application missed its SLO by far, and has been silent since")
	case t.braked():
		return g.close(t, fmt.Sprintf("%s has a slack of %.2f", t.Feedback.App, t.Feedback.Slack))
	case t.Load == nil:
	case g.closed && !cut && t.left() >= openAbove:
		if g.against = g.against.add(t.elapsed); g.against.reaches(g.wait(t)) {
			return gate{why: "it has room again", opened: t.Time, doublings: g.doublings}
		}
	case g.closed:
		g.against = g.against.add(-setback * t.elapsed)
	case cut || t.left() < closeBelow:
		if g.against = g.against.add(t.elapsed); g.against.reaches(closeAfter) {
			return g.close(t, fmt.Sprintf("it has had no CPU to spare for %v", closeAfter))
		}
	default:
		g.against = g.against.add(-t.elapsed)
	}
	return g
}

func (g gate) wait(t tick) time.Duration {
	if !g.braked && t.left() >= ample {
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
	return gate{closed: true, braked: t.braked(), why: why, doublings: g.doublings}
}
