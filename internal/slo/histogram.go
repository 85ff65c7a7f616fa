package slo

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// A bucket proves only that a latency lies between its bounds. These say how far an estimate may go beyond that.
const (
	// An estimate is at most maxOverestimate times the bucket's lower bound, or harmlessShare of the target. At that share
	// there is still so much slack that BE work grows.
	maxOverestimate = 1.5
	harmlessShare   = 0.5
	// beyondLastBound is the estimate for the +Inf bucket, as a multiple of its lower bound. PromQL answers with the bound
	// itself, which can pass for good news.
	beyondLastBound = 2
	// From nearTarget of the target on, slack is short wherever in the bucket the latency lies.
	nearTarget = 0.8
	// rounding is the share of the target within which a bound counts as equal to it.
	rounding = 0.01
)

// A quantile needs samplesAbove samples above it, so that no single one decides it, and leastSamples in all.
const (
	samplesAbove = 2
	leastSamples = 20
)

// errInconclusive says that a source is well, but that its buckets give no verdict just now.
var errInconclusive = errors.New("add buckets at and just below the target, or make the target a bucket's bound")

// histogram holds the count of samples up to each bound. The last bound is +Inf.
type histogram struct{ bounds, counts []float64 }

func (h histogram) total() float64 { return h.counts[len(h.counts)-1] }

// since returns the samples added after an earlier scrape. It is not ok if the counters were reset.
func (h histogram) since(earlier histogram) (added histogram, ok bool) {
	if !slices.Equal(h.bounds, earlier.bounds) {
		return histogram{}, false
	}
	added = histogram{bounds: h.bounds, counts: slices.Clone(h.counts)}
	for i, count := range earlier.counts {
		added.counts[i] -= count
	}
	noBucketFell := added.counts[0] >= 0 && slices.IsSorted(added.counts)
	return added, noBucketFell
}

// quantile interpolates within a bucket of seconds, as PromQL does. But where all samples share a wide
// bucket, that gives its upper bound, however fast they were. So an estimate that could cut BE work
// stays near the lower bound, and passes the target only if the whole bucket does.
func (h histogram) quantile(q float64, target time.Duration) (seconds float64, err error) {
	goal := target.Seconds()
	lower, upper, interpolated := h.locate(q)
	seconds = min(interpolated, max(maxOverestimate*lower, harmlessShare*goal))
	if math.IsInf(upper, 1) {
		seconds = beyondLastBound * lower
	}

	allAboveTarget := lower >= goal*(1-rounding)
	allBelowTarget := upper <= goal*(1+rounding)
	startsNearTarget := lower >= goal*(nearTarget-rounding)
	switch {
	case allAboveTarget, allBelowTarget:
		return seconds, nil
	case startsNearTarget:
		return min(seconds, goal), nil
	}
	return 0, fmt.Errorf(
		"the latency is in the bucket from %.4gs to %.4gs, which does not say whether the target of %v is met: %w",
		lower, upper, target, errInconclusive)
}

// locate returns the bounds of the bucket that holds a quantile, and its value if that bucket's samples are spread
// evenly.
func (h histogram) locate(q float64) (lower, upper, interpolated float64) {
	rank := q * h.total()
	i, _ := slices.BinarySearch(h.counts, rank)
	upper = h.bounds[i]
	var inLowerBuckets float64
	if i > 0 {
		lower = h.bounds[i-1]
		inLowerBuckets = h.counts[i-1]
	}
	rankInBucket := rank - inLowerBuckets
	inBucket := h.counts[i] - inLowerBuckets
	return lower, upper, lower + (upper-lower)*rankInBucket/inBucket
}

// enoughFor returns the fewest samples from which a quantile is taken. For 0.99 that is 200.
func enoughFor(q float64) float64 { return max(leastSamples, math.Round(samplesAbove/(1-q))) }
