package sim

import (
	"cmp"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// activity is what the pods are doing with memory.
type activity struct {
	// moving is set if any of it calls for small steps.
	moving bool
	// rereading is set while cache that was dropped comes back, which calls only for fine ticks.
	rereading bool
	// cpus is how many CPUs that work would keep busy.
	cpus float64
	// nextChange is when a pod next starts, ends or is unmounted.
	nextChange time.Duration
}

func (n *Node) currentActivity() activity {
	a := activity{nextChange: never}
	for _, p := range n.pods {
		for _, at := range [...]time.Duration{p.startAt, p.endAt, p.unmountAt} {
			if at > n.now {
				a.nextChange = min(a.nextChange, at)
			}
		}
		if p.missing > 0 && p.runs(n.now) {
			a.rereading = true
		}
		a.cpus += n.cpusForMemory(p)
	}
	a.moving = n.thrashing || a.cpus > 0
	return a
}

// cpusForMemory returns how many CPUs a pod keeps busy with taking or freeing memory.
func (n *Node) cpusForMemory(p *Pod) float64 {
	switch {
	case p.exits(n.now), p.unmounts(n.now):
		return 1
	case !p.runs(n.now):
		return 0
	case p.heap > p.Heap:
		return 1
	case p.heap < p.Heap, p.tmpfs < p.Tmpfs:
		return min(float64(p.Rate)/float64(faultRate), float64(n.Size.Cores))
	}
	loadsFiles := p.unread > 0 || p.cache.used+p.missing < p.Uses
	streams := p.cache.streamed < p.Streams && p.roomBelowBound() > 0
	if loadsFiles || streams {
		return 1
	}
	return 0
}

// advance moves memory for one step.
func (n *Node) advance(d time.Duration, a activity) {
	if d == 0 {
		return
	}
	// Exits share the CPUs with all other work on memory. A service's rate is the one that it really reaches.
	share := min(float64(n.Size.Cores)/max(a.cpus, 1), 1)
	var held, cached, heldByBE units.Bytes
	for _, p := range n.pods {
		switch {
		case p.runs(n.now):
			n.grow(p, d, share)
			n.read(p, d)
		case p.exits(n.now):
			p.heap = max(p.heap-progress(scaled(exitRate, share), d), 0)
		case p.unmounts(n.now):
			p.tmpfs = max(p.tmpfs-progress(scaled(unmountRate, share), d), 0)
		}
		held += p.Held()
		cached += p.cache.total()
		if !p.Service {
			heldByBE += p.Held()
		}
	}
	n.Outcome.LeastFree = min(n.Outcome.LeastFree, max(n.Size.Memory-held, 0))
	n.Outcome.HeldByBE += heldByBE.For(d)
	n.Outcome.Time += d

	excess := held + cached + n.leftover.total() - n.Size.Memory
	n.thrashing = excess > 0
	if n.thrashing {
		n.reclaimFromAll(excess)
	}
	if held > n.Size.Memory {
		n.runOutOfMemory()
	}
}

// grow moves a pod's heap and tmpfs towards what it wants. At its bound its own cache goes first.
func (n *Node) grow(p *Pod, d time.Duration, share float64) {
	if p.heap > p.Heap {
		p.heap = max(p.heap-progress(exitRate, d), p.Heap)
	}
	wanted := max(p.Heap-p.heap, 0) + p.Tmpfs - p.tmpfs
	if wanted == 0 {
		return
	}
	rate := p.Rate
	if !p.Service {
		rate = scaled(rate, share)
	}
	p.truth.growsUntil = n.now + d + justStopped
	amount := min(progress(rate, d), wanted)
	if room := max(p.bound-p.Held(), 0); amount > room {
		n.reachBound(p, d)
		amount = room
	}
	p.dropCache(max(amount-p.roomBelowBound(), 0))
	toHeap := min(amount, max(p.Heap-p.heap, 0))
	p.heap += toHeap
	p.tmpfs += amount - toHeap
	n.oracle.grew(n.now, amount)
}

// reachBound kills a pod on cgroup v1, and stalls it on v2.
func (n *Node) reachBound(p *Pod, d time.Duration) {
	if n.Cgroups == cgroups.V2 {
		p.truth.stalled += d
		n.Outcome.LongestStall = max(n.Outcome.LongestStall, p.truth.stalled)
	} else if !p.killed {
		n.judgeEnd(p, "its bound killed", false)
		n.Outcome.KilledAtBound++
		n.kill(p, 0)
	}
}

// read brings files into the cache. A pod at its bound only replaces its own.
func (n *Node) read(p *Pod, d time.Duration) {
	if p.missing > 0 {
		back := min(p.missing, progress(p.rereadRate, d))
		p.missing -= back
		p.cache.used += back
		p.refaulted += back
	} else {
		p.rereadRate = 0
	}
	if first := p.Uses - p.cache.used - p.missing; first > 0 {
		p.cache.used += min(first, progress(readRate, d))
	}
	if p.unread > 0 {
		scanned := min(p.unread, progress(p.scanRate, d))
		p.unread -= scanned
		p.cache.idle += scanned
	}
	if p.cache.streamed < p.Streams {
		p.cache.streamed += min(p.Streams-p.cache.streamed, progress(readRate, d), p.roomBelowBound())
	}
}

// reclaimFromAll takes from each cgroup in proportion to its cache, however busy that is.
func (n *Node) reclaimFromAll(amount units.Bytes) {
	cached := n.leftover.total()
	for _, p := range n.pods {
		cached += p.cache.total()
	}
	if cached == 0 {
		return
	}
	part := float64(amount) / float64(cached)
	n.leftover.drop(n.leftover.total().Times(part) + 1)
	for _, p := range n.pods {
		if own := p.cache.total(); own > 0 {
			p.dropCache(own.Times(part) + 1)
		}
	}
}

// runOutOfMemory is the OOM killer. It waits for a victim that is exiting, and frees the next one's heap at once.
func (n *Node) runOutOfMemory() {
	n.Outcome.RanOut = true
	if slices.ContainsFunc(n.pods, func(p *Pod) bool { return p.exits(n.now) }) {
		return
	}
	// The score is the size, plus more the less that the pod requests. On a node with large reservations, as the
	// test node is, that addition is nearly the same for all. This is the worse case for a service.
	victim := slices.MaxFunc(n.pods, func(a, b *Pod) int { return cmp.Compare(a.heap, b.heap) })
	if victim.Service {
		n.breach(ServiceLost, "the kernel killed "+victim.object.Name)
	}
	victim.heap = 0
	n.kill(victim, 0)
}

// usage returns what the cgroup of all pods shows.
func (n *Node) usage() cgroups.MemoryUse {
	all := cgroups.MemoryUse{Cache: n.leftover.total(), Active: n.leftover.active()}
	for _, p := range n.pods {
		all.Anon += p.heap
		all.Shmem += p.tmpfs
		all.Cache += p.cache.total()
		all.Active += p.cache.active()
	}
	return all
}
