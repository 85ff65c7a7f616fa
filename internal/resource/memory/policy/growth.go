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
	// removalSpan allows twice that, so that a removal which begins in time also ends in time.
	removalSpan = 2 * removalTime
)

// growth follows how fast memory has lately been taken. What was taken in some span is expected again in the next.
type growth struct {
	// These are what services and daemons have taken, in a second and in removalSpan.
	othersInASecond, othersInARemoval decayingSum
	// These are what all pods and daemons have taken, in a second and in burstSpan. What victims free is not deducted.
	allInASecond, allInABurst decayingSum

	// These are the time and the figures of the last look.
	at                   time.Time
	othersHold, headroom units.Bytes
}

// next takes in a look, at which victims had freed some memory since the last.
func (g growth) next(now time.Time, f figures, freed units.Bytes) growth {
	if !g.at.IsZero() {
		elapsed := now.Sub(g.at)
		byOthers := f.othersHold - g.othersHold
		g.othersInASecond.add(byOthers, elapsed, time.Second)
		g.othersInARemoval.add(byOthers, elapsed, removalSpan)

		byAll := g.headroom - f.signals[headroom] + freed
		g.allInASecond.add(byAll, elapsed, time.Second)
		g.allInABurst.add(byAll, elapsed, burstSpan)
	}
	g.at = now
	g.othersHold = f.othersHold
	g.headroom = f.signals[headroom]
	return g
}

// timeLeft returns how long some room lasts at the present rate, up to an hour.
func (g growth) timeLeft(room units.Bytes) time.Duration {
	const longest = time.Hour
	room = max(room, 0)
	perSecond := g.allInABurst.sum.Times(1 / burstSpan.Seconds())
	if perSecond.Times(longest.Seconds()) <= room {
		return longest
	}
	return room.At(perSecond)
}

// decayingSum is a sum of changes that decays exponentially, and is never negative. Under steady growth it comes to
// the growth of one span.
type decayingSum struct{ sum units.Bytes }

// add takes a change to have been spread evenly over the time that has elapsed.
func (d *decayingSum) add(change units.Bytes, elapsed, span time.Duration) {
	spans := max(elapsed, time.Microsecond).Seconds() / span.Seconds()
	keptOfSum := math.Exp(-spans)
	keptOfChange := (1 - keptOfSum) / spans
	d.sum = max(d.sum.Times(keptOfSum)+change.Times(keptOfChange), 0)
}
