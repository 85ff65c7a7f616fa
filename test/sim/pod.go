package sim

import (
	"math"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// never is the time of what is not due.
const never = time.Duration(math.MaxInt64)

// Spec is what a pod asks for, and what it does.
type Spec struct {
	// Service is set for an HP pod.
	Service bool
	// Request is for ordinary memory. A BE pod without one has been placed, and has a priority below the services'.
	Request, BatchMemory units.Bytes
	BatchCPU             units.Millicores
	// Limit is a service's, or 0 for none.
	Limit units.Bytes
	// Evictable is set if the agent may evict it. Restarts is set if the kubelet starts it again after a kill.
	Evictable, Restarts bool
	// Retried is set if its Job makes a new pod when it is killed or evicted.
	Retried bool
	// Grace is how long it takes to end when it is asked to, and Lasts how long its work takes, or 0 for ever.
	Grace, Lasts time.Duration

	// Heap and Tmpfs are what it grows to, at Rate.
	Heap, Tmpfs units.Bytes
	Rate        units.Throughput
	// Uses is the size of the files that it reads again and again. Streams is that of a file which it reads in a loop,
	// and can do without having in memory.
	Uses, Streams units.Bytes
	// CPU is what it wants, and Writes what it would write to the disk.
	CPU    units.Millicores
	Writes units.Throughput
}

// cache is one cgroup's page cache, in the order in which the kernel drops it.
type cache struct {
	// streamed is on the inactive list. idle and used are on the active one, where nothing tells them apart.
	streamed, idle, used units.Bytes
}

func (c cache) total() units.Bytes  { return c.streamed + c.active() }
func (c cache) active() units.Bytes { return c.idle + c.used }

// drop returns how much of what it has dropped was in use.
func (c *cache) drop(amount units.Bytes) (used units.Bytes) {
	take := func(from *units.Bytes) units.Bytes {
		part := min(*from, amount)
		*from -= part
		amount -= part
		return part
	}
	take(&c.streamed)
	take(&c.idle)
	return take(&c.used)
}

// Pod is a pod on the node.
type Pod struct {
	Spec
	// object is what the API server has.
	object podtracker.Pod

	heap, tmpfs units.Bytes
	cache       cache
	// missing is the used cache that was dropped, and comes back at rereadRate. refaulted is the kernel's count.
	missing, refaulted units.Bytes
	rereadRate         units.Throughput
	// unread is what it has yet to read twice and then forget, at scanRate.
	unread   units.Bytes
	scanRate units.Throughput
	bound    units.Bytes

	// Its processes run from startAt until endAt, and then exit. Its volumes go from unmountAt.
	startAt, endAt, unmountAt time.Duration
	backoff                   time.Duration
	killed, gone              bool

	quota, cpuUse units.Millicores
	diskLimit     units.DiskRate
	diskUse       units.DiskRate

	known knownPod
	truth podTruth
}

// Held returns the memory that the kernel cannot take from the pod.
func (p *Pod) Held() units.Bytes { return p.heap + p.tmpfs }

// Lives reports whether nobody has killed or evicted the pod.
func (p *Pod) Lives() bool { return !p.killed && !p.object.Terminating }

func (p *Pod) runs(now time.Duration) bool { return p.startAt <= now && now < p.endAt }

func (p *Pod) exits(now time.Duration) bool { return now >= p.endAt && p.heap > 0 }

func (p *Pod) unmounts(now time.Duration) bool { return now >= p.unmountAt && p.tmpfs > 0 }

// roomBelowBound is what the pod may add without giving anything up.
func (p *Pod) roomBelowBound() units.Bytes { return max(p.bound-p.Held()-p.cache.total(), 0) }

func (p *Pod) dropCache(amount units.Bytes) {
	p.missing += p.cache.drop(amount)
	p.rereadRate = min(max(p.rereadRate, p.missing.Over(rereadWithin)+1), readRate)
}

// use is what the pod's memory.stat says.
func (p *Pod) use() cgroups.MemoryUse {
	return cgroups.MemoryUse{
		Anon: p.heap, Shmem: p.tmpfs, Cache: p.cache.total(), Active: p.cache.active(), Refaulted: p.refaulted,
	}
}
