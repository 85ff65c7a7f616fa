package bench

import (
	"math"
	"testing"
	"time"

	"gleaner.dev/gleaner/test/workload/report"
)

const timeout = report.Timeout

// traceOf plays a step's time on two CPUs, with a request each millisecond. The service uses one
// core, a neighbour a tenth, and BE work what be says.
func traceOf(took func(due time.Duration) time.Duration, be func(at time.Duration) Cores) report.Trace {
	const length = beforeStep + duringStep + afterStep
	trace := report.Trace{Timeout: timeout}
	for due := time.Duration(0); due < length; due += time.Millisecond {
		trace.Due, trace.Took = append(trace.Due, due), append(trace.Took, took(due))
	}
	var beUsed time.Duration
	for at := time.Duration(0); at <= length; at += report.Interval {
		all := at + at/10 + beUsed
		trace.Readings = append(
			trace.Readings,
			report.Reading{At: at, Busy: all, Idle: 2*at - all, Used: []time.Duration{all, at, at / 10}},
		)
		beUsed += time.Duration(be(at) * Cores(report.Interval))
	}
	return trace
}

func TestARunCountsOnlyItsWindow(t *testing.T) {
	trace := traceOf(func(due time.Duration) time.Duration {
		if due < time.Second {
			return timeout
		}
		return time.Millisecond
	}, func(at time.Duration) Cores { return min(Cores(at/time.Second), 1) / 2 })
	got := steadyRun(trace, time.Second, 3*time.Second)
	if got.Sent != 2000 || got.Lost != 0 || got.P999 != time.Millisecond || math.Abs(float64(got.HP-1.1)) > 1e-9 ||
		math.Abs(float64(got.BE-0.5)) > 1e-9 ||
		got.Busy != 80 {
		t.Errorf("got %+v", got)
	}
	if early := steadyRun(trace, 0, 2*time.Second); early.Lost != 1000 || early.P99 != timeout {
		t.Errorf("lost requests must count as late: %+v", early)
	}
}

func TestAStepIsTimed(t *testing.T) {
	const up, down = beforeStep, beforeStep + duringStep
	late := func(from, to, latency time.Duration) func(time.Duration) time.Duration {
		return func(due time.Duration) time.Duration {
			if due >= from && due < to {
				return latency
			}
			return time.Millisecond
		}
	}
	cutUntil := func(end time.Duration) func(time.Duration) Cores {
		return func(at time.Duration) Cores {
			if at >= up && at < end {
				return 0.1
			}
			return 0.8
		}
	}
	for name, c := range map[string]struct {
		trace report.Trace
		want  StepRun
	}{
		"at once": {traceOf(late(0, 0, 0), cutUntil(down)), StepRun{Peak: time.Millisecond}},
		"slowly": {
			traceOf(late(up, up+1500*time.Millisecond, 50*time.Millisecond), cutUntil(down+3*time.Second)),
			StepRun{50 * time.Millisecond, 1500 * time.Millisecond, 3 * time.Second},
		},
		"never": {traceOf(late(up, down, timeout), cutUntil(time.Hour)), StepRun{timeout, duringStep, afterStep}},
	} {
		if got := *stepRun(c.trace, 0).Step; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
