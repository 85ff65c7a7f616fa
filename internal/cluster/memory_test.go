package cluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

func victim(name string) memstats.Victim {
	return memstats.Victim{Namespace: "batch", Name: name, UID: types.UID("uid-" + name), Held: units.GiB}
}

func (s *story) memory(action memstats.Action, use memstats.Use, victims ...memstats.Victim) {
	use.Allocatable = 100 * units.GiB
	s.mem = &memstats.Figures{Action: action, Use: &use, Victims: victims}
}

func TestLowHeadroomClosesTheNodeAtOnce(t *testing.T) {
	s := newStage(t, Settings{NodeLabel: true}, "true", "")
	s.memory(memstats.Confine, memstats.Use{Tight: true})
	s.expect(5 * time.Minute)
	s.memory(memstats.Killing, memstats.Use{})
	s.expect(time.Second, "label false")
	s.memory(memstats.None, memstats.Use{Tight: true})
	s.expect(5 * time.Minute)
	s.memory(memstats.None, memstats.Use{})
	s.expect(time.Minute, "label true")
}

// short sets a report that asks for evictions. Each of the victims holds 1 GiB.
func (s *story) short(by units.Bytes, names ...string) {
	s.memory(memstats.Close, memstats.Use{Shortfall: by})
	s.mem.Evict = true
	for _, name := range names {
		s.mem.Victims = append(s.mem.Victims, victim(name))
	}
}

func newEvictingStage(t *testing.T, names ...string) *stage {
	s := newStage(t, Settings{Eviction: Eviction{Namespaces: []string{"batch"}, Cooldown: time.Hour}}, "", "")
	for _, name := range names {
		s.add(name, 0)
	}
	return s
}

func TestEvictionTakesAsManyPodsAsCoverTheShortfall(t *testing.T) {
	s := newEvictingStage(t, "a", "b", "c", "d", "e")
	s.add("elsewhere", 0, func(p *podtracker.Pod) { p.Namespace = "other" })
	s.short(5*units.GiB/2, "elsewhere", "a", "b", "c", "d", "e")
	s.mem.Evict = false
	s.expect(time.Minute)
	s.mem.Evict = true
	s.expect(time.Second, "evict a", "mark a", "evict b", "mark b", "evict c", "mark c")
	s.expect(10 * time.Second)

	s.short(4*units.GiB, "elsewhere", "a", "b", "c", "d", "e")
	s.expect(time.Second, "evict d", "mark d")
	if mark := s.bodies["mark d"]; !strings.Contains(mark, "stayed short of memory") ||
		!strings.Contains(mark, ConditionPrefix+memstats.KilledForMemory) {
		t.Errorf("the pod is told %s", mark)
	}
	s.record.Mode = "observe"
	s.short(10*units.GiB, "e")
	s.expect(time.Minute)
}

func TestAPodThatIsStuckInTerminatingCountsOnlyForAWhile(t *testing.T) {
	s := newEvictingStage(t, "first", "stuck")
	s.pods[1].Terminating = true
	s.short(units.GiB/2, "first", "stuck")
	s.expect(leaveWithin)
	s.expect(time.Second, "evict first", "mark first")
}

func TestAPodThatABudgetKeepsIsPassedOverAndNotMarked(t *testing.T) {
	s := newEvictingStage(t, "guarded", "next")
	s.refuse = map[string]metav1.Status{"evict guarded": budgetRefusal}
	s.short(units.GiB/2, "guarded", "next")
	s.expect(2*time.Second, "evict guarded", "evict next", "mark next")
}

func TestEveryVictimsOwnerIsTold(t *testing.T) {
	s := newStage(t, Settings{Events: true}, "", "")
	s.memory(memstats.None, memstats.Use{})
	var want []string
	for i := range 100 {
		s.mem.NewKills = append(s.mem.NewKills, memstats.Kill{Victim: victim(fmt.Sprint(i)), Time: s.now})
		want = append(want, fmt.Sprint("event KilledForMemory uid-", i))
	}
	s.expect(time.Second)
	s.mem = &memstats.Figures{Pinned: []memstats.Victim{victim("7")}}
	s.expect(time.Minute, append(want, "event MemoryNotFreed uid-7")...)
}

func TestTheOfferOfMemoryDropsWithoutWaitingForThePercentile(t *testing.T) {
	s, o, action := newStory(), offered[units.Bytes]{}, memstats.None
	after := func(span time.Duration, reclaimable, want units.Bytes) {
		t.Helper()
		s.memory(action, memstats.Use{Heap: reclaimable*units.GiB + 17, Reclaimable: reclaimable*units.GiB + 17})
		if s.play(span, func(now tick) { o.follow(now, memorySupply(now), memoryRoom) }); o.amount != want*units.GiB {
			t.Fatalf("the offer is %v, not %dGi", o.amount, want)
		}
	}
	after(10*time.Minute, 60, 60)
	after(time.Second, 30, 29) // With the margin.
	after(time.Minute, 2, 1)
	after(5*time.Minute, 60, 1)
	after(6*time.Minute, 60, 59)
	action = memstats.Killing // Or the victim's successor would take its place.
	after(time.Second, 40, 0)
	action = memstats.None
	after(time.Minute, 40, 39)
	action = memstats.Close
	after(time.Second, 39, 0)
}

func TestTheOfferComesBackOnceTheServicesCacheProvesUnused(t *testing.T) {
	s, o := newStory(), offered[units.Bytes]{}
	after := func(span time.Duration, reclaimable, want units.Bytes) {
		t.Helper()
		s.memory(memstats.None, memstats.Use{Heap: 60 * units.GiB, Reclaimable: reclaimable})
		s.play(span, func(now tick) { o.follow(now, memorySupply(now), memoryRoom) })
		if o.amount != want {
			t.Fatalf("the offer is %v, not %v", o.amount, want)
		}
	}
	after(10*time.Minute, 60*units.GiB, 60*units.GiB)
	after(2*time.Minute, 2*units.GiB, units.GiB)
	after(time.Minute, 60*units.GiB, 59*units.GiB)
}

func TestCapacityLeavesOutTheServicesCache(t *testing.T) {
	s := newStage(t, Settings{}, "", "")
	for _, reclaimable := range []units.Bytes{50 * units.GiB, 20 * units.GiB} {
		s.memory(memstats.None, memstats.Use{Heap: 60 * units.GiB, Reclaimable: reclaimable})
		s.expect(time.Second)
		if got := s.actor.State().Capacity.ReclaimableMemory; got != reclaimable {
			t.Errorf("the capacity is %v, not %v", got, reclaimable)
		}
	}
}

func TestAKillsEventSaysWhatThePodHadAskedFor(t *testing.T) {
	for asked, want := range map[units.Bytes]string{0: "no memory", 64 * units.MiB: "64Mi"} {
		s := newStage(t, Settings{Events: true}, "", "")
		kill := memstats.Kill{Victim: victim("job"), Why: "a service grew"}
		kill.Asked = asked
		s.mem = &memstats.Figures{NewKills: []memstats.Kill{kill}}
		s.expect(time.Second)
		s.mem = nil
		s.expect(soon, "event KilledForMemory uid-job")
		if got := s.bodies["event KilledForMemory"]; !strings.HasPrefix(
			got,
			"This best-effort pod held 1024Mi, and was killed because a service grew. It had asked for "+want+". What to do: ",
		) {
			t.Errorf("the Event says %q", got)
		}
	}
}
