package congestion

import (
	"time"
)

// A service's p99 doubles long before its mean wait shows it. So the bound cannot be steered to the right level by
// feedback. It is worked out from a load at which the harm was clear, for one of two kinds of queue.
//
// On a queue that serves in turn, a service's request waits whenever it meets BE requests. Clear harm grows in
// proportion to the load there, and never faster than its square.
//
// A queue with a cap, such as a cloud volume, does no harm until it is nearly full, and then a great deal.
const (
	// belowDoubling is for the first kind. The p99 has doubled at between a fifth and a third of the load that doubled
	// the mean.
	belowDoubling = 0.2
	// belowCap is the share of a harmful load that is harmless on the second kind. Up to 0.88 of the cap was, but a
	// cap lets a tenth more through in the second in which it is reached.
	belowCap = 0.7
	// A queue is of the second kind if harm has grown so many times faster than the square of the load.
	steepFrom = 4
)

// The step that ends a rest harms services for about a second. The more it does so, the longer is the rest, so that
// such steps slow less than one request in a hundred.
const shortestRest, longestRest = 30 * time.Second, 5 * time.Minute

// On a queue of the first kind, that step starts far below the harmful load, and a wrong ceiling costs BE pods most.
const longestRestInTurn = 100 * time.Second

// point is the harm that a load did.
type point struct {
	load Load
	harm Harm
}

// tolerable returns the load that a queue of the first kind bears.
func (p point) tolerable() Load { return belowDoubling * p.load / Load(max(p.harm, clearHarm)) }

// steeplyAbove reports whether harm has grown far faster than the square of the load, from another point to this one.
func (p point) steeplyAbove(lower point) bool {
	ratio := Harm(min(lower.load/p.load, 1))
	return p.harm*ratio*ratio > steepFrom*lower.harm
}

func (p point) rest() time.Duration {
	return time.Duration(min(max(float64(p.harm), 1)*float64(shortestRest), float64(longestRest)))
}

// ceiling is a bound for which there is evidence. The zero value is none.
type ceiling struct {
	bound   Load
	witness witness
	until   time.Duration
}

// ceilingBelow returns the bound that avoids some harm, and for how long to keep it.
func (q *Queue) ceilingBelow(harmful point) (bound Load, rest time.Duration) {
	// Harm that was not clear may have been anything below that.
	harmless := point{q.harmless, clearHarm / 2}
	if harmful.steeplyAbove(harmless) || q.worst.steeplyAbove(harmful) {
		return harmful.load * belowCap, harmful.rest()
	}
	return harmful.tolerable(), min(harmful.rest(), longestRestInTurn)
}

func (q *Queue) setCeiling(bound Load, w witness, until time.Duration) {
	q.ceiling = ceiling{bound: max(bound, Floor), witness: w, until: until}
}
