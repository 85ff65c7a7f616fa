package policy

import (
	"cmp"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// A limit does not hold a pod that writes through the cache. The kernel lets gigabytes pile up, and then writes them in
// large bursts. Whatever needs one of those pages waits for the whole backlog: a journal, a sync, or the runtime when
// it unmounts a container. So the backlog is kept small, by asking the other parts for two things.
//
// The pod's cache is kept small, which has the kernel write early. On cgroup v2 the kernel then paces the pod by its
// limit. On v1 no limit applies to what the kernel writes back, so the pod's CPU is slowed until it keeps to its share.

const (
	// On v2 a pod gets as much cache as its share writes in cacheFor, but at least leastCache for its program.
	// Nearly all of that can be unwritten.
	cacheFor   = 500 * time.Millisecond
	leastCache = 32 * units.MiB
	// Up to backlogAbove times that much is no backlog.
	backlogAbove = 2
	// FlushEvery is how much a pod may write to the cache on v1 before the kernel is made to write it.
	FlushEvery = 16 * units.MiB
	// leastCPU is the kernel's least quota in each quarter of a second. A writer has filled 65 MiB a second with 10m.
	// Less still would stop a pod for too long at a time, and it may hold a lock of the file system's meanwhile.
	leastCPU units.Millicores = 4
	// mostCPUGrowth limits a step up that no larger share calls for. A pod that computes, or waits for its next quota,
	// may write again in a moment.
	mostCPUGrowth = 1.5
)

const (
	// writtenWithin is the longest that a limit may take to write out what a pod has.
	writtenWithin = 5 * time.Second
	pageSize      = 4 * units.KiB
	// The kernel can write back tens of MiB as one request. A limit on bytes holds that up and then lets it through
	// whole, and a service on a cloud volume waited 200 ms for each. A limit on requests counts its pieces. So a pod
	// whose writes are larger than largeWrite gets only that, and at least leastRequests in case smaller ones follow.
	largeWrite               = 256 * units.KiB
	leastRequests units.IOPS = 4
	// All the bytes of such a request are counted with its first piece. So the size is a mean over some seconds, and no
	// more than the kernel's usual piece.
	sizeFades    = 0.8
	largestPiece = 1280 * units.KiB
)

const (
	// A pod is held for heldFor after its cache last piled up, or it wrote more than lightShare of its share.
	// A job that computes between two bursts can fill its cache faster than a look would notice.
	heldFor    = time.Minute
	lightShare = 0.25
	// takesHoldIn is the time in which an ask begins to make a backlog smaller.
	takesHoldIn = 4 * time.Second
)

func cacheOf(share units.Throughput) units.Bytes { return max(leastCache, share.In(cacheFor)) }

// HasBacklog reports whether a pod has more unwritten than its share can write in time.
func HasBacklog(share units.Throughput, unwritten units.Bytes) bool {
	return unwritten > backlogAbove*cacheOf(share)
}

// writeLimit leaves a backlog to be written at full speed, as it would be with no agent.
func writeLimit(share units.DiskRate, pod Pod) units.DiskRate {
	if HasBacklog(share.Bytes, pod.Unwritten) {
		return units.DiskRate{}
	}
	pages := units.Requests(pod.Unwritten / pageSize)
	limit := share.AtLeast(units.DiskRate{Bytes: pod.Unwritten.Over(writtenWithin), Ops: pages.Over(writtenWithin)})
	if pod.WriteSize >= largeWrite {
		return units.DiskRate{Ops: max(units.IOPS(limit.Bytes)/units.IOPS(pod.WriteSize), leastRequests)}
	}
	return limit
}

// Writing is what a BE pod has done with the cache since the last observation.
type Writing struct {
	Elapsed time.Duration
	// Share is its least share of a bound, on the disks that it writes to. It is 0 if it has none.
	Share     units.Throughput
	Unwritten units.Bytes
	// Written is what has reached the disks.
	Written units.DiskRate
	// V1 is set on cgroup v1, where CPU is what it has used.
	V1  bool
	CPU units.Millicores
}

// Cache holds back one pod's writes through the cache. The zero value asks for nothing.
type Cache struct {
	Ask stats.Ask
	// Draining is set while the pod has a backlog that the ask is making smaller, or is just about to.
	Draining bool
	// Stuck is set if it keeps a backlog all the same, as when no part answers the ask.
	Stuck bool
	// WriteSize is the size of the requests that the kernel writes for it on v2, or 0.
	WriteSize units.Bytes

	left      time.Duration
	unwritten units.Bytes
	// share is the one that Ask.CPU is for.
	share units.Throughput
	// written is a sum of its last writes, which fades.
	written units.DiskRate
	// least is the smallest that its present backlog has been, and sinceLeast how long ago that was.
	least      units.Bytes
	sinceLeast time.Duration
}

// Observe sets what to ask for.
func (c *Cache) Observe(seen Writing) {
	c.written = c.written.Times(sizeFades).Plus(seen.Written)
	growth := seen.Unwritten - c.unwritten
	dirtied := seen.Written.Bytes + growth.Over(seen.Elapsed)
	piledUp := seen.Unwritten > cacheOf(seen.Share)/2 || seen.V1 && seen.Unwritten > FlushEvery
	goesOn := c.left > 0 && float64(dirtied) > lightShare*float64(seen.Share)
	c.left -= seen.Elapsed
	if piledUp || goesOn {
		c.left = heldFor
	}
	if seen.Share == 0 || c.left <= 0 {
		*c = Cache{unwritten: seen.Unwritten, written: c.written}
		return
	}
	c.followBacklog(seen)
	c.unwritten = seen.Unwritten

	if seen.V1 {
		c.Ask = stats.Ask{Cache: FlushEvery, CPU: c.cpuFor(seen, dirtied)}
		c.share = seen.Share
		return
	}
	c.Ask = stats.Ask{Cache: cacheOf(seen.Share)}
	c.WriteSize = min(units.Bytes(c.written.Bytes)/units.Bytes(max(c.written.Ops, 1)), largestPiece)
}

// followBacklog counts the observation in which a backlog ends as draining too.
func (c *Cache) followBacklog(seen Writing) {
	hadBacklog := c.least > 0
	c.sinceLeast += seen.Elapsed
	switch {
	case !HasBacklog(seen.Share, seen.Unwritten):
		c.least, c.sinceLeast = 0, 0
	case !hadBacklog || seen.Unwritten < c.least:
		c.least, c.sinceLeast = seen.Unwritten, 0
	}
	c.Draining = (hadBacklog || c.least > 0) && c.sinceLeast < takesHoldIn
	c.Stuck = c.sinceLeast >= takesHoldIn
}

// cpuFor returns the quota at which the pod writes its share, if it writes in proportion to its CPU.
func (c *Cache) cpuFor(seen Writing, dirtied units.Throughput) units.Millicores {
	had := cmp.Or(c.Ask.CPU, max(seen.CPU, leastCPU))
	used := max(min(seen.CPU, had), leastCPU)
	inProportion := float64(used) * float64(seen.Share) / float64(max(dirtied, 1))
	growth := max(mostCPUGrowth, float64(seen.Share)/float64(cmp.Or(c.share, seen.Share)))
	return max(units.Millicores(min(inProportion, growth*float64(used))), leastCPU)
}
