package cluster

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestSomeSlotsStayForServices(t *testing.T) {
	for maxPods, want := range map[int64]int64{10: 4, 30: 24, 110: 101, 250: 234} {
		m := newMarket(t, maxPods)
		slotsAfter := func(span time.Duration, want int64) {
			t.Helper()
			m.run(span)
			if got := m.listed(podtracker.BatchPods); got != want {
				t.Fatalf("a node of %d pods offers %d slots, not %d", maxPods, got, want)
			}
		}
		m.addMany("web", 3, service)
		m.add("best-effort, but not placed", 0)
		m.serve(2*time.Minute, units.MiB)
		slotsAfter(time.Second, want)
		m.remove("job2")
		m.add("new", 0, service)
		slotsAfter(time.Second, want-1)

		// Less than the pods ask for would have a restarted kubelet fail one of them.
		m.add("newer", 0, service)
		slotsAfter(time.Second, -1)
		m.expect(stats.WithheldNoSlots)
		m.remove("job0")
		slotsAfter(time.Minute, -1)
		m.remove("job1")
		slotsAfter(time.Second, want-2)
	}
}

func TestARolloutCostsOneWrite(t *testing.T) {
	m := newMarket(t, 110)
	m.serve(2*time.Minute, units.MiB)
	m.remove("job0")
	m.remove("job1")
	m.writes = 0
	for range 20 {
		m.add("surge", 0, service)
		m.run(10 * time.Second)
		m.remove("surge")
		m.run(10 * time.Second)
	}
	if m.writes != 1 {
		t.Errorf("%d writes", m.writes)
	}
}

func TestSlotsAreOfferedOnlyWithBothOtherResources(t *testing.T) {
	m := newMarket(t, 110)
	m.run(time.Minute)
	m.settings.BatchMemory = false
	m.run(time.Second)
	if m.listed(podtracker.BatchPods) != -1 || m.listed(podtracker.BatchCPU) <= 0 {
		t.Errorf("the Node has %v", m.node.Status.Capacity)
	}
}
