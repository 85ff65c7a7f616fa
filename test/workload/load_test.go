//go:build linux

package main

import (
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/test/workload/report"
)

func listen(t *testing.T) *net.UDPConn {
	t.Helper()
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func ask(t *testing.T, server *net.UDPConn, schedule []time.Duration, timeout time.Duration) report.Latency {
	t.Helper()
	c, err := dialUDP(server.LocalAddr().String())
	if err != nil {
		t.Fatal(err)
	}
	trace, err := load(t.Context(), c, time.Now(), schedule, timeout)
	if err != nil {
		t.Fatal(err)
	}
	return trace.Between(0, time.Hour)
}

func TestPhasesFollowEachOther(t *testing.T) {
	schedule := poissonSchedule(
		rand.New(rand.NewPCG(1, 2)),
		phase{1000, 100 * time.Second},
		phase{10_000, 50 * time.Second},
	)
	first, _ := slices.BinarySearch(schedule, 100*time.Second)
	// The bounds are six standard deviations.
	if second := len(
		schedule,
	) - first; !slices.IsSorted(schedule) || math.Abs(float64(first-100_000)) > 1900 ||
		math.Abs(float64(second-500_000)) > 4300 {
		t.Fatalf("the phases have %d and %d requests, want about 100,000 and 500,000 in order", first, second)
	}
}

func TestGapsAreExponential(t *testing.T) {
	schedule := poissonSchedule(rand.New(rand.NewPCG(1, 2)), phase{1000, 100 * time.Second})
	long := 0
	for i := range schedule[1:] {
		if schedule[i+1]-schedule[i] > time.Millisecond {
			long++
		}
	}
	if share := float64(long) / float64(len(schedule)); math.Abs(share-1/math.E) > 0.01 {
		t.Fatalf("%.3f of the gaps are longer than their mean, want 1/e", share)
	}
}

func TestLatencyIncludesTheServersWork(t *testing.T) {
	// The work is far more than a busy machine's own delays, which would else pass for it.
	const work = 100 * time.Millisecond
	conn := listen(t)
	go func() { _ = serve(t.Context(), conn, func() { burn(work) }) }()
	schedule := []time.Duration{0, work, 2 * work}
	if got := ask(t, conn, schedule, 30*time.Second); got.Sent != len(schedule) || got.Lost != 0 || got.P50 < work {
		t.Fatalf("got %+v; want %d sent, none lost, and a median of %s or more", got, len(schedule), work)
	}
}

func TestUnansweredRequestsAreLostAndLate(t *testing.T) {
	const timeout = 20 * time.Millisecond
	got := ask(t, listen(t), []time.Duration{0, time.Millisecond}, timeout)
	want := report.Latency{P50: timeout, P99: timeout, P999: timeout, Sent: 2, Lost: 2}
	if got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestQuantiles(t *testing.T) {
	var latencies []time.Duration
	for i := range time.Duration(1000) {
		latencies = append(latencies, i+1)
	}
	slices.Reverse(latencies)
	want := report.Latency{P50: 500, P99: 990, P999: 999, Sent: 1000, Lost: 1}
	if got := report.Summarize(latencies, 1000); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
