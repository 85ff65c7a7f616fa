package disk

import (
	"maps"
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// Most pods use no disk most of the time. A look reads those that have within activeFor or are
// limited, and all the others once those leave maxUnexplained of kubepods' requests unexplained.
const (
	activeFor                     = 5 * time.Second
	maxUnexplained units.Requests = 8
)

// meter is the side of a pod that measures.
type meter struct {
	// counted is the last reading, pending what has been counted since the last look, and use the rates up to that look.
	counted, pending map[cgroups.Device]cgroups.DiskUse
	use              map[cgroups.Device]units.DiskRates
	moved            time.Time
	// waited is the kernel's count at the last look, if hasWaited is set. pressure is 0 without hasPressure.
	waited                 time.Duration
	pressure               units.Percent
	hasWaited, hasPressure bool
	// cached is set once unwritten has been much.
	unwritten units.Bytes
	cached    bool
}

// count reads a pod's counters. One whose cgroup cannot be read is about to be forgotten.
func (d *part) count(p *pod, now time.Time) {
	counted, err := p.Group.DiskUse()
	if err != nil {
		return
	}
	for number, use := range counted {
		more, disk := use.Since(p.counted[number]), d.devices.all[number]
		if disk == nil || more == (cgroups.DiskUse{}) {
			continue
		}
		if p.pending == nil {
			p.pending = map[cgroups.Device]cgroups.DiskUse{}
		}
		p.pending[number] = p.pending[number].Plus(more)
		p.moved = now
		d.active[p] = true
		disk.unexplained -= more.Reads + more.Writes
		disk.hpWrote = disk.hpWrote || more.Writes > 0 && p.Source.Is(podtracker.HP)
	}
	p.counted = counted
	if !d.active[p] {
		p.Group.Close()
	}
}

// countAll brings the disks' and the pods' counts up to date.
func (d *part) countAll(now time.Time) error {
	moved, err := d.devices.read()
	if err != nil || !moved && d.counted != nil {
		return err
	}
	counted, err := d.kubepods.DiskRequests()
	if err != nil {
		return err
	}
	for number, disk := range d.devices.all {
		all, before := counted[number], d.counted[number]
		disk.unexplained += all.Reads + all.Writes - before.Reads - before.Writes
	}
	readActive := func(p *pod) bool {
		if d.active[p] {
			d.count(p, now)
		}
		return d.active[p]
	}
	readAll := resource.ReadMoved(maps.Values(d.pods.All), readActive, d.explained, func(p *pod) { d.count(p, now) })
	if readAll {
		for _, disk := range d.devices.all {
			disk.unexplained = 0
		}
	}
	if d.counted == nil { // This is the first reading, and what it shows is long past.
		for _, p := range d.pods.All {
			p.pending, p.moved = nil, time.Time{}
		}
	}
	d.counted = counted
	return nil
}

// explained reports whether the pods that were read account for the requests of all pods.
func (d *part) explained() bool {
	for _, disk := range d.devices.all {
		if max(disk.unexplained, -disk.unexplained) >= maxUnexplained {
			return false
		}
	}
	return d.counted != nil
}

// observe turns the counts since the last look into each disk's observation.
func (d *part) observe(now time.Time, elapsed time.Duration) {
	for _, disk := range d.devices.all {
		disk.be, disk.cached = units.DiskRates{}, 0
		disk.seen = policy.Observation{
			Elapsed: elapsed, Latency: disk.latency(), Moved: (disk.ended.Read + disk.ended.Written).Over(elapsed),
			Pods: disk.seen.Pods[:0], Band: d.tick.Verdict.InForce(), Recovering: d.tick.Verdict.Recovering,
		}
	}
	unknown := map[*device]bool{}
	for p := range d.active {
		if now.Sub(p.moved) > activeFor && len(p.limits) == 0 {
			delete(d.active, p)
			p.meter = meter{counted: p.counted}
			p.Group.Close()
			continue
		}
		p.measure(elapsed, len(d.be) > 0)
		for number, use := range p.use {
			switch disk := d.devices.all[number]; {
			case disk == nil:
			case p.Source.Is(podtracker.BE):
				disk.used = now
				disk.be = disk.be.Plus(use)
				disk.seen.Pods = append(disk.seen.Pods, use.Both())
				disk.seen.Unwritten += p.unwritten
				if d.freeToWrite(p) {
					disk.cached += use.Write.Bytes
				}
			case p.Source.Is(podtracker.HP):
				unknown[disk] = unknown[disk] || !p.hasPressure
				disk.seen.HP = disk.seen.HP.Plus(use)
				disk.seen.Pressure = max(disk.seen.Pressure, p.pressure)
				disk.seen.HasPressure = !unknown[disk]
			}
		}
	}
}

// measure keeps a disk in use, at a rate of 0, for as long as the pod is active.
func (p *pod) measure(elapsed time.Duration, besideBE bool) {
	if p.use == nil {
		p.use = map[cgroups.Device]units.DiskRates{}
	}
	for number := range p.use {
		p.use[number] = units.DiskRates{}
	}
	for number, more := range p.pending {
		p.use[number] = more.Over(elapsed)
	}
	clear(p.pending)
	p.unwritten = 0
	p.pressure, p.hasPressure = 0, false
	if p.Source.Is(podtracker.BE) {
		p.unwritten, _ = p.Group.Unwritten() // One that has gone has nothing.
		p.cached = p.cached || p.unwritten > policy.CachedAbove
	}
	if !besideBE || !p.Source.Is(podtracker.HP) {
		p.hasWaited = false
		return
	}
	waited, err := p.Group.DiskWaited()
	p.hasPressure = p.hasWaited && err == nil
	if p.hasPressure {
		p.pressure = 100 * units.Percent(waited-p.waited) / units.Percent(elapsed)
	}
	p.waited, p.hasWaited = waited, err == nil
}
