package cost

import (
	"slices"
	"time"
)

// Latency sums up some timings. With fewer than 100 samples, P99 is the maximum.
type Latency struct {
	Samples int           `json:"samples"`
	P50     time.Duration `json:"p50Nanoseconds"`
	P99     time.Duration `json:"p99Nanoseconds"`
	Max     time.Duration `json:"maxNanoseconds"`
}

func latencyOf(samples []time.Duration) Latency {
	if len(samples) == 0 {
		return Latency{}
	}
	sorted := slices.Sorted(slices.Values(samples))
	return Latency{
		Samples: len(sorted),
		P50:     percentile(sorted, 50),
		P99:     percentile(sorted, 99),
		Max:     slices.Max(sorted),
	}
}

// percentile takes the nearest rank.
func percentile(sorted []time.Duration, percent int) time.Duration {
	return sorted[(len(sorted)*percent+99)/100-1]
}
