package policy

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// withCache has a service whose cache the kernel takes for active, beside a BE pod.
func withCache(cache, be units.Bytes) *story {
	return &story{canAsk: true, hp: cgroups.MemoryUse{Cache: cache * mib, Active: cache * mib}, pods: []Pod{holding(be)}}
}

func TestIdleCacheIsGivenUpAndKillsNothing(t *testing.T) {
	for name, s := range map[string]*story{
		"read twice": withCache(8990, 1000),
		"mapped": {
			canAsk: true,
			hp:     cgroups.MemoryUse{Cache: 8990 * mib, Active: 8990 * mib, Mapped: 8990 * mib},
			pods:   []Pod{holding(1000)},
		},
		"of pods that ended": {canAsk: true, ended: 8990 * mib, pods: []Pod{holding(1000)}},
		"of daemons":         {canAsk: true, machine: 50 * gib, active: 13_090 * mib, pods: []Pod{holding(1000)}},
	} {
		if s.play(2*time.Minute, 0) {
			t.Errorf("%s: a pod had to go", name)
		}
		if left := s.plan.figures.signals[kubeletAvailable]; left < s.plan.Use.Target/5 || s.plan.Use.Spare < 8*gib {
			t.Errorf("%s: the kubelet sees %v left, and the use is %+v", name, left, s.plan.Use)
		}
	}
}

func TestOnlyCacheThatWasGivenUpIsOffered(t *testing.T) {
	for _, uses := range []units.Bytes{0, 3000 * mib, 8000 * mib} {
		// As under MGLRU, the kernel's lists say nothing.
		s := story{canAsk: true, settings: Settings{Offered: true}, hp: cgroups.MemoryUse{Cache: 8000 * mib}}
		for range 300 {
			s.play(time.Second, uses)
			if offered := s.plan.Use.Reclaimable; offered > s.size-uses {
				t.Fatalf("beside %v in use, %v is offered", uses, offered)
			}
			if s.hp.Cache < uses.Share(85) {
				t.Fatalf("of %v in use, the service has %v", uses, s.hp.Cache)
			}
		}
		least := s.size - uses.Share(110) - s.plan.Use.Target - s.size.Share(unofferedCache)
		if offered := s.plan.Use.Reclaimable; offered < least {
			t.Errorf("beside %v in use, only %v is offered", uses, offered)
		}
	}
}

func TestCacheInUseIsKilledForBeforeAHeapTakesIt(t *testing.T) {
	s := withCache(4000, 100)
	s.play(10*time.Second, 4000*mib)
	for len(s.plan.Kill) == 0 {
		if s.plan.Use.Headroom < s.hp.Cache {
			t.Fatalf("no kill has come at %+v", s.plan.Use)
		}
		s.pods[0].Use.Anon += 20 * mib
		s.look(ShortestWait)
	}
}

func TestAServiceThatKeepsMissingItsCacheGetsRoom(t *testing.T) {
	s := withCache(1990, 8000)
	for i := 0; len(s.plan.Kill) == 0; i++ {
		if i > 15 {
			t.Fatalf("no kill has come at %+v", s.plan.Use)
		}
		s.hp.Refaulted += 50 * mib
		s.play(time.Second, 1990*mib)
	}
}

func TestCacheThatHasGoneOutOfUseKillsNothing(t *testing.T) {
	s := withCache(4000, 1000)
	s.play(10*time.Second, 4000*mib)
	if s.probe.needed == 0 {
		t.Fatal("the cache is not known to be in use")
	}
	s.play(time.Minute, 0)
	s.hp.Anon = 4950 * mib
	s.plan.growth = growth{} // It took long to grow.
	if s.play(time.Minute, 0) {
		t.Errorf("a pod had to go at %+v", s.plan.Use)
	}
}

func TestOneMissIsNoProof(t *testing.T) {
	s := withCache(8900, 1000)
	s.play(2*time.Second, 0)
	s.hp.Refaulted += 20 * mib
	if s.play(time.Minute, 0) || s.probe.needed > 0 {
		t.Errorf("the probe is %+v", s.probe)
	}
}

func TestAServiceThatComesBackSeldomLosesItsCacheOnce(t *testing.T) {
	s := withCache(4000, 0)
	s.settings.Offered = true
	for round := range 20 {
		s.play(5*time.Minute, 0)
		if round > 1 && s.hp.Cache < 3900*mib {
			t.Fatalf("in round %d it has %v", round, s.hp.Cache)
		}
		s.play(time.Second, 4000*mib)
	}
}

func TestNothingButASampleIsTakenWithoutNeed(t *testing.T) {
	mapped := cgroups.MemoryUse{Cache: 4000 * mib, Mapped: 4000 * mib}
	for name, c := range map[string]struct {
		story
		most units.Bytes
	}{
		"with no BE pod":      {story{canAsk: true, hp: cgroups.MemoryUse{Cache: 9900 * mib, Active: 9900 * mib}}, 0},
		"where it cannot ask": {story{hp: cgroups.MemoryUse{Cache: 9000 * mib}, pods: []Pod{holding(900)}}, 0},
		"with room to spare":  {*withCache(4000, 1000), 32 * mib},
		"of a mapped file": {
			story{canAsk: true, settings: Settings{Offered: true}, hp: mapped, pods: []Pod{holding(5000)}}, 32 * mib,
		},
	} {
		before := c.hp.Cache
		c.play(sampleEvery-time.Second, 0)
		if taken := before - c.hp.Cache; taken > c.most {
			t.Errorf("%s: %v was taken", name, taken)
		}
	}
}

// What a service has lost is on no list of the kernel's, but its refaults show it.
func TestANodeThatCannotAskStillHearsOfMissedCache(t *testing.T) {
	s := story{hp: cgroups.MemoryUse{Cache: 1990 * mib}, pods: []Pod{holding(8000)}}
	taken := false
	for range 15 {
		s.hp.Refaulted += 50 * mib
		taken = s.play(time.Second, 0) || taken
	}
	if !taken {
		t.Errorf("no pod had to go at %+v", s.plan.Use)
	}
	s.play(probeGrace, 0)
	if s.play(time.Minute, 0) {
		t.Errorf("after the misses have ended, a pod has to go at %+v", s.plan.Use)
	}
}
