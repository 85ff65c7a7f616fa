package sim

import (
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

var small, large = Sizes[0], Sizes[3]

func (n *Node) headroom() units.Bytes { return n.Size.Allocatable() - n.usage().Held() }

func losesNoPod(t *testing.T, o Outcome) {
	t.Helper()
	keepsPromises(t, o)
	if o.Kills+o.Evictions+o.EvictedByKubelet+o.KilledAtBound > 0 {
		t.Errorf("BE pods were lost: %+v", o)
	}
}

func TestJobsFillTheNode(t *testing.T) {
	filled := func(o Options) (units.Percent, Outcome) {
		o.Offers = true
		n := NewNode(o)
		count := min(o.Size.Pods-slotsForServices, 100)
		// The queue has more than fits, in pods that hold what they ask for.
		each := o.Size.Allocatable().Share(98) / units.Bytes(count)
		rate := o.Size.Stated / units.Throughput(count)
		spec := Spec{BatchMemory: each, BatchCPU: 1, Heap: each, Rate: rate, Evictable: true}
		n.Submit(slices.Repeat([]Spec{spec}, count)...)
		n.Run(time.Hour)
		return units.Percent(100 * float64(n.usage().Held()) / float64(o.Size.Allocatable())), n.Outcome
	}
	onEveryNode(t, func(t *testing.T, o Options) {
		want := units.Percent(85)
		if o.Size.Memory >= 64*units.GiB {
			want = 92
		}
		got, outcome := filled(o)
		t.Logf("BE pods hold %.1f%%", float64(got))
		losesNoPod(t, outcome)
		if got < want {
			t.Errorf("that is less than %v", want)
		}
		o.Headroom.Share = 16
		if got, _ := filled(o); got >= want {
			t.Errorf("with a larger headroom they still hold %v", got)
		}
	})
}

func TestAServiceKeepsItsCache(t *testing.T) {
	streamers := func(o Options) Outcome {
		n := NewNode(o)
		n.Start(Spec{Service: true, Uses: o.Size.Allocatable() / 8})
		n.fill(8, o.Size.Allocatable()*2/3, asItIs)
		for range 4 {
			n.Start(Spec{Streams: o.Size.Memory / 8})
		}
		n.Run(3 * time.Minute)
		return n.Outcome
	}
	heaps := func(o Options) Outcome {
		n := NewNode(o)
		n.Start(Spec{Service: true, Uses: o.Size.Allocatable() / 3})
		pods := n.fill(8, o.Size.Allocatable()/2, func(s *Spec) { s.Streams = o.Size.Memory / 16 })
		for _, p := range pods[:2] {
			n.Grow(p, p.Heap+o.Size.Allocatable()/7, o.Size.Stated/16)
		}
		n.Run(5 * time.Minute)
		return n.Outcome
	}
	onEveryNode(t, func(t *testing.T, o Options) {
		losesNoPod(t, streamers(o))
		keepsPromises(t, heaps(o))
		if o.Size == small {
			o.Without = Bounds
			breaks(t, streamers(o), CacheStripped)
			o.Without = Kills
			breaks(t, heaps(o), CacheStripped)
		}
	})
}

func TestMorePodsGoWhileALargeVictimExits(t *testing.T) {
	grow := func(o Options) (victim *Pod, _ Outcome) {
		n := NewNode(o)
		service := n.Start(Spec{Service: true})
		victim = n.fill(1, 120*units.GiB, func(s *Spec) { s.BatchMemory = units.GiB })[0]
		n.fill(100, n.headroom()-n.target(), asItIs)
		n.Grow(service, 100*units.GiB, 3*exitRate)
		n.Run(time.Minute)
		return victim, n.Outcome
	}
	onBothVersions(t, large, func(t *testing.T, o Options) {
		victim, got := grow(o)
		keepsPromises(t, got)
		t.Logf("%d pods were killed, which held %v", got.Kills, got.Lost)
		if victim.Lives() || got.Kills < 2 {
			t.Error("the large pod and some others should have gone")
		}
		o.Without = ExitRates
		if _, got := grow(o); !got.RanOut {
			t.Error("if all that a victim holds counts as freed, the node still does not run out")
		}
	})
}

func TestABoundRisesWithItsPodsHeap(t *testing.T) {
	const longestStall = 150 * time.Millisecond
	grow := func(o Options) Outcome {
		n := NewNode(o)
		n.Start(Spec{Service: true, Uses: 60 * units.GiB})
		pods := n.fill(100, 420*units.GiB, func(s *Spec) { s.Streams = units.GiB })
		for _, p := range pods[:3] {
			if room := p.bound - p.Held(); room > 512*units.MiB {
				t.Fatalf("the pod has %v of room, which is no test of its bound", room)
			}
			n.Grow(p, p.Heap+3*units.GiB, faultRate)
			n.Run(time.Minute)
		}
		return n.Outcome
	}
	onBothVersions(t, large, func(t *testing.T, o Options) {
		got := grow(o)
		losesNoPod(t, got)
		if got.LongestStall > longestStall {
			t.Errorf("a pod waited for %v", got.LongestStall)
		}
		o.Without = LooksAtBounds
		if got := grow(o); got.KilledAtBound == 0 && got.LongestStall <= longestStall {
			t.Error("with bounds that rise only at ticks, still no pod is killed or stalled")
		}
	})
}

func TestCacheThatNobodyUsesCostsNoPodAndNoOffer(t *testing.T) {
	scan := func(o Options) (offered units.Percent, _ Outcome) {
		o.Offers = true
		n := NewNode(o)
		service := n.Start(Spec{Service: true})
		n.fill(8, o.Size.Allocatable()/4, asItIs)
		before := n.Offered()
		n.ReadTwice(service, o.Size.Allocatable(), scanRate)
		n.Run(o.Size.Allocatable().At(units.Bytes(scanRate)))
		n.Run(5*time.Minute + o.Size.Allocatable().At(units.Bytes(reclaimRate))*6)
		return units.Percent(100 * float64(n.Offered()) / float64(before)), n.Outcome
	}
	for _, size := range Sizes[:3] {
		onBothVersions(t, size, func(t *testing.T, o Options) {
			offered, got := scan(o)
			losesNoPod(t, got)
			if offered < 90 {
				t.Errorf("the offer is back at only %.0f%%", float64(offered))
			}
			o.Without = Reclaim
			offered, got = scan(o)
			breaks(t, got, NeedlessEnd)
			if offered > 50 {
				t.Errorf("without asking for the cache, the offer is still back at %.0f%%", float64(offered))
			}
		})
	}
}

func TestEvictionsCoverTheNeedThoughAPodIsStuck(t *testing.T) {
	onEveryNode(t, func(t *testing.T, o Options) {
		for _, without := range []Protection{0, Evictions} {
			o.Without = without
			n := NewNode(o)
			service := n.Start(Spec{Service: true})
			count := o.Size.Pods - slotsForServices
			pods := n.fill(count, n.headroom()-n.target()-units.MiB, func(s *Spec) {
				s.Evictable, s.Grace = true, 5*time.Second
			})
			// The first to go is the one that is over what it asked for.
			stuck := pods[0]
			stuck.BatchMemory, stuck.Grace = 0, 24*time.Hour
			need := n.target().Times(0.4)
			n.Grow(service, need, need.Over(8*time.Second))
			n.Run(30 * time.Second)
			if short := n.target() - n.headroom(); without == 0 && (stuck.Lives() || short > stuck.Held()) {
				t.Errorf("after 30 s the node is still %v short", short)
			}
			n.Run(90 * time.Second)
			keepsPromises(t, n.Outcome)
			covered, most := n.headroom() >= n.target(), int(need/stuck.Held())+2
			if covered != (without == 0) || n.Outcome.Kills > 0 || n.Outcome.Evictions > most {
				t.Errorf("without protection %d the headroom is %v of %v, after %+v", without, n.headroom(), n.target(), n.Outcome)
			}
		}
	})
}

func TestTheDisksBoundComesAndGoes(t *testing.T) {
	write := func(without Protection) Outcome {
		n := NewNode(Options{Size: small, Cgroups: cgroups.V2, Without: without})
		n.LoadDisk(true)
		n.Run(time.Minute)
		n.fill(4, units.GiB, func(s *Spec) { s.Writes = diskSpeed })
		n.Run(time.Minute)
		n.LoadDisk(false)
		n.Run(2 * time.Minute)
		return n.Outcome
	}
	keepsPromises(t, write(0))
	breaks(t, write(DiskBounds), DiskTooSlow)
	breaks(t, write(DiskRaises), DiskNotFreed)
}
