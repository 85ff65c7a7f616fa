package sim

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/units"
)

// The disk is one queue. It answers in usualLatency until BE pods write at its knee, and from there slows in
// proportion.
const (
	diskSpeed, diskKnee = 2000 * units.MiBPerSecond, 200 * units.MiBPerSecond
	usualLatency        = 100 * time.Microsecond
	// serviceReads is what services ask of it while they use it.
	serviceReads units.IOPS = 900
	// mostSlowdown is how many times as long as usual their requests may take, once the bound has followed a change.
	mostSlowdown = 3
)

// diskPart drives the disk policy.
type diskPart struct {
	state   policy.State
	writers []*Pod
	uses    []units.DiskRate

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
	d.uses = d.uses[:0]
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
		d.uses = append(d.uses, p.diskUse)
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
	seen := policy.Observation{Elapsed: tick, Latency: latency, Moved: written, Pods: d.uses}
	if d.inUse {
		seen.HP.Read.Ops = serviceReads
	}
	d.state = policy.Decide(seen, d.state)
	if !n.has(DiskBounds) {
		return
	}
	split := d.state.Split(units.DiskRates{}, d.uses)
	for _, p := range d.writers {
		limit := split.For(policy.Pod{Use: p.diskUse, Limited: p.diskLimit != units.DiskRate{}}).Write
		if !n.has(DiskRaises) {
			limit = limit.Tighter(p.diskLimit)
		}
		p.diskLimit = limit
	}
}

func (n *Node) judgeDisk(written units.Throughput, latency time.Duration) {
	d := &n.disk
	if d.inUse && latency > mostSlowdown*usualLatency {
		n.breach(DiskTooSlow, fmt.Sprintf("services' requests take %v, while BE pods write %v", latency, written))
	}
	if could := min(d.wanted, diskSpeed); !d.inUse && written < could {
		n.breach(DiskNotFreed, fmt.Sprintf("no service uses the disk, and BE pods write %v of %v", written, could))
	}
}
