package report

import (
	"math"
	"slices"
	"time"
)

// Interval is the time between a trace's readings.
const Interval = 250 * time.Millisecond

// Trace is all that `workload load -trace` saw. Its times count from the start of the load.
type Trace struct {
	Timeout time.Duration `json:"timeout_ns"`
	// Due is when each request was to be sent, in order. Took is its latency, or Timeout if it was lost.
	Due      []time.Duration `json:"due_ns"`
	Took     []time.Duration `json:"took_ns"`
	Readings []Reading       `json:"readings"`
}

// Reading is the node's CPU counters at one moment.
type Reading struct {
	At time.Duration `json:"at_ns"`
	// Busy and Idle are summed over all CPUs. Stolen time is in neither.
	Busy time.Duration `json:"busy_ns"`
	Idle time.Duration `json:"idle_ns"`
	// Used holds the CPU time of each cgroup that was asked for.
	Used []time.Duration `json:"used_ns"`
}

// Between summarizes the requests that were due from one time up to another.
func (t Trace) Between(from, to time.Duration) Latency {
	first, _ := slices.BinarySearch(t.Due, from)
	end, _ := slices.BinarySearch(t.Due, to)
	return Summarize(t.Took[first:end], t.Timeout)
}

// Summarize returns the quantiles of some latencies. Without any, all is zero.
func Summarize(latencies []time.Duration, timeout time.Duration) Latency {
	if len(latencies) == 0 {
		return Latency{}
	}
	sorted := slices.Sorted(slices.Values(latencies))
	quantile := func(q float64) time.Duration {
		return sorted[int(math.Ceil(q*float64(len(sorted))))-1]
	}
	answered, _ := slices.BinarySearch(sorted, timeout)
	return Latency{
		P50: quantile(0.5), P99: quantile(0.99), P999: quantile(0.999),
		Sent: len(sorted), Lost: len(sorted) - answered,
	}
}
