package sim

import (
	"math"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// fill starts BE pods that hold some memory between them, and waits until they do.
func (n *Node) fill(count int, sum units.Bytes, edit func(*Spec)) (pods []*Pod) {
	each := sum / units.Bytes(count)
	for range count {
		spec := Spec{BatchMemory: each, Heap: each, Grace: 30 * time.Second}
		edit(&spec)
		p := n.Start(spec)
		p.heap, p.tmpfs = spec.Heap, spec.Tmpfs
		pods = append(pods, p)
	}
	n.Run(n.between(time.Minute, time.Minute+kubeletLook))
	return pods
}

func asItIs(*Spec) {}

// growthCase is a service's growth on a node that BE pods have filled to just above the line at which the agent kills.
type growthCase struct {
	pods  int
	tmpfs bool
	rate  units.Throughput
}

func (c growthCase) run(o Options) Outcome {
	n := NewNode(o)
	service := n.Start(Spec{Service: true})
	target := n.target()
	n.fill(c.pods, o.Size.Allocatable()-target.Times(0.55), func(s *Spec) {
		if c.tmpfs {
			s.Tmpfs = s.Heap.Times(0.99)
			s.Heap -= s.Tmpfs
		}
	})
	amount := o.Size.Allocatable() / 3
	if c.tmpfs {
		amount = min(amount, 3*target)
	}
	n.Grow(service, amount, c.rate)
	n.Run(amount.At(units.Bytes(c.rate)) + time.Minute)
	return n.Outcome
}

// layouts are the numbers of BE pods that a node is filled with.
func layouts(size Size) []int { return []int{1, 8, size.Pods - slotsForServices} }

func TestServicesSurviveTheStatedGrowth(t *testing.T) {
	onEveryNode(t, func(t *testing.T, o Options) {
		for _, pods := range layouts(o.Size) {
			for _, c := range []growthCase{
				{pods, false, o.Size.Stated}, {pods, false, o.Size.Stated / 4},
				{pods, true, o.Size.StatedTmpfs}, {pods, true, o.Size.StatedTmpfs / 4},
			} {
				got := c.run(o)
				keepsPromises(t, got)
				if t.Failed() {
					t.Fatalf("that was with %+v", c)
				}
			}
		}
		o.Without = Kills
		breaks(t, growthCase{pods: o.Size.Pods / 2, rate: o.Size.Stated}.run(o), ServiceLost)
	})
}

// highestSurvived bisects for the rate at which the node first runs out of memory, or a service is lost, in one of
// three runs. It tries no more than all cores can fault in.
func highestSurvived(o Options, c growthCase) units.Throughput {
	survives := func(rate units.Throughput) bool {
		c.rate = rate
		for o.Seed = 1; o.Seed <= 3; o.Seed++ {
			if got := c.run(o); got.RanOut || got.Breaches[ServiceLost] > 0 {
				return false
			}
		}
		return true
	}
	low, high := o.Size.StatedTmpfs/4, o.Size.FlatOut()
	if survives(high) {
		return high
	}
	for high > scaled(low, 1.02) {
		middle := units.Throughput(math.Sqrt(float64(low) * float64(high)))
		if survives(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

func TestTheStatedGrowthHasAMargin(t *testing.T) {
	const margin = 1.25
	onEveryNode(t, func(t *testing.T, o Options) {
		for _, c := range []growthCase{{rate: o.Size.Stated}, {tmpfs: true, rate: o.Size.StatedTmpfs}} {
			var found []units.Throughput
			for _, c.pods = range layouts(o.Size) {
				highest := highestSurvived(o, c)
				found = append(found, highest/units.MiBPerSecond*units.MiBPerSecond)
				if highest < scaled(c.rate, margin) {
					t.Errorf("beside %d pods the stated %v is too near to %v", c.pods, c.rate, highest)
				}
			}
			t.Logf("tmpfs %v: beside %v pods, services survive %v", c.tmpfs, layouts(o.Size), found)
		}
	})
}

// realRun is what the benchmark of memory measured on a node of 3 GiB with cgroup v1. The worst of its rounds is what
// the model stands for, so a rate that was flat out is the highest that was reached.
var realRun = []struct {
	pods int
	// rate is in MiB a second, and the others in MiB.
	rate, lost, leastFree units.Bytes
	survivesPlain         bool
}{
	{pods: 20, rate: 50, lost: 911, leastFree: 270},
	{pods: 20, rate: 400, lost: 1040, leastFree: 318},
	{pods: 20, rate: 2030, lost: 1041, leastFree: 179},
	{pods: 1, rate: 50, lost: 2575, leastFree: 274, survivesPlain: true},
	{pods: 1, rate: 400, lost: 2575, leastFree: 314, survivesPlain: true},
	{pods: 1, rate: 3780, lost: 2575, leastFree: 238, survivesPlain: true},
}

func TestTheModelReproducesARealRun(t *testing.T) {
	const (
		growth = 1007 * units.MiB
		// The worst of more rounds would be worse, so the model gets as many as the real run had.
		rounds uint64 = 6
		// The loss may be off by one of twenty pods, and the least that was free by 3% of the node.
		lostTolerance, freeTolerance = 135 * units.MiB, 92 * units.MiB
	)
	grow := func(pods int, rate units.Bytes, o Options) Outcome {
		o.Size, o.Cgroups = Sizes[0], cgroups.V1
		n := NewNode(o)
		service := n.Start(Spec{Service: true, Request: growth / 3})
		held := map[int]units.Bytes{20: 2600, 1: 2575}[pods] * units.MiB
		n.fill(pods, held, func(s *Spec) { s.Request, s.BatchMemory = s.Heap.Times(0.9), 0 })
		n.Grow(service, growth, (rate * units.MiB).Over(time.Second))
		n.Run(time.Minute)
		return n.Outcome
	}
	for _, real := range realRun {
		worst := Outcome{LeastFree: units.NoLimit}
		for seed := range rounds {
			got := grow(real.pods, real.rate, Options{Seed: seed})
			keepsPromises(t, got)
			worst.Lost, worst.LeastFree = max(worst.Lost, got.Lost), min(worst.LeastFree, got.LeastFree)
		}
		t.Logf("%d pods, %d MiB/s: BE work lost %v (really %d), and %v was free (really %d)",
			real.pods, real.rate, worst.Lost, real.lost, worst.LeastFree, real.leastFree)
		if (worst.Lost-real.lost*units.MiB).Abs() > lostTolerance ||
			(worst.LeastFree-real.leastFree*units.MiB).Abs() > freeTolerance {
			t.Error("that is too far from the real run")
		}
		plain := grow(real.pods, real.rate, Options{Without: Kills | Bounds | Reclaim | Evictions})
		if survived := plain.Breaches[ServiceLost] == 0; survived != real.survivesPlain {
			t.Errorf("with plain Kubernetes, the service survives: %v", survived)
		}
	}
}
