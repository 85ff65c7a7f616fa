package disk

import (
	"path/filepath"
	"time"

	"gleaner.dev/gleaner/internal/kernelfile"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// writing is the side of a BE pod that follows its writes through the cache.
type writing struct {
	// unwritten is what it had in the cache at the last look, and before what it had at the one before that.
	unwritten, before units.Bytes
	// cpu is what it has used between them, and usage the kernel's count. Only cgroup v1 needs them.
	cpu   units.Millicores
	usage time.Duration
	cache policy.Cache
}

// nodeCache follows what the whole node has unwritten. Only cgroup v1 needs it, which counts what the kernel writes
// back for no cgroup.
type nodeCache struct {
	meminfo           kernelfile.File
	unwritten, before units.Bytes
	// elsewhere is the least that was outside the active BE pods, since all BE pods were last read.
	elsewhere units.Bytes
}

func newNodeCache(o Options) nodeCache {
	return nodeCache{meminfo: kernelfile.File{Path: filepath.Join(o.ProcMount, "meminfo")}}
}

// read takes a file that cannot be read for an empty cache.
func (c *nodeCache) read() {
	text, _ := c.meminfo.Read()
	dirty, _ := kernelfile.Amount(text, "Dirty:")
	writeback, _ := kernelfile.Amount(text, "Writeback:")
	c.before, c.unwritten = c.unwritten, dirty+writeback
}

// readCaches reads what the active BE pods have unwritten. On v1 it also finds out who is behind the kernel's writes.
func (d *part) readCaches(now time.Time, elapsed time.Duration) {
	var inActive units.Bytes
	for p := range d.active {
		if p.Source.Is(podtracker.BE) {
			d.readCache(p, now, elapsed)
			inActive += p.unwritten
		}
	}
	if d.Cgroups.Version != cgroups.V1 || len(d.be) == 0 || d.err != nil {
		return
	}
	d.cache.read()
	elsewhere := d.cache.unwritten - inActive
	if elsewhere > d.cache.elsewhere+policy.FlushEvery {
		elsewhere -= d.findWriters(now, elapsed)
		d.cache.elsewhere = elsewhere
	}
	d.cache.elsewhere = max(min(d.cache.elsewhere, elsewhere), 0)
	d.shareOutWriteback(now)
}

func (d *part) readCache(p *pod, now time.Time, elapsed time.Duration) {
	p.before = p.unwritten
	p.unwritten, _ = p.Group.Unwritten() // One that has gone has nothing.
	if d.Cgroups.Version != cgroups.V1 {
		return
	}
	if p.unwritten > units.MiB {
		p.moved = now
	}
	before := p.usage
	p.usage, _ = p.Group.Usage()
	p.cpu = 0
	if before != 0 {
		p.cpu = units.Rate(p.usage-before, elapsed)
	}
}

// findWriters makes the BE pods active that have written only to the cache, and returns how much that is.
func (d *part) findWriters(now time.Time, elapsed time.Duration) (found units.Bytes) {
	for p := range d.be {
		if d.active[p] || p.Group == nil || !p.Source.Is(podtracker.BE) {
			continue
		}
		d.readCache(p, now, elapsed)
		if p.moved.Equal(now) {
			d.active[p] = true
			found += p.unwritten
		} else {
			p.rest()
		}
	}
	return found
}

// shareOutWriteback charges each disk's writes that are no cgroup's to BE pods, by their part of all that is unwritten.
func (d *part) shareOutWriteback(now time.Time) {
	var ofPods units.Bytes
	for p := range d.active {
		ofPods += p.cacheWeight()
	}
	all := max(d.cache.before+d.cache.unwritten, ofPods)
	for number, disk := range d.devices.all {
		if !disk.whole || disk.ended.Written == 0 {
			continue
		}
		writeback := disk.ended.Since(d.charged(number))
		for p := range d.active {
			if p.cacheWeight() == 0 || writeback.Written == 0 {
				continue
			}
			part := float64(p.cacheWeight()) / float64(all)
			p.add(number, cgroups.DiskUse{
				Written: writeback.Written.Times(part), Writes: units.Requests(float64(writeback.Writes) * part),
			}, now)
		}
	}
}

// cacheWeight is what a BE pod had unwritten at the last two looks. A pod whose cache is trimmed can have filled and
// emptied it between them.
func (p *pod) cacheWeight() units.Bytes {
	if !p.Source.Is(podtracker.BE) {
		return 0
	}
	return max(p.before+p.unwritten, p.cache.Ask.Cache)
}

// charged returns what the cgroups' own counters have shown on a disk since the last look.
func (d *part) charged(number cgroups.Device) (sum cgroups.DiskUse) {
	for p := range d.active {
		sum = sum.Plus(p.pending[number])
	}
	for _, s := range d.daemons.all {
		sum = sum.Plus(s.pending[number])
	}
	return sum
}

// holdCaches decides what to ask of the other parts for each BE pod, from its share of the disks that it writes to.
func (d *part) holdCaches(now time.Time, elapsed time.Duration) {
	for p := range d.active {
		if !p.Source.Is(podtracker.BE) {
			continue
		}
		seen := policy.Writing{
			Elapsed: elapsed, Unwritten: p.unwritten,
			V1: d.Cgroups.Version == cgroups.V1, CPU: p.cpu,
		}
		var tightest *device
		p.busiest(&d.devices, func(disk *device, use units.DiskRates) {
			seen.Written = seen.Written.Plus(use.Write)
			// A test for stalls lifts the limits, and must not let a backlog grow meanwhile.
			share := policy.NewSplit(disk.queue.Bound, units.DiskRates{}, &disk.queue.sharers).OfBound.Write.Bytes
			// Nothing says which disk its unwritten pages are for.
			writes := use.Write.Bytes > 0 || p.counted[disk.number].Written > 0 || p.cache.Ask != stats.Ask{}
			if writes && share > 0 && !disk.queue.Unbounded && (tightest == nil || share < seen.Share) {
				tightest, seen.Share = disk, share
			}
		})
		p.cache.Observe(seen)
		if tightest != nil && policy.HasBacklog(seen.Share, p.unwritten) {
			tightest.backlog += p.use[tightest.number].Write.Bytes
		}
		if tightest != nil && p.cache.Stuck {
			tightest.stuck = now
		}
	}
}

// wantedAsks leaves a pod alone that is ending.
func (d *part) wantedAsks() (asks stats.Asks) {
	for p := range d.active {
		if p.cache.Ask != (stats.Ask{}) && d.mayHold(p) && !p.Source.Spec.Terminating {
			asks = asks.With(stats.Asks{p.Source.ID: p.cache.Ask})
		}
	}
	return asks
}
