package policy

import (
	"math"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// burstSpan is a few looks, so that a burst shows at its full rate before it has used much of the target.
	burstSpan = 100 * time.Millisecond
	// removalTime is about the longest from an eviction until the kubelet has unmounted the pod's volumes.
	removalTime = 5 * time.Second
)

// growth follows how memory has lately been taken. What was taken in some span is expected again in the next.
type growth struct {
	// others is of all but BE pods, in a second, and othersSlowly in twice the time of a removal.
	others, othersSlowly rise
	// heaps is of all pods and daemons, in a second, and burst in burstSpan. Neither counts what victims free.
	heaps, burst rise

	// The last reading.
	at                   time.Time
	othersHeld, headroom units.Bytes
}

func (g growth) next(now time.Time, f figures, freed units.Bytes) growth {
	if !g.at.IsZero() {
		elapsed := now.Sub(g.at)
		byOthers := f.others - g.othersHeld
		byAll := g.headroom - f.signals[headroom] + freed
		g.others.add(byOthers, elapsed, time.Second)
		g.othersSlowly.add(byOthers, elapsed, 2*removalTime)
		g.heaps.add(byAll, elapsed, time.Second)
		g.burst.add(byAll, elapsed, burstSpan)
	}
	g.at = now
	g.othersHeld = f.others
	g.headroom = f.signals[headroom]
	return g
}

// timeLeft returns how long some room lasts at the present pace.
func (g growth) timeLeft(room units.Bytes) time.Duration {
	const forEver = time.Hour
	perSecond := g.burst.risen.Times(1 / burstSpan.Seconds())
	if perSecond.Times(forEver.Seconds()) <= max(room, 0) {
		return forEver
	}
	return max(room, 0).At(perSecond)
}

// rise is a sum of changes that fades. Under steady growth it comes to the growth of one span.
type rise struct{ risen units.Bytes }

// add takes a change to have been spread evenly over the time that has elapsed.
func (r *rise) add(change units.Bytes, elapsed, span time.Duration) {
	spans := max(elapsed, time.Microsecond).Seconds() / span.Seconds()
	kept := math.Exp(-spans)
	r.risen = max(r.risen.Times(kept)+change.Times((1-kept)/spans), 0)
}
