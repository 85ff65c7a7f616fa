package sim

import (
	"math"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// Something happens about every eventEvery. One thing grows at a time, for no longer than longestGrowth.
	eventEvery    = 30 * time.Minute
	longestGrowth = 20 * time.Second
	// scanRate is how fast a service reads files that are not in the cache.
	scanRate = 500 * units.MiBPerSecond
	// smallestJob is a share of the node.
	smallestJob units.Percent = 3
	// mostThreads is how many CPUs one BE pod faults its memory in with.
	mostThreads = 4
)

// days is an ordinary node's life: a few services, and an endless queue of Jobs that fills all that it offers.
type days struct {
	*Node
	// tmpfs is set if some Jobs keep their memory in one. fastest is the stated rate for that.
	tmpfs    bool
	fastest  units.Throughput
	services []*Pod
	// hasNewService is set while a new service is on the node.
	hasNewService bool
}

// Live runs a node with random events for some time. Its services always fit in it, and stay within their limits.
func Live(o Options, span time.Duration, tmpfs bool) Outcome {
	o.Offers = true
	d := &days{Node: NewNode(o), tmpfs: tmpfs, fastest: o.Size.Stated}
	if tmpfs {
		d.fastest = o.Size.StatedTmpfs
	}
	for _, uses := range []units.Bytes{0, 0, d.share(5, 15)} {
		heap := d.share(2, 5)
		d.services = append(d.services, d.Start(Spec{
			Service: true, Request: heap, Limit: d.Size.Allocatable() / 2, Heap: heap, Rate: d.Size.FlatOut() / 4, Uses: uses,
		}))
	}
	d.scheduler.more = d.job
	events := []func(){d.burst, d.burst, d.burst, d.leak, d.newService, d.scan, d.changeCPU, d.changeCPU, d.changeDisk}
	for d.now < span {
		d.Run(min(d.between(2*longestGrowth, 2*eventEvery), span-d.now))
		events[d.random.IntN(len(events))]()
	}
	return d.Outcome
}

// share returns a random part of the node's memory.
func (d *days) share(least, most units.Percent) units.Bytes {
	return d.Size.Allocatable().Share(least + (most-least)*units.Percent(d.random.Float64()))
}

func (d *days) oneIn(n int) bool { return d.random.IntN(n) == 0 }

// growth returns an amount and its rate. Half of the time that is the stated one, and else down to a sixteenth of it.
func (d *days) growth(most units.Percent) (units.Bytes, units.Throughput) {
	rate := d.fastest
	if d.oneIn(2) {
		rate = scaled(rate, math.Pow(2, -4*d.random.Float64()))
	}
	return min(d.share(most/4, most), moved(rate, longestGrowth)), rate
}

// job returns the pods of a Job that fits in some room. It asks for up to a third of the node, and holds no more than
// that.
func (d *days) job(room units.Bytes, slots int) []Spec {
	if room < d.Size.Allocatable().Share(smallestJob) {
		return nil
	}
	counts := []int{1, 4, d.Size.Pods / 6, d.Size.Pods / 3}
	halfOfSlots := (slots + 1) / 2
	count := min(counts[d.random.IntN(len(counts))], halfOfSlots)
	asked := min(d.share(10, 33), room) / units.Bytes(count)
	spec := Spec{
		BatchMemory: asked,
		BatchCPU:    max(d.Size.CPU()/64/units.Millicores(count), 1),
		Evictable:   !d.oneIn(4),
		Restarts:    d.oneIn(4),
		Grace:       d.between(0, 30*time.Second),
		Lasts:       d.between(time.Hour, 8*time.Hour),
		Heap:        asked.Times(0.9 + 0.1*d.random.Float64()),
		Rate:        min(mostThreads*faultRate, d.Size.FlatOut()/4/units.Throughput(count)),
		CPU:         d.Size.CPU() / units.Millicores(1+d.random.IntN(8)) / units.Millicores(count),
	}
	// An offer can be more than there is, as when a pod holds more than it asked for. Growth into a shortage keeps to
	// the stated rate.
	if asked*units.Bytes(count) > d.leftOnceGrown()-d.target() {
		spec.Rate = min(spec.Rate, d.fastest/units.Throughput(count))
	} else if spec.Restarts {
		spec.Rate = min(spec.Rate, d.Size.Stated/units.Throughput(count))
	}
	if d.tmpfs && d.oneIn(2) {
		// Nothing frees the tmpfs of a pod that restarts and may not be evicted.
		spec.Evictable = true
		spec.Tmpfs = spec.Heap.Times(0.9)
		spec.Heap -= spec.Tmpfs
	}
	if count <= 4 && d.oneIn(4) {
		spec.Streams = min(d.share(5, 30), moved(readRate, time.Second))
	}
	if d.oneIn(4) {
		spec.Writes = diskSpeed / units.Throughput(count)
	}
	return slices.Repeat([]Spec{spec}, count)
}

// leftOnceGrown returns what will be left once every pod has grown to what it wants now.
func (d *days) leftOnceGrown() units.Bytes {
	left := d.Size.Allocatable()
	for _, p := range d.pods {
		left -= p.Heap + p.Tmpfs + p.Uses
	}
	return left
}

// burst has a service grow far beyond its request, and give that back some minutes later.
func (d *days) burst() {
	service := d.services[d.random.IntN(len(d.services))]
	if service.Heap > service.Request {
		return
	}
	amount, rate := d.growth(15)
	d.Grow(service, service.Request+amount, rate)
	d.After(d.between(time.Minute, 20*time.Minute), func() { d.Grow(service, service.Request, rate) })
}

// leak has a BE pod hold more than it asked for, for up to an hour.
func (d *days) leak() {
	p := d.pods[d.random.IntN(len(d.pods))]
	if p.Service {
		return
	}
	amount, rate := d.growth(15)
	d.Grow(p, p.Heap+amount, min(rate, mostThreads*faultRate))
	d.After(d.between(time.Minute, time.Hour), func() { p.Heap -= amount })
}

// newService lands on the node whatever BE pods hold, since they request no ordinary memory.
func (d *days) newService() {
	if d.hasNewService {
		return
	}
	amount, rate := d.growth(10)
	lasts := d.between(10*time.Minute, 3*time.Hour)
	d.Start(Spec{Service: true, Request: amount, Limit: amount, Heap: amount, Rate: rate, Lasts: lasts})
	d.hasNewService = true
	d.After(lasts+time.Minute, func() { d.hasNewService = false })
}

// scan has a service read some files twice, and never again.
func (d *days) scan() {
	amount, _ := d.growth(20)
	rate := min(scanRate, d.fastest)
	d.ReadTwice(d.services[d.random.IntN(len(d.services))], min(amount, moved(rate, longestGrowth)), rate)
}

func (d *days) changeCPU() { d.LoadCPU(units.Percent(5 + d.random.IntN(60))) }

func (d *days) changeDisk() { d.LoadDisk(!d.disk.inUse) }
