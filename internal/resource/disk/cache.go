package disk

import (
	"time"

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

// readCaches reads what the active BE pods have unwritten. On v1 it also finds out who is behind the kernel's writes.
func (d *part) readCaches(now time.Time, elapsed time.Duration) {
	var inActive units.Bytes
	for p := range d.active {
		if p.Source.Is(podtracker.BE) {
			d.readCache(p, now, elapsed)
			inActive += p.unwritten
		}
	}
	if d.Cgroups.Version == cgroups.V1 && len(d.be) > 0 && d.err == nil {
		d.traceWriteback(inActive, now, elapsed)
	}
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
