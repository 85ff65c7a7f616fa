package slo

import (
	"math"
	"slices"
	"time"
)

// The window for a quantile widens until it has enough samples, but over no more scrapes than
// maxScrapes, and no more than maxWidening beyond one interval.
const (
	maxScrapes  = 30
	maxWidening = time.Minute
)

// histogram holds the count of samples up to each bound, in seconds. The last bound is +Inf.
type histogram struct{ bounds, counts []float64 }

func (h histogram) total() float64 { return h.counts[len(h.counts)-1] }

// since returns the samples added after an earlier scrape. It is not ok if the counters were reset.
func (h histogram) since(earlier histogram) (added histogram, ok bool) {
	if !slices.Equal(h.bounds, earlier.bounds) {
		return histogram{}, false
	}
	added = histogram{h.bounds, slices.Clone(h.counts)}
	for i, count := range earlier.counts {
		added.counts[i] -= count
	}
	return added, added.counts[0] >= 0 && slices.IsSorted(added.counts)
}

// quantile interpolates within a bucket, as PromQL does. Beyond the last finite bound PromQL answers
// with that bound, which can pass for good news. Here it is twice the bound, and at least the target.
func (h histogram) quantile(q float64, target time.Duration) (seconds float64) {
	rank := q * h.total()
	i, _ := slices.BinarySearch(h.counts, rank)
	var lower, below float64
	if i > 0 {
		lower, below = h.bounds[i-1], h.counts[i-1]
	}
	if i == len(h.bounds)-1 {
		return max(2*lower, target.Seconds())
	}
	return lower + (h.bounds[i]-lower)*(rank-below)/(h.counts[i]-below)
}

// enoughFor returns the fewest samples for a quantile: so many that no single one decides it.
func enoughFor(q float64) float64 { return max(20, math.Round(2/(1-q))) }

// history holds the latest scrapes since the counters were last reset, oldest first.
type history []scraped

type scraped struct {
	histogram
	at time.Time
}

// add returns the samples of the shortest window that ends now and holds enough of them.
func (h *history) add(now scraped, enough float64, widest time.Duration) (samples histogram, window time.Duration, ok bool) {
	earlier := *h
	if len(earlier) > 0 {
		last := earlier[len(earlier)-1]
		if samples, ok = now.since(last.histogram); ok {
			now.bounds = last.bounds // One copy serves all.
		} else {
			earlier = nil
		}
	}
	earlier = earlier[max(0, len(earlier)-maxScrapes):]
	*h = append(earlier, now)
	// A service that has stopped answering must not be judged by its older samples.
	if !ok || samples.total() == 0 {
		return histogram{}, 0, false
	}
	for _, then := range slices.Backward(earlier) {
		if window = now.at.Sub(then.at); window > widest {
			break
		}
		if now.total()-then.total() >= enough {
			samples, ok = now.since(then.histogram)
			return samples, window, ok
		}
	}
	return histogram{}, 0, false
}
