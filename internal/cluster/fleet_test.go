package cluster

import (
	"flag"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

var fleetSize = flag.Int("nodes", 3, "how many nodes the fleet's day has")

const day = 24 * 3600

// nodeDay is what became of one node.
type nodeDay struct {
	labelWrites, offerWrites, jobs int
	// unsafe counts the seconds that ended with less on the Node than its pods request.
	unsafe int
	// perMinute counts the writes by the minute of the day.
	perMinute [day / 60]int
}

// simulatedNode has services that follow the sun, burst every five minutes and are rolled out twice an hour, and
// an endless queue of Jobs, which the scheduler places wherever the Node has room.
type simulatedNode struct {
	*story
	random *rand.Rand
	node   corev1.Node
	ends   []int // the second at which each pod goes
}

const memoryPerCore = 4 * units.GiB

func (n *simulatedNode) place(pod podtracker.Pod, end int) {
	n.pods, n.ends = append(n.pods, pod), append(n.ends, end)
}

func (n *simulatedNode) asked() (cpu units.Millicores, memory units.Bytes) {
	for i := range n.pods {
		cpu, memory = cpu+n.pods[i].BatchCPU, memory+n.pods[i].BatchMemory
	}
	return cpu, memory
}

// schedule ends and starts pods. It reports whether it has placed a Job, and what the pods asked for before that.
func (n *simulatedNode) schedule(second int, size units.Millicores, memory units.Bytes) (bool, units.Millicores) {
	for i := slices.Index(n.ends, second); i >= 0; i = slices.Index(n.ends, second) {
		n.pods = slices.Delete(n.pods, i, i+1)
		n.ends = slices.Delete(n.ends, i, i+1)
	}
	share := units.Percent(2 + 10*n.random.Float64())
	if n.random.IntN(1800) == 0 {
		n.place(podtracker.Pod{
			Class: podtracker.HP, Request: share.Of(size), MemoryRequest: memory.Share(share),
			Placed: n.now, Ready: true, ReadySince: n.now.Add(15 * time.Second),
		}, second+120)
	}
	cpuAsked, memoryAsked := n.asked()
	cpuOffer, _, _ := amountsOf[units.Millicores](&n.node, podtracker.BatchCPU)
	memoryOffer, _, _ := amountsOf[units.Bytes](&n.node, podtracker.BatchMemory)
	job := podtracker.Pod{Class: podtracker.BE, BatchCPU: size / 16, BatchMemory: memory / 24}
	fits := cpuAsked+job.BatchCPU <= cpuOffer && memoryAsked+job.BatchMemory <= memoryOffer
	if fits {
		n.place(job, second+120+n.random.IntN(1200))
	}
	return fits, cpuAsked
}

func (n *simulatedNode) apply(patch kube.Resources) {
	for name, amount := range patch {
		delete(n.node.Status.Capacity, name)
		if amount != nil {
			n.node.Status.Capacity[name] = *amount
		}
	}
}

func simulateDay(seed int) (result nodeDay) {
	random := rand.New(rand.NewPCG(uint64(seed), 14))
	n := simulatedNode{story: newStory(), random: random}
	size := []units.Millicores{4, 16, 64}[seed%3] * units.Core
	memory := units.Bytes(size/units.Core) * memoryPerCore
	n.record.Pool, n.record.Size = size, size
	n.node.Status.Capacity = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
	n.node.Status.Allocatable = n.node.Status.Capacity
	mean, swing := 20+25*random.Float64(), 5+15*random.Float64()
	var g gate
	var bursts bursts
	o, heap := newOffers(), 0.0
	for second := range day {
		sun := -math.Cos(2 * math.Pi * float64(second) / day)
		hp := mean + swing*sun + 4*random.NormFloat64()
		hp += bursts.at(second, random)
		heap += 0.02
		if heap > 4 { // Garbage is collected every 200 s.
			heap = 0
		}
		placed, cpuAsked := n.schedule(second, size, memory)
		if placed {
			result.jobs++
		}

		used := units.Percent(min(max(hp, 0), 100))
		n.load(used, min(cpuAsked.PercentOf(size), 100-used))
		n.slack(0.5, stats.Growing)
		if hp > 100 {
			n.slack(-1, stats.Disabled)
		}
		left := memory.Share(units.Percent(88 - mean - swing*sun/2 - heap))
		n.mem = &memstats.Figures{Use: &memstats.Use{Allocatable: memory, Heap: left, Reclaimable: left}}
		now, wasClosed := n.tick(), g.closed
		g = g.next(now)
		if g.closed != wasClosed {
			result.labelWrites++
			result.perMinute[second/60]++
		}
		o.decide(now, Settings{BatchCPU: true, BatchMemory: true}, &n.node, n.pods)
		if patch, due := o.due(now, now.Time, &n.node); due {
			n.apply(patch)
			o.tried(now.Time, nil)
			result.offerWrites++
			result.perMinute[second/60]++
		}
		offer, _, has := amountsOf[units.Millicores](&n.node, podtracker.BatchCPU)
		if has && offer < o.cpu.state.Requested {
			result.unsafe++
		}
	}
	return result
}

// With -nodes 5000 this takes ten minutes on two cores.
func TestAFleetsDay(t *testing.T) {
	days := make([]nodeDay, *fleetSize)
	var workers sync.WaitGroup
	for first := range runtime.NumCPU() {
		workers.Go(func() {
			for i := first; i < len(days); i += runtime.NumCPU() {
				days[i] = simulateDay(i)
			}
		})
	}
	workers.Wait()
	var sum nodeDay
	worst := 0
	for i := range days {
		d := &days[i]
		sum.labelWrites += d.labelWrites
		sum.offerWrites += d.offerWrites
		sum.jobs += d.jobs
		sum.unsafe += d.unsafe
		worst = max(worst, d.labelWrites+d.offerWrites)
		for minute, writes := range d.perMinute {
			sum.perMinute[minute] += writes
		}
	}
	const periods = day / 300
	rate := func(writes int) float64 { return float64(writes) / float64(len(days)) / periods }
	t.Logf(
		"%d nodes: %.2f writes a node in five minutes (%.2f offers, %.2f labels), "+
			"%.2f on the worst node; %d a second in the busiest minute; %d Jobs a node",
		len(
			days,
		),
		rate(sum.labelWrites+sum.offerWrites),
		rate(sum.offerWrites),
		rate(sum.labelWrites),
		float64(worst)/periods,
		slices.Max(sum.perMinute[:])/60,
		sum.jobs/len(days),
	)
	if rate(sum.labelWrites+sum.offerWrites) >= 1 || sum.jobs < 500*len(days) || sum.unsafe > 0 {
		t.Errorf("too many writes, too few Jobs, or %d s in which a restarted kubelet would have failed pods", sum.unsafe)
	}
}
