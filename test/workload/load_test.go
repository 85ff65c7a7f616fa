//go:build linux

package main

import (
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

func TestLatencyIncludesTheServersWork(t *testing.T) {
	const work = 2 * time.Millisecond
	conn := listen(t)
	go func() { _ = serve(t.Context(), conn, work) }()
	schedule := poissonSchedule(100, 200*time.Millisecond)
	got, err := load(t.Context(), conn.LocalAddr().String(), schedule, 30*time.Second)
	if err != nil || got.Sent != len(schedule) || got.Lost != 0 || got.P50 < work {
		t.Fatalf("got %+v, %v; want %d sent, none lost, and a median of %s or more", got, err, len(schedule), work)
	}
}

func TestUnansweredRequestsAreLostAndLate(t *testing.T) {
	const timeout = 20 * time.Millisecond
	got, err := load(t.Context(), listen(t).LocalAddr().String(), []time.Duration{0, time.Millisecond}, timeout)
	want := report.Latency{P50: timeout, P99: timeout, P999: timeout, Sent: 2, Lost: 2}
	if err != nil || got != want {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestQuantiles(t *testing.T) {
	var latencies []time.Duration
	for i := range time.Duration(1000) {
		latencies = append(latencies, i+1)
	}
	slices.Reverse(latencies)
	want := report.Latency{P50: 500, P99: 990, P999: 999, Sent: 1000, Lost: 1}
	if got := summarize(latencies, 1000); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}
