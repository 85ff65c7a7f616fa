package policy

import (
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

func TestBoundsShareWhatServicesLeave(t *testing.T) {
	caching := func(cache units.Bytes) Pod { return Pod{Use: cgroups.MemoryUse{Anon: 100 * mib, Cache: cache * mib}} }
	service := cgroups.MemoryUse{Anon: 2000 * mib, Cache: 3000 * mib, Mapped: 3000 * mib}
	for name, c := range map[string]struct {
		story
		want []units.Bytes
	}{
		// Spare is 5,000 less 100 for each pod, and 600 of it stays free.
		"one streamer": {story{pods: []Pod{caching(4900)}}, []units.Bytes{4400}},
		"two, and one that may grow at their cost": {
			story{pods: []Pod{caching(2500), caching(2100), caching(100)}}, []units.Bytes{2100, 2100, 4200},
		},
		"many":                      {story{pods: slices.Repeat([]Pod{caching(150)}, 20)}, []units.Bytes{220}},
		"too many for what is left": {story{pods: slices.Repeat([]Pod{caching(20)}, 40)}, []units.Bytes{132}},
		"many, where a bound kills": {story{hard: true, pods: slices.Repeat([]Pod{caching(150)}, 20)}, []units.Bytes{220}},
		"suppressed": {
			story{settings: Settings{Suppress: true}, pods: []Pod{caching(1000), caching(0)}}, []units.Bytes{700, 4300},
		},
	} {
		c.hp = service
		bounds := c.settled().Bounds
		for i, want := range c.want {
			if got := bounds.For(c.pods[i], 0); got != want*mib {
				t.Errorf("%s: pod %d is bounded at %v, not %dMi", name, i, got, want)
			}
		}
	}
}

func TestABoundAlwaysLeavesRoomAndRestsOnSmallChanges(t *testing.T) {
	s := story{pods: []Pod{{Use: cgroups.MemoryUse{Cache: 9500 * mib}}}}
	bound := s.settled().Bounds.For(s.pods[0], 0)
	s.hp.Anon = 20 * mib
	if s.settled().Bounds.For(s.pods[0], bound) != bound {
		t.Error("a small change moved the bound")
	}
	for held := units.Bytes(0); len(s.plan.Kill) == 0; held += 10 * mib {
		s.pods[0].Use = cgroups.MemoryUse{Anon: held, Cache: bound - held}
		bound = s.look(time.Second).Bounds.For(s.pods[0], bound)
		if bound < held+leastRoom {
			t.Fatalf("a pod that holds %v would stall at %v", held, bound)
		}
	}
	s.pods[0].Use = cgroups.MemoryUse{}
	if s.settled().Bounds.For(s.pods[0], bound) != units.NoLimit {
		t.Error("the bound stays on an empty node")
	}
}

// While a daemon's cache grows, a heap that takes the place of a pod's cache looks like the daemon's.
func TestOnlyRoomThatLastsRaisesABound(t *testing.T) {
	for phase := range 10 {
		s := story{
			hp:   cgroups.MemoryUse{Anon: 2000 * mib, Cache: 3000 * mib, Mapped: 3000 * mib},
			pods: []Pod{{Use: cgroups.MemoryUse{Anon: 2000 * mib, Cache: 2400 * mib}}},
		}
		bound := func() units.Bytes { return s.look(longestStaleStat/10).Bounds.For(s.pods[0], 0) }
		s.settled()
		for range phase {
			bound()
		}
		s.misread = 2000 * mib
		for range 10 {
			if got := bound(); got != 4400*mib {
				t.Fatalf("in phase %d a wrong estimate gave a bound of %v", phase, got)
			}
		}
		s.misread, s.hp.Anon = 0, 1000*mib
		s.settled()
		if bound() != 5400*mib {
			t.Errorf("after the service has shrunk the bound is %v", bound())
		}
		s.hp.Anon = 2000 * mib
		if bound() != 4400*mib {
			t.Errorf("after it has grown the bound is %v", bound())
		}
	}
}

func TestLooksFollowTheLeastRoomUnderABound(t *testing.T) {
	streamers := slices.Repeat([]Pod{{Use: cgroups.MemoryUse{Anon: 100 * mib, Cache: 200 * mib}}}, 150)
	for hard, want := range map[bool]time.Duration{true: 16 * time.Millisecond, false: LongestStall} {
		s := story{size: 512 * gib, hp: cgroups.MemoryUse{Cache: 460 * gib}, pods: streamers, hard: hard}
		if plan := s.settled(); plan.Wait > want || plan.Bounds.Room > leastHardRoom || plan.Bounds.Room == 0 {
			t.Errorf("with hard bounds %v, the wait is %v for a room of %v", hard, plan.Wait, plan.Bounds.Room)
		}
	}
}

// Reclaim at the limit of kubepods takes from every pod, whoever has caused it.
func TestBECacheDoesNotPushOutWhatEndedPodsHaveLeft(t *testing.T) {
	s := story{ended: 3000 * mib, pods: []Pod{{Use: cgroups.MemoryUse{Cache: 6900 * mib}}}}
	if bound := s.settled().Bounds.For(s.pods[0], 0); bound != 6400*mib {
		t.Errorf("the bound is %v", bound)
	}
}

func TestABoundThatKillsLeavesRoomAtTheCostOfIdleCache(t *testing.T) {
	pod := Pod{Use: cgroups.MemoryUse{Anon: 100 * mib, Cache: 150 * mib}}
	s := story{hard: true, hp: cgroups.MemoryUse{Cache: 5000 * mib}, pods: slices.Repeat([]Pod{pod}, 20)}
	if bound := s.settled().Bounds.For(pod, 0); bound != 100*mib+leastHardRoom {
		t.Errorf("the bound is %v", bound)
	}
}
