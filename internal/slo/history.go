package slo

import (
	"slices"
	"time"
)

// The window for a quantile widens until it has enough samples. It spans no more than maxScrapes, and no more than
// maxWidening beyond one interval.
const (
	maxScrapes  = 30
	maxWidening = time.Minute
)

// history holds the latest scrapes that found new samples since the counters were last reset, oldest first.
type history []scraped

// scraped is a histogram as it stood from one scrape until another.
type scraped struct {
	histogram
	at, until time.Time
}

// unchangedFor returns for how long the latest histogram has been seen to stand still.
func (h history) unchangedFor() time.Duration {
	if len(h) == 0 {
		return 0
	}
	last := h[len(h)-1]
	return last.until.Sub(last.at)
}

// add takes in a scrape, and reports whether the histogram has changed.
func (h *history) add(current histogram, at time.Time) (changed bool) {
	earlier := *h
	if len(earlier) > 0 {
		last := &earlier[len(earlier)-1]
		added, ok := current.since(last.histogram)
		switch {
		case !ok: // The counters were reset.
			earlier = nil
		case added.total() == 0:
			last.until = at
			return false
		default:
			current.bounds = last.bounds // All scrapes share one copy of the bounds.
		}
	}
	tooOld := max(len(earlier)-maxScrapes, 0)
	*h = append(earlier[tooOld:], scraped{histogram: current, at: at, until: at})
	return true
}

// latest returns the samples of the shortest window that ends at the last scrape and holds enough of them. A window
// starts where the histogram changed, since a source may publish its samples some time after it took them.
func (h history) latest(enough float64, widest time.Duration) (samples histogram, window time.Duration, ok bool) {
	end := h[len(h)-1]
	for _, start := range slices.Backward(h[:len(h)-1]) {
		window = end.at.Sub(start.at)
		if window > widest {
			break
		}
		if end.total()-start.total() >= enough {
			samples, ok = end.since(start.histogram)
			return samples, window, ok
		}
	}
	return histogram{}, 0, false
}
