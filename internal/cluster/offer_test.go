package cluster

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// offered follows one resource through a story.
type offered[T quantity] struct {
	window window[T]
	offer[T]
}

func (o *offered[T]) follow(t tick, s supply[T], room func(window[T]) T) {
	o.window = o.window.add(t.Time, s)
	o.offer = o.next(t.Time, s, func() T { return room(o.window) }, 0, 0)
}

func TestTheOfferFollowsTheServices(t *testing.T) {
	s, o := newStory(), offered[units.Millicores]{}
	after := func(span time.Duration, want units.Millicores, why string) {
		t.Helper()
		s.play(span, func(now tick) { o.follow(now, cpuSupply(now), cpuRoom) })
		if o.amount != want {
			t.Fatalf("%s: the offer is %v, not %v", why, o.amount, want)
		}
	}
	s.load(20, 70)
	after(10*time.Second, 0, "too few samples")
	after(time.Second, 7500, "BE work takes nothing from it")
	s.load(23, 0)
	after(10*time.Minute, 7500, "inside the dead band")
	s.load(90, 0)
	after(20*time.Second, 7500, "a burst")
	s.load(20, 0)
	after(100*time.Second, 7500, "a short burst is not the usual load")
	s.load(60, 0)
	after(59*time.Second, 7500, "not within the minute")
	after(time.Second, 3500, "lasting load")
	after(9*time.Minute, 3500, "and more of it")
	s.load(20, 0)
	after(4*time.Minute, 3500, "the load is remembered")
	after(2*time.Minute, 7500, "and then forgotten")

	s.record.Feedback = stats.Feedback{Capped: true, Ceiling: 2000}
	after(time.Minute, 2000, "feedback's ceiling")
	s.record.Feedback, s.record.Mode = stats.Feedback{}, "suppress"
	after(time.Second, 0, "suppress mode leaves no room")
	s.record.Mode = "enforce"
	after(time.Minute, 7500, "the brake is off")
	s.record.Load = nil
	after(11*time.Minute, 0, "unknown load is no room")
}

func asking(batch units.Millicores) func(*podtracker.Pod) {
	return func(p *podtracker.Pod) { p.BatchCPU = batch }
}

func TestANewServiceCountsAtItsRequestUntilItsUseIsKnown(t *testing.T) {
	s := newStage(t, Settings{BatchCPU: true}, "", "11250")
	service := func(p *podtracker.Pod) { p.Class, p.Request = podtracker.HP, 3000 }
	s.add(
		"old",
		0,
		service,
		func(p *podtracker.Pod) { p.Placed, p.Ready, p.ReadySince = s.now.Add(-time.Hour), true, s.now },
	)
	s.add("batch", 0, func(p *podtracker.Pod) { p.Request = 3000 })
	s.expect(10*time.Minute + 50*time.Second)

	s.add("new", 0, service)
	s.expect(time.Second, "resource 6750")
	s.pods[2].Placed = s.now
	s.expect(3 * time.Minute) // Its image is large.
	s.pods[2].Ready, s.pods[2].ReadySince = true, s.now
	s.load(30, 0)
	s.expect(useKnownAfter - 2*time.Second)
	s.expect(soon, "resource 9750")

	s.add("never ready", 0, service, func(p *podtracker.Pod) { p.Placed = s.now })
	s.expect(offerWindow-time.Second, "resource 5250")
	s.expect(soon, "resource 9750")
}

func TestAnOverdrawnOfferIsWithdrawnUntilThePodsFit(t *testing.T) {
	s := newStage(t, Settings{BatchCPU: true}, "", "11250")
	for _, name := range []string{"a", "b", "c"} {
		s.add(name, 0, asking(3750))
	}
	s.expect(10 * time.Minute)
	s.load(60, 35)
	s.expect(2*time.Minute, "resource")
	s.remove("a")
	s.expect(time.Minute)
	s.pods[0].BatchCPU = 1350 // That leaves 150m, which is not worth a write.
	s.expect(time.Minute)
	s.remove("b")
	s.expect(time.Second, "resource 5250")

	s.add("bound as the offer shrank", 0, asking(3750))
	s.expect(time.Second, "resource")
}

func TestPodsMakeWayWhileServicesLeaveUnderAThirdOfWhatTheyAskFor(t *testing.T) {
	e := newEvictions(t)
	e.add("by request", 3000, priority(-5))
	e.add("important", 2000, asking(4500), priority(1))
	e.add("first", 2000, asking(3000))
	e.add("second", 1000, asking(3000))
	e.load(55, 40)
	e.expect(time.Hour)
	e.load(75, 5) // They do not want the room that there is.
	e.expect(time.Hour)
	e.load(75, 20)
	e.expect(e.settings.AfterStarvation - time.Second)
	e.expect(time.Hour, "first", "second")
	want := "services need the CPU back: they leave 2000m, and the node's pods ask for 10500m of batch CPU"
	if e.reasons[0] != want {
		t.Errorf("the reason is %q", e.reasons[0])
	}
}

func TestCapacityIsMeasuredInObserveMode(t *testing.T) {
	s := newStage(t, DefaultSettings(), "", "")
	s.record.Mode = "observe"
	s.add(
		"service",
		0,
		func(p *podtracker.Pod) { p.Class, p.Request, p.MemoryRequest = podtracker.HP, 9000, 90*units.GiB },
	)
	s.add("job", 0, asking(500))
	s.memory(memstats.None, memstats.Use{HPWorkingSet: 30 * units.GiB, Heap: 58 * units.GiB, Reclaimable: 58 * units.GiB})
	s.expect(5 * time.Minute)
	s.load(40, 10)
	s.expect(5*time.Minute + time.Second)
	want := stats.Capacity{
		RequestedCPU: 9000, UsedCPU: 3003, ReclaimableCPU: 5500,
		RequestedMemory: 90 * units.GiB, UsedMemory: 30 * units.GiB, ReclaimableMemory: 58 * units.GiB, MemoryMeasured: true,
	}
	if got := s.actor.State(); *got.Capacity != want || got.CPUOffer != nil {
		t.Errorf("the state is %+v, with %+v", got, got.Capacity)
	}
}

func TestAnEvictionIsChargedToItsNamespaceOnce(t *testing.T) {
	s := newStage(t, Settings{Eviction: Eviction{Namespaces: []string{"batch"}, Cooldown: time.Hour}}, "", "")
	s.add("hog", 0)
	s.short(units.MiB, "hog")
	s.expect(time.Minute, "evict hog", "mark hog")
	var record stats.Record
	s.actor.Report(&record)
	s.actor.Report(&record)
	if len(record.Namespaces) != 1 || record.Namespaces[0] != (stats.NamespaceUse{Namespace: "batch", Evictions: 1}) ||
		record.Cluster.LastEvictions[0].Name != "hog" {
		t.Errorf("the record has %+v and %+v", record.Namespaces, record.Cluster)
	}
}
