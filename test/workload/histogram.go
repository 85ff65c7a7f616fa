//go:build linux

package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"gleaner.dev/gleaner/test/workload/report"
)

// newHistogram returns the service's histogram, which is given seconds.
func newHistogram(ctx context.Context, envoy bool, refresh time.Duration) prometheus.Histogram {
	const help = "How long the service's requests to itself took."
	histogram := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: report.SLOMetric, Help: help,
		// 10% apart from 4 to 100 ms.
		Buckets: slices.Concat(
			[]float64{0.001, 0.002},
			prometheus.ExponentialBucketsRange(0.004, 0.1, 35),
			[]float64{0.15, 0.25, 0.5, 1, 2.5},
		),
	})
	if envoy {
		histogram = inMilliseconds{prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: report.EnvoyMetric, Help: help,
			Buckets: []float64{
				0.5, 1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10e3, 30e3, 60e3, 300e3, 600e3, 1800e3, 3600e3,
			},
		})}
	}
	if refresh <= 0 {
		return histogram
	}
	b := &batched{Histogram: histogram}
	go every(ctx, refresh, b.flush)
	return b
}

type inMilliseconds struct{ prometheus.Histogram }

func (h inMilliseconds) Observe(seconds float64) { h.Histogram.Observe(1000 * seconds) }

// batched shows its samples only after a flush, as Envoy does.
type batched struct {
	prometheus.Histogram
	mu      sync.Mutex
	pending []float64
}

func (b *batched) Observe(seconds float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending = append(b.pending, seconds)
}

func (b *batched) flush(time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, seconds := range b.pending {
		b.Histogram.Observe(seconds)
	}
	b.pending = b.pending[:0]
}

// Collect never shows half a flush.
func (b *batched) Collect(out chan<- prometheus.Metric) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.Histogram.Collect(out)
}
