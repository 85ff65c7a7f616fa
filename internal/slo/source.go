package slo

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// maxLatency is the highest latency that is taken for real.
	maxLatency = time.Hour
	// maxBackoff is the most intervals between two attempts on a failing source.
	maxBackoff = 8
	// quietFor is how long a source must go without a problem before its next one is logged.
	quietFor = 10 * time.Minute
)

// errWaiting says that a source is well, but has too few samples.
var errWaiting = errors.New("too few samples")

// measurement is a latency, measured over a window that ended at a time.
type measurement struct {
	latency, window time.Duration
	at              time.Time
	// pause is how long the source had nothing new before this, and so may have nothing new after it.
	pause time.Duration
}

// measurer takes one measurement. Its errors are shown to operators, so they hold no text that a server sent.
type measurer func(context.Context) (measurement, error)

// source is one pod's histogram, or the query.
type source struct {
	plan
	state atomic.Pointer[state]
	stop  context.CancelFunc
}

// state is what is known of a source. It is replaced, and never changed.
type state struct {
	// measurement is the last good one.
	measurement
	// problem is why the last attempt failed, or empty if it did not.
	problem string
	// lastFailure is when an attempt last failed.
	lastFailure time.Time
}

// start returns a running source. It takes over from before, which may be nil.
func (m *Monitor) start(ctx context.Context, p plan, before *source) *source {
	s := &source{plan: p}
	ctx, s.stop = context.WithCancel(ctx)
	first := state{problem: p.refusal}
	if before != nil && before.refusal == "" {
		// A pod whose readiness flaps gets a new source each time, and is still logged only once.
		first.lastFailure = before.state.Load().lastFailure
	}
	s.state.Store(&first)

	switch {
	case p.refusal != "":
		m.logRefusal(p, before)
	case p.scrapes():
		m.workers.Go(func() { m.poll(ctx, s, newScraper(p, m.dial).measure) })
	case p.query != queryPlan{}:
		q := &querier{plan: p, dial: m.dial}
		m.workers.Go(func() { m.poll(ctx, s, q.measure) })
	}
	return s
}

// logRefusal says why a pod is not measured: once for the pod, or once for a namespace that is not allowed.
func (m *Monitor) logRefusal(p plan, before *source) {
	if p.refusal == notAllowed {
		if m.warned[p.namespace] {
			return
		}
		m.warned[p.namespace] = true
	}
	if before == nil || before.refusal != p.refusal {
		m.log.Warn("not measuring a pod's SLO", "pod", p.name(), "cause", p.refusal)
	}
}

// poll measures until ctx ends, and less often while that fails.
func (m *Monitor) poll(ctx context.Context, s *source, measure measurer) {
	fresh := wait.Backoff{Duration: s.interval, Factor: 2, Cap: maxBackoff * s.interval, Steps: math.MaxInt}
	retries := fresh
	for {
		began := time.Now()
		attempt, cancel := context.WithTimeout(ctx, s.timeout)
		measured, err := measure(attempt)
		cancel()
		if ctx.Err() != nil {
			return
		}
		m.record(s, began, measured, err)

		pause := s.interval
		// A source whose buckets are inconclusive is not backed off from, since its very next scrape may show a miss.
		if !isFailure(err) || errors.Is(err, errInconclusive) {
			retries = fresh
		}
		if isFailure(err) {
			pause = retries.Step()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(began.Add(pause))):
		}
	}
}

func isFailure(err error) bool { return err != nil && !errors.Is(err, errWaiting) }

// record publishes the result of an attempt, and logs a failure if it is news.
func (m *Monitor) record(s *source, began time.Time, measured measurement, err error) {
	before := s.state.Load()
	next := state{measurement: before.measurement, lastFailure: before.lastFailure}
	if err == nil {
		next.measurement = measured
	}
	if isFailure(err) {
		next.problem = err.Error()
		next.lastFailure = began
		failedLately := !before.lastFailure.IsZero() && began.Sub(before.lastFailure) <= quietFor
		if before.problem == "" && !failedLately {
			m.log.Warn("a source of latency fails, and gives no signal", "source", s.name(), "cause", next.problem)
		}
	}
	s.state.Store(&next)
}

// toLatency turns seconds into a latency, unless no request can have taken that long.
func toLatency(seconds float64) (time.Duration, error) {
	if !within(seconds, 0, maxLatency.Seconds()) {
		return 0, errors.New("the latency is negative, or over an hour: check that it is in seconds")
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// within reports whether a number is in a closed range. NaN is in none.
func within(number, least, most float64) bool { return number >= least && number <= most }
