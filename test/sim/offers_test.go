package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// queue is thirty Jobs. Each asks for a 24th of the node, which is 128Mi of 3 GiB.
type queue struct {
	// factor is how much of that each uses. It gets there within grows, and ends after lasts.
	factor       float64
	grows, lasts time.Duration
	tmpfs        bool
}

const jobsInAQueue = 30

func (q queue) String() string {
	return fmt.Sprintf("%v times in %v of %v, tmpfs %v", q.factor, q.grows, q.lasts, q.tmpfs)
}

// runOn returns how long the queue took, or an hour more than it would if its Jobs ran one by one.
func (q queue) runOn(n *Node) time.Duration {
	asked := n.Size.Memory / 24
	spec := Spec{
		BatchMemory: asked, BatchCPU: 1, Evictable: true, Retried: true, Heap: asked.Times(q.factor), Lasts: q.lasts,
	}
	spec.Rate = min(spec.Heap.Over(q.grows), n.Size.Stated/4)
	spec.Lasts += spec.Heap.At(units.Bytes(spec.Rate)) - q.grows
	if q.tmpfs {
		spec.Heap, spec.Tmpfs = 0, spec.Heap
	}
	began, want := n.now, n.Outcome.Completed+jobsInAQueue
	n.Submit(slices.Repeat([]Spec{spec}, jobsInAQueue)...)
	n.markChange()
	for n.Outcome.Completed < want && n.now-began < time.Hour+jobsInAQueue*spec.Lasts {
		n.Run(time.Second)
	}
	return n.now - began
}

func offeringNode(size Size, without Protection) *Node {
	n := NewNode(Options{Size: size, Cgroups: cgroups.V2, Seed: *firstSeed, Offers: true, Without: without})
	n.Run(5 * time.Minute)
	return n
}

func (o Outcome) lost() int { return o.Kills + o.Evictions + o.EvictedByKubelet + o.KilledAtBound }

func TestJobsThatUseMoreThanTheyAsk(t *testing.T) {
	queues := []queue{
		{factor: 3.9, grows: time.Second / 4, lasts: 10 * time.Second},
		{factor: 3.9, grows: time.Second, lasts: 3 * time.Second},
		{factor: 3.9, grows: 20 * time.Second, lasts: time.Minute},
		{factor: 3.9, grows: 2 * time.Minute, lasts: 2 * time.Minute},
		{factor: 3.9, grows: time.Second, lasts: time.Minute, tmpfs: true},
		{factor: 1.3, grows: time.Second, lasts: time.Minute},
		{factor: 2, grows: time.Second, lasts: time.Hour},
		{factor: 8, grows: time.Second, lasts: time.Minute},
	}
	for _, size := range []Size{Sizes[0], Sizes[2], Sizes[4]} {
		for _, q := range queues {
			n := offeringNode(size, 0)
			took := q.runOn(n)
			got := n.Outcome
			t.Logf("%v, %v: %d lost for %d completions in %v", size, q, got.lost(), got.Completed, took)
			if got.Completed < jobsInAQueue || got.lost() > got.Completed/5 {
				t.Error("that is too many lost, or too few completions")
			}
		}
	}
	for _, without := range []Protection{HeldMemory, SlotOffers} {
		n := offeringNode(small, without)
		queues[0].runOn(n)
		t.Logf("without protection %d: %d lost for %d completions", without, n.Outcome.lost(), n.Outcome.Completed)
		if n.Outcome.lost() <= jobsInAQueue/5 {
			t.Error("that is still few")
		}
	}
}

