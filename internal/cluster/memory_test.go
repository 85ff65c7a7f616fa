package cluster

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func victim(name string) stats.Victim {
	return stats.Victim{Namespace: "batch", Name: name, UID: types.UID("uid-" + name), Held: units.GiB}
}

func (s *story) memory(action stats.MemoryAction, use stats.MemoryUse, victims ...stats.Victim) {
	use.Allocatable = 100 * units.GiB
	s.record.Memory = &stats.Memory{Action: action, Use: &use, Victims: victims}
}

func TestLowHeadroomClosesTheNodeAtOnce(t *testing.T) {
	s := newStage(t, Settings{NodeLabel: true}, "true", "")
	s.memory(stats.MemoryConfine, stats.MemoryUse{Tight: true})
	s.expect(5 * time.Minute)
	s.memory(stats.MemoryKill, stats.MemoryUse{})
	s.expect(time.Second, "label false")
	s.memory(stats.MemoryNone, stats.MemoryUse{Tight: true})
	s.expect(5 * time.Minute)
	s.memory(stats.MemoryNone, stats.MemoryUse{})
	s.expect(time.Minute, "label true")
}

func TestEvictionWaitsAndTakesNoMoreThanIsMissing(t *testing.T) {
	s := newStage(t, Settings{Eviction: Eviction{Namespaces: []string{"batch"}, Cooldown: time.Second}}, "", "")
	s.add("elsewhere", 0, func(p *podtracker.Pod) { p.Namespace = "other" })
	s.add("first", 0)
	s.add("second", 0)
	short := func(by units.Bytes) {
		s.memory(stats.MemoryClose, stats.MemoryUse{Shortfall: by}, victim("elsewhere"), victim("first"), victim("second"))
	}
	for range 3 {
		short(units.MiB)
		s.expect(evictAfterShort - time.Second)
		short(0)
		s.expect(time.Second)
	}
	short(units.GiB / 2)
	s.pods[0].Terminating = true
	s.expect(time.Minute)
	s.pods[0].Terminating = false
	s.expect(time.Minute, "evict first")
	s.remove("first")
	s.record.Mode = "observe"
	s.expect(time.Minute)
}

func TestEveryVictimsOwnerIsTold(t *testing.T) {
	s := newStage(t, Settings{Events: true}, "", "")
	s.memory(stats.MemoryNone, stats.MemoryUse{})
	var want []string
	for i := range 100 {
		s.record.Memory.NewKills = append(s.record.Memory.NewKills, stats.Kill{Victim: victim(fmt.Sprint(i)), Time: s.now})
		want = append(want, fmt.Sprint("event KilledForMemory uid-", i))
	}
	s.expect(time.Second)
	s.record.Memory = &stats.Memory{Pinned: []stats.Victim{victim("7")}}
	s.expect(time.Minute, append(want, "event MemoryNotFreed uid-7")...)
}

func TestTheOfferOfMemoryDropsWithoutWaitingForThePercentile(t *testing.T) {
	s, o, action := newStory(), offered[units.Bytes]{}, stats.MemoryNone
	after := func(span time.Duration, reclaimable, want units.Bytes) {
		t.Helper()
		s.memory(action, stats.MemoryUse{Reclaimable: reclaimable*units.GiB + 17})
		if s.play(span, func(now tick) { o.follow(now, memorySupply(now), memoryRoom) }); o.amount != want*units.GiB {
			t.Fatalf("the offer is %v, not %dGi", o.amount, want)
		}
	}
	after(10*time.Minute, 60, 60)
	after(11*time.Second, 30, 30)
	after(time.Minute, 2, 2)
	after(5*time.Minute, 60, 2)
	after(6*time.Minute, 60, 60)
	action = stats.MemoryKill // Or the victim's successor would take its place.
	after(time.Second, 40, 40)
}
