package cost

import (
	"testing"
	"time"
)

func TestLatencyTakesTheNearestRank(t *testing.T) {
	var samples []time.Duration
	for i := range 200 {
		samples = append(samples, time.Duration(200-i))
	}
	for count, want := range map[int]Latency{
		0: {}, 1: {1, 200, 200, 200}, 3: {3, 199, 200, 200}, 200: {200, 100, 198, 200},
	} {
		if got := latencyOf(samples[:count]); got != want {
			t.Errorf("of %d samples: got %+v, want %+v", count, got, want)
		}
	}
}

func TestParseMemory(t *testing.T) {
	const status = "Name:\tgleaner\nVmRSS:\t   31232 kB\nRssAnon:\t    8192 kB\n"
	if got, err := parseMemory(status, "VmRSS"); got != 30.5 || err != nil {
		t.Errorf("got %v (%v), want 30.5", got, err)
	}
	if _, err := parseMemory(status, "VmSwap"); err == nil {
		t.Error("a missing line passed for 0")
	}
}

func TestFirstChangeSkipsOtherPodsEarlierChangesAndHalfLines(t *testing.T) {
	const output = "watching\n10 idle /pod1\n20 idle /pod12\n30 normal /pod1\n40 idle /pod1\n50 idle /pod1"
	for since, want := range map[int64]time.Time{0: time.Unix(0, 10), 10: time.Unix(0, 40), 40: {}} {
		if got := firstChange(output, "/pod1", idle, time.Unix(0, since)); !got.Equal(want) {
			t.Errorf("since %d: got %v, want %v", since, got, want)
		}
	}
}
