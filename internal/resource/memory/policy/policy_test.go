package policy

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// These nodes cannot ask for cache, and so go by the kernel's lists.
func TestASteadyNodeTakesTheCheapestStep(t *testing.T) {
	half := []Pod{holding(5000)}
	for name, c := range map[string]struct {
		story
		want memstats.Action
	}{
		"half empty":       {story{pods: half}, memstats.None},
		"85% full":         {story{pods: []Pod{holding(8500)}}, memstats.None},
		"below the target": {story{pods: []Pod{holding(9300)}}, memstats.Close},
		"below half of it": {story{pods: []Pod{holding(9500)}}, memstats.Killing},
		"with memory of any kind": {
			story{pods: []Pod{{Use: cgroups.MemoryUse{Kernel: 9500 * mib}}}}, memstats.Killing,
		},
		"with no BE pod to kill": {story{hp: cgroups.MemoryUse{Anon: 9900 * mib}}, memstats.Close},
		"full of a service's cold cache": {
			story{hp: cgroups.MemoryUse{Cache: 5000 * mib}, pods: half}, memstats.Confine,
		},
		"full of a BE pod's active cache": {
			story{pods: []Pod{{Use: cgroups.MemoryUse{Anon: 5000 * mib, Cache: 5000 * mib, Active: 5000 * mib}}}},
			memstats.Confine,
		},
		"a service's active cache, to 96%": {
			story{hp: cgroups.MemoryUse{Cache: 5000 * mib, Active: 4600 * mib}, pods: half}, memstats.Confine,
		},
		"and up to the kubelet's line": {
			story{hp: cgroups.MemoryUse{Cache: 5000 * mib, Active: 4900 * mib}, pods: half}, memstats.Killing,
		},
		"or its mapped cache": {
			story{hp: cgroups.MemoryUse{Cache: 5000 * mib, Mapped: 4900 * mib}, pods: half}, memstats.Killing,
		},
		"what ended pods have left": {story{ended: 4900 * mib, pods: half}, memstats.Confine},
		"mapped shared memory is no cache": {
			story{hp: cgroups.MemoryUse{Shmem: 3000 * mib, Mapped: 3000 * mib, Cache: 3000 * mib}, pods: []Pod{holding(4000)}},
			memstats.Confine,
		},
		"a machine that daemons fill":     {story{machine: 60 * gib, pods: []Pod{holding(3600)}}, memstats.Killing},
		"or their cache, for the kubelet": {story{machine: 50 * gib, active: 9 * gib, pods: half}, memstats.Killing},
		"but not short of its line":       {story{machine: 50 * gib, active: 8900 * mib, pods: half}, memstats.Confine},
		"a larger target": {
			story{settings: Settings{Headroom: units.MemoryAmount{Fixed: 4000 * mib}}, pods: []Pod{holding(8500)}},
			memstats.Killing,
		},
		"one larger than the node": {
			story{settings: Settings{Headroom: units.MemoryAmount{Fixed: 64 * gib}}, pods: []Pod{holding(4000)}},
			memstats.None,
		},
		"suppressed": {
			story{settings: Settings{Suppress: true}, pods: []Pod{holding(8500)}}, memstats.Confine,
		},
	} {
		if got := c.settled(); got.Action() != c.want {
			t.Errorf("%s: the action is %s, not %s: %+v", name, got.Action(), c.want, got.Use)
		}
	}
}

func TestTheTargetGrowsMoreSlowlyThanTheNode(t *testing.T) {
	for size, want := range map[units.Bytes]string{3: "369Mi", 16: "1966Mi", 64: "4588Mi", 1024: "42.9Gi"} {
		if got := (Settings{}).Target(size * gib).String(); got != want {
			t.Errorf("on %d GiB the target is %s, not %s", size, got, want)
		}
	}
}

