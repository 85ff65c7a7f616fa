package policy

import (
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// keepMissing has the service keep missing cache that it has no room for, until a pod is killed or the time is over.
func (s *story) keepMissing(span time.Duration) {
	for range span / time.Second {
		s.hp.Refaulted += 100 * mib
		if len(s.look(time.Second).Kill) > 0 {
			return
		}
		s.ask()
		s.hp.Cache = s.seen.Services[0].Use.Cache
	}
}

func cacheOf(cache units.Bytes) Pod {
	return Pod{Use: cgroups.MemoryUse{Anon: 200 * mib, Cache: cache}}
}

func TestThePodsLastCacheCountsOnceAServiceLosesItsOwn(t *testing.T) {
	s := withCache(700, 0)
	s.pods = slices.Repeat([]Pod{cacheOf(leastRoom)}, 40)
	if s.play(time.Minute, 700*mib) {
		t.Fatal("a pod had to go while the service had its cache")
	}
	s.keepMissing(15 * time.Second)
	if len(s.plan.Kill) == 0 {
		t.Errorf("no kill has come at %+v", s.plan.Use)
	}
}

func TestCacheThatAHeapHasTakenIsWonBackAtOnce(t *testing.T) {
	for limit, want := range map[units.Bytes]units.Bytes{0: -3000 * mib, 1000 * mib: 0} {
		s := withCache(4000, 100)
		s.play(time.Minute, 4000*mib)
		s.limit = limit
		s.hp.Cache, s.hp.Active = 1000*mib, 1000*mib
		s.pods[0] = holding(9000)
		s.keepMissing(7 * time.Second)
		if spare := s.plan.Use.Spare; (spare - want).Abs() > 100*mib {
			t.Errorf("with a limit of %v, %v is spare and not %v", limit, spare, want)
		}
	}
}

func TestHardBoundsGiveWayToAServiceThatHasLostNearlyAllOfItsCache(t *testing.T) {
	s := withCache(20, 8400)
	s.hard = true
	s.pods = append(s.pods, slices.Repeat([]Pod{cacheOf(leastHardRoom)}, 3)...)
	s.pods[0].Use.Anon += 200 * mib
	s.keepMissing(15 * time.Second)
	if room := s.plan.Bounds.Room; 3*room > s.plan.Use.Headroom-s.plan.Use.Target/4 {
		t.Errorf("each pod may still have %v of cache", room)
	}
}

func TestIdleCacheThatWasGivenUpHidesNoLaterLoss(t *testing.T) {
	s := withCache(8000, 100)
	s.settings.Offered = true
	s.play(10*time.Minute, 4000*mib)
	s.hp.Cache, s.hp.Active = 1000*mib, 1000*mib
	s.pods[0] = holding(9000)
	s.keepMissing(7 * time.Second)
	if spare := s.plan.Use.Spare; spare > -2500*mib {
		t.Errorf("%v is spare", spare)
	}
}

func TestCacheThatWasJustWantedBackIsNotTakenAgainAtOnce(t *testing.T) {
	s := withCache(1800, 100)
	s.play(time.Minute, 1800*mib)
	s.pods[0] = holding(8000)
	seconds := 0
	for range 100 {
		s.hp.Active = 1800 * mib
		s.play(time.Second, 1800*mib)
		if s.hp.Cache < 1750*mib {
			seconds++
		}
	}
	if seconds > 70 {
		t.Errorf("the service lacked cache for %d s of 100", seconds)
	}
}
