package sim

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/units"
)

// The disk is one queue. It answers in usualLatency until BE pods write at its knee, and from there slows in
// proportion.
const (
	diskSpeed, diskKnee = 2000 * units.MiBPerSecond, 200 * units.MiBPerSecond
	usualLatency        = 100 * time.Microsecond
	// serviceReads is what services ask of it while they use it.
	serviceReads = 900
	// mostSlowdown is how many times as long as usual their requests may take, once the bound has followed a change.
	mostSlowdown = 3
	// longestStep is how long they may take longer, when the policy tries a higher bound.
	longestStep = 2 * time.Second
)

// diskPart drives the disk policy beside the others. Package disks tries it on many more disks and loads.
type diskPart struct {
	policy  congestion.Policy
	queue   congestion.Queue
	service congestion.Service
	sharers policy.Sharers
	writers []*Pod
	loads   []congestion.Load
	// slowFor is how long services' requests have been too slow.
	slowFor time.Duration

	// inUse is set while services read. steadySince is when that, or what BE pods want, last changed.
	inUse       bool
	wanted      units.Throughput
	steadySince time.Duration
}

// LoadDisk has the services start or stop reading.
func (n *Node) LoadDisk(on bool) {
	n.disk.inUse = on
	n.disk.steadySince = n.now
	n.markChange()
}

// shareDisk lets each BE pod write within its limit, in requests of 1 MiB, and returns what they write between them.
func (n *Node) shareDisk() (written units.Throughput) {
	d := &n.disk
	d.writers = d.writers[:0]
	d.loads = d.loads[:0]
	var wanted, allowed units.Throughput
	for _, p := range n.pods {
		if p.Writes > 0 && p.runs(n.now) {
			d.writers = append(d.writers, p)
			demand := units.DiskRate{Bytes: p.Writes, Ops: units.IOPS(p.Writes / units.MiBPerSecond)}
			p.diskUse = demand.Within(p.diskLimit)
			d.steadySince = max(d.steadySince, p.startAt)
			wanted += p.Writes
			allowed += p.diskUse.Bytes
		}
	}
	for _, p := range d.writers {
		p.diskUse = p.diskUse.Times(min(float64(diskSpeed)/float64(allowed), 1))
		d.loads = append(d.loads, policy.LoadOf(units.DiskRates{Write: p.diskUse}))
	}
	if wanted != d.wanted {
		d.wanted = wanted
		d.steadySince = n.now
		n.markChange()
	}
	return min(allowed, diskSpeed)
}

func (n *Node) tickDisk() {
	d := &n.disk
	written := n.shareDisk()
	latency := max(usualLatency, time.Duration(float64(usualLatency)*float64(written)/float64(diskKnee)))
	if n.now-d.steadySince >= followsWithin {
		n.judgeDisk(written, latency)
	}
	split := d.decide(latency)
	if !n.has(DiskBounds) {
		return
	}
	for _, p := range d.writers {
		use := units.DiskRates{Write: p.diskUse}
		limit := split.For(policy.Pod{Use: use, Limited: p.diskLimit != units.DiskRate{}}).Write
		if !n.has(DiskRaises) {
			limit = limit.Tighter(p.diskLimit)
		}
		p.diskLimit = limit
	}
}

func (d *diskPart) decide(latency time.Duration) policy.Split {
	before := policy.NewSplit(d.queue.Bound, units.DiskRates{}, &d.sharers)
	d.queue.Use = congestion.Use{}
	for i, p := range d.writers {
		d.queue.Load += d.loads[i]
		d.queue.Pressing = d.queue.Pressing || before.HoldsBack(policy.Pod{Use: units.DiskRates{Write: p.diskUse}})
	}
	seen := congestion.Observation{Elapsed: tick, Queues: []*congestion.Queue{&d.queue}}
	if d.inUse {
		d.service.Queues = seen.Queues
		d.service.Wait = congestion.Wait{Requests: serviceReads, Share: units.Percent(100 * serviceReads * latency.Seconds())}
		seen.Services = []*congestion.Service{&d.service}
	}
	d.sharers.Observe(d.loads)
	d.policy.Decide(seen)
	return policy.NewSplit(d.queue.Bound, units.DiskRates{}, &d.sharers)
}

func (n *Node) judgeDisk(written units.Throughput, latency time.Duration) {
	d := &n.disk
	d.slowFor += tick
	if !d.inUse || latency <= mostSlowdown*usualLatency {
		d.slowFor = 0
	}
	if d.slowFor > longestStep {
		n.breach(DiskTooSlow, fmt.Sprintf("services' requests take %v, while BE pods write %v", latency, written))
	}
	if could := min(d.wanted, diskSpeed); !d.inUse && written < could {
		n.breach(DiskNotFreed, fmt.Sprintf("no service uses the disk, and BE pods write %v of %v", written, could))
	}
}