func TestJobsThatAskForWhatTheyUseLoseLittleTime(t *testing.T) {
	const mostDelay = 25 * time.Second
	for _, size := range []Size{Sizes[0], Sizes[2]} {
		for _, lasts := range []time.Duration{2 * time.Second, 10 * time.Second, 5 * time.Minute} {
			q := queue{factor: 1, grows: time.Second, lasts: lasts}
			n := offeringNode(size, 0)
			took, allAtOnce := q.runOn(n), q.runOn(offeringNode(size, SlotOffers))
			t.Logf("%v, %v: %v, against %v if all come at once", size, q, took, allAtOnce)
			losesNoPod(t, n.Outcome)
			if took > allAtOnce+mostDelay {
				t.Error("that is too slow")
			}
		}
	}
}

func TestHonestJobsDoNotVouchForTheNextQueue(t *testing.T) {
	n := offeringNode(small, 0)
	queue{factor: 1, grows: time.Second, lasts: 10 * time.Second}.runOn(n)
	n.Run(2 * time.Second)
	queue{factor: 3.9, grows: time.Second, lasts: 10 * time.Second}.runOn(n)
	if got := n.Outcome; got.Completed < 2*jobsInAQueue || got.lost() > jobsInAQueue/5 {
		t.Errorf("%d were lost for %d completions", got.lost(), got.Completed)
	}
}

func TestPodsThatAskForNoBatchMemoryCountToo(t *testing.T) {
	for _, without := range []Protection{0, HeldMemory} {
		n := offeringNode(small, without)
		n.Start(Spec{Heap: n.Size.Memory / 2, Rate: faultRate})
		n.Run(5 * time.Second)
		queue{factor: 1, grows: time.Second, lasts: time.Minute}.runOn(n)
		if lost := n.Outcome.lost(); (lost == 0) != (without == 0) {
			t.Errorf("without protection %d, %d pods were lost", without, lost)
		}
	}
}

// fullNode has a service, and an endless queue of pods that hold what they ask for and never end.
func fullNode(size Size, without Protection) (_ *Node, service *Pod) {
	n := offeringNode(size, without)
	service = n.Start(Spec{Service: true, Heap: size.Memory / 3, Rate: size.Stated})
	n.Run(15 * time.Minute)
	each := size.Memory / 40
	spec := Spec{BatchMemory: each, BatchCPU: 1, Heap: each, Rate: size.Stated / 32, Evictable: true, Retried: true}
	n.Submit(slices.Repeat([]Spec{spec}, 40)...)
	n.Run(15 * time.Minute)
	return n, service
}

func TestAServiceThatGrowsCostsPodsOnce(t *testing.T) {
	for _, size := range []Size{Sizes[0], Sizes[4]} {
		for _, by := range []units.Percent{1, 2.5, 4, 20} {
			n, service := fullNode(size, 0)
			n.Grow(service, service.Heap+size.Memory.Share(by), size.Stated/8)
			n.Run(5 * time.Minute)
			atFirst := n.Outcome.lost()
			n.Run(12 * time.Hour)
			if n.Outcome.lost() > atFirst || by >= 4 && atFirst == 0 {
				t.Errorf("%v, grown by %v: %d pods were lost at first, and %d in all", size, by, atFirst, n.Outcome.lost())
			}
		}
	}
}

// The peak is too short to show in the room that the node has for 95% of the time.
func TestAPeakThatKeepsComingCostsFewPods(t *testing.T) {
	const every, span, mostRounds = 10 * time.Minute, 24 * time.Hour, 12
	rounds := func(without Protection) (count int) {
		n, service := fullNode(small, without)
		usual := service.Heap
		for range span / every {
			before := n.Outcome.lost()
			n.Grow(service, usual+n.Size.Memory/10, faultRate/8)
			n.Run(15 * time.Second)
			n.Grow(service, usual, faultRate)
			n.Run(every - 15*time.Second)
			count += min(n.Outcome.lost()-before, 1)
		}
		return count
	}
	with, without := rounds(0), rounds(Ceilings)
	t.Logf("pods were lost at %d peaks, and at %d without the ceiling", with, without)
	if with > mostRounds || without <= 2*mostRounds {
		t.Error("the ceiling should make the difference")
	}
}