func TestAPodMayUseWhatItReservedUnlessAServiceCanTakeIt(t *testing.T) {
	job := with(holding(9800), reserving(9900))
	small := cgroups.MemoryUse{Anon: 50 * mib}
	for name, c := range map[string]struct {
		story
		kills, evicts int
	}{
		"beside a pod that is entitled to little": {story{hp: small, limit: 100 * mib, pods: []Pod{job}}, 0, 0},
		"beside one without a limit":              {story{hp: small, pods: []Pod{job}}, 1, 1},
		"beside one with a high limit":            {story{hp: small, limit: 900 * mib, pods: []Pod{job}}, 1, 1},
		"beyond its request": {
			story{hp: small, limit: 100 * mib, pods: []Pod{with(job, reserving(9000))}}, 1, 1,
		},
		"on batch memory": {
			story{hp: small, limit: 100 * mib, pods: []Pod{with(holding(9800), asking(9900))}}, 1, 1,
		},
		"beside a BE pod that reserved nothing": {story{hp: small, limit: 100 * mib, pods: []Pod{holding(50), job}}, 1, 1},
	} {
		plan := c.settled()
		evicts := 0
		if plan.Evict {
			evicts = len(plan.EvictionOrder(c.pods))
		}
		if len(plan.Kill) != c.kills || evicts != c.evicts || c.kills > 0 && plan.Kill[0] != 0 {
			t.Errorf("%s: it kills %v, and may evict %d", name, plan.Kill, evicts)
		}
	}
	s := story{hp: small, limit: 100 * mib, pods: []Pod{with(job, func(p *Pod) { p.Use.Anon = 0 })}, hard: true}
	for ; s.pods[0].Use.Anon < job.Use.Anon; s.pods[0].Use.Anon += 20 * mib {
		if plan := s.look(ShortestWait); len(plan.Kill) > 0 {
			t.Fatalf("the Job was killed as it grew, at %+v", plan.Use)
		}
	}
	if bound := s.settled().Bounds.For(job, 0); bound < job.Reserved {
		t.Errorf("the Job's bound is %v", bound)
	}
}

func TestAGrowingServiceGetsTheWholeTarget(t *testing.T) {
	for rate, wantAt := range map[units.Bytes]units.Bytes{50: 650, 2000: 1200} {
		s := story{hp: cgroups.MemoryUse{Anon: mib}, pods: []Pod{holding(7000)}}
		for s.settled(); len(s.plan.Kill) == 0; s.look(10 * time.Millisecond) {
			s.hp.Anon += rate * mib / 100
		}
		if at := s.plan.Use.Headroom / mib; at > wantAt || at < wantAt-25 {
			t.Errorf("at %d MiB/s the kill came at a headroom of %d MiB, not %d", rate, at, wantAt)
		}
	}
}

func TestAnEvictionWaitsForAShortageThatLasts(t *testing.T) {
	s := story{pods: []Pod{holding(9000)}}
	s.look(time.Second)
	if s.look(evictionGrace - time.Second).Evict {
		t.Error("it evicts at once")
	}
	if plan := s.look(time.Second); !plan.Evict || plan.Use.Shortfall != 200*mib {
		t.Errorf("after the grace period the plan is %+v", plan.Use)
	}
	s.pods[0] = holding(8000)
	s.look(time.Second)
	s.pods[0] = holding(9000)
	if s.look(time.Second).Evict {
		t.Error("a new shortage has no grace period")
	}
}

func TestATmpfsIsGivenUpWhileThereIsTimeToRemoveIt(t *testing.T) {
	tmpfs := Pod{Use: cgroups.MemoryUse{Anon: 10 * mib, Shmem: 6000 * mib}}
	const rate = 300 * mib
	grow := func(s *story) (left units.Bytes) {
		for s.settled(); len(s.plan.Kill) == 0; s.look(100 * time.Millisecond) {
			s.hp.Anon += rate / 10
		}
		return s.plan.Use.Headroom
	}
	if left := grow(&story{pods: []Pod{tmpfs}}); left.At(rate) < removalTime {
		t.Errorf("the kill came with %v left", left)
	}
	if left := grow(&story{pods: []Pod{holding(6010)}}); left > 1200*mib {
		t.Errorf("a heap was killed with %v left", left)
	}

	limited := story{pods: []Pod{tmpfs}, limit: 2700 * mib}
	for limited.settled(); limited.hp.Anon < limited.limit; limited.hp.Anon += rate / 10 {
		if plan := limited.look(100 * time.Millisecond); len(plan.Kill) > 0 {
			t.Fatalf("with %v left it was killed for a service that could not take that", plan.Use.Headroom)
		}
	}
}

// With much room a reader sets the pace, and with little the heaps of four CPUs.
func TestLooksComeFasterAsRoomShrinks(t *testing.T) {
	for held, want := range map[units.Bytes]time.Duration{
		100: 604, 5000: 305, 7500: 152, 8000: 97, 8500: 36, 8800: 10, 9900: 10,
	} {
		s := story{pods: []Pod{holding(held)}}
		if got := s.settled().Wait / time.Millisecond; got != want {
			t.Errorf("with %d MiB held the wait is %d ms, not %d", held, got, want)
		}
	}
}
