package slo

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
)

// The window for a quantile widens until it has enough samples, but over no more scrapes than
// maxScrapes, and no more than maxWidening beyond one interval.
const (
	maxScrapes  = 30
	maxWidening = time.Minute
)

// What a bucket can say of the latencies within it.
const (
	// An estimate is at most this many times the bucket's lower bound, which is all that is proven.
	maxOverestimate = 1.5
	// From this share of the target on, slack is short wherever in the bucket the latency lies.
	nearTarget = 0.8
	// A bound within this share of the target stands for it.
	rounding = 0.01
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
	added = histogram{h.bounds, slices.Clone(h.counts)}
	for i, count := range earlier.counts {
		added.counts[i] -= count
	}
	return added, added.counts[0] >= 0 && slices.IsSorted(added.counts)
}

// quantile interpolates within a bucket of seconds, as PromQL does. But where all samples share a wide
// bucket, that gives its upper bound, however fast they were. So an estimate that could cut BE work
// stays near the lower bound, and passes the target only if the whole bucket does.
func (h histogram) quantile(q float64, target time.Duration) (seconds float64, err error) {
	rank, goal := q*h.total(), target.Seconds()
	i, _ := slices.BinarySearch(h.counts, rank)
	var lower, below float64
	if i > 0 {
		lower, below = h.bounds[i-1], h.counts[i-1]
	}
	upper := h.bounds[i]
	if math.IsInf(upper, 1) {
		seconds = 2 * lower // PromQL answers with the bound itself, which can pass for good news.
	} else {
		seconds = min(lower+(upper-lower)*(rank-below)/(h.counts[i]-below), max(maxOverestimate*lower, goal/2))
	}
	switch {
	case lower >= goal*(1-rounding) || upper <= goal*(1+rounding):
		return seconds, nil
	case lower >= goal*(nearTarget-rounding):
		return min(seconds, goal), nil
	}
	return 0, fmt.Errorf("the latency is in the bucket from %.4gs to %.4gs, which does not say whether the target of %v is met: %w", lower, upper, target, errInconclusive)
}

// enoughFor returns the fewest samples for a quantile: so many that no single one decides it.
func enoughFor(q float64) float64 { return max(20, math.Round(2/(1-q))) }

// history holds the latest scrapes that found new samples since the counters were last reset, oldest first.
type history []scraped

// scraped is a histogram as it stood from one scrape until another.
type scraped struct {
	histogram
	at, until time.Time
}

// unchanged returns for how long the latest histogram has been seen to stand still.
func (h history) unchanged() time.Duration {
	if len(h) == 0 {
		return 0
	}
	return h[len(h)-1].until.Sub(h[len(h)-1].at)
}

// add returns the samples of the shortest window that ends now and holds enough of them. A window
// starts where the histogram changed: a source may publish its samples some time after it took them.
func (h *history) add(now scraped, enough float64, widest time.Duration) (samples histogram, window time.Duration, ok bool) {
	earlier := *h
	if len(earlier) > 0 {
		last := &earlier[len(earlier)-1]
		switch samples, ok = now.since(last.histogram); {
		case !ok:
			earlier = nil
		case samples.total() == 0: // A service that has stopped answering must not be judged anew by its older samples.
			last.until = now.at
			return histogram{}, 0, false
		default:
			now.bounds = last.bounds // One copy serves all.
		}
	}
	now.until = now.at
	earlier = earlier[max(0, len(earlier)-maxScrapes):]
	*h = append(earlier, now)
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

// mostSeconds is where the buckets of a histogram without a unit stop looking like seconds. Those in
// milliseconds go on to hundreds or thousands.
const mostSeconds = 100

var unitNames = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"ms": time.Millisecond, "msec": time.Millisecond, "millis": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
	"us": time.Microsecond, "usec": time.Microsecond, "micros": time.Microsecond, "microsecond": time.Microsecond, "microseconds": time.Microsecond,
	"µs": time.Microsecond, "μs": time.Microsecond, // The micro sign, and the Greek letter.
	"ns": time.Nanosecond, "nsec": time.Nanosecond, "nanos": time.Nanosecond, "nanosecond": time.Nanosecond, "nanoseconds": time.Nanosecond,
}

func parseUnit(text string) (time.Duration, error) {
	if unit, known := unitNames[strings.ToLower(text)]; known {
		return unit, nil
	}
	return 0, errors.New("write s, ms, us or ns")
}

// unit is what by custom ends a histogram's name, or 0 if the name does not say.
func (s selector) unit() time.Duration {
	return unitNames[strings.ToLower(s.name[strings.LastIndex(s.name, "_")+1:])]
}

// toSeconds converts the bounds in place. Without a unit they are seconds, if they suit the target as such.
func (h histogram) toSeconds(unit, target time.Duration) error {
	if unit == 0 {
		first, last := h.bounds[0], h.bounds[len(h.bounds)-2]
		if first == 0 && last > 0 {
			first = h.bounds[1]
		}
		if first > target.Seconds() || last >= mostSeconds {
			return fmt.Errorf("the histogram's name has no unit, and for a target of %v its buckets, from %.7g to %.7g, may not be seconds: set %sunit to s, ms, us or ns",
				target, first, last, podtracker.SLOPrefix)
		}
		return nil
	}
	for i := range h.bounds {
		h.bounds[i] /= float64(time.Second / unit)
	}
	return nil
}
