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

// Most pods use no disk most of the time. A look reads those that are active or limited, and all the others once
// those leave maxUnexplained of kubepods' requests unexplained.
const maxUnexplained units.Requests = 8

// count reads a pod's counters.
func (d *part) count(p *pod, now time.Time) {
	p.count(now)
	if !d.active[p] {
		p.Group.Close()
	}
}

// explain takes in requests that a pod has made.
func (d *part) explain(p *pod, number cgroups.Device, more cgroups.DiskUse) {
	d.active[p] = true
	if disk := d.devices.all[number]; disk != nil {
		disk.unexplained -= more.Reads + more.Writes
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
			clear(p.pending)
		}
	}
	d.counted = counted
	if d.devices.inUse(now) {
		d.daemons.count(d.Cgroups, now)
	}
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

// observe turns the counts since the last look into what each disk, BE pod and service has done.
func (d *part) observe(now time.Time, elapsed time.Duration) {
	d.devices.beginObservation(elapsed)
	d.readCaches(now, elapsed)
	clear(d.services)
	d.services = d.services[:0]
	for p := range d.active {
		if now.Sub(p.moved) > activeFor && len(p.limits) == 0 {
			delete(d.active, p)
			p.rest()
			continue
		}
		p.measure(elapsed)
		switch {
		case p.Source.Is(podtracker.BE):
			d.observeBE(p, now, elapsed)
		case p.Source.Is(podtracker.HP):
			d.observeHP(p, elapsed)
		}
	}
	for _, q := range d.devices.queues {
		q.Load *= q.partServed(elapsed)
	}
	d.observeDaemons(now, elapsed)
}

func (d *part) observeBE(p *pod, now time.Time, elapsed time.Duration) {
	for number, use := range p.use {
		if disk := d.devices.all[number]; disk != nil {
			disk.used = now
			disk.be = disk.be.Plus(use)
		}
	}
	p.busiest(&d.devices, func(disk *device, use units.DiskRates) {
		q := disk.queue
		q.loads = append(q.loads, policy.LoadOf(use))
		q.Load += policy.LoadOf(use)
		q.Pressing = q.Pressing || disk.split.HoldsBack(p.describe(disk.number))
		q.Draining = q.Draining || p.cache.Draining
		q.unwritten += p.unwritten
	})
	p.observeContainers(now, elapsed)
}

func (d *part) observeHP(p *pod, elapsed time.Duration) {
	for number, use := range p.use {
		if disk := d.devices.all[number]; disk != nil {
			disk.hp = disk.hp.Plus(use)
		}
	}
	if len(d.be) == 0 {
		p.service.hasWaited = false
		return
	}
	d.observeService(&p.service, elapsed)
	for number := range p.use {
		if disk := d.devices.all[number]; disk != nil && p.service.hasBeenObserved {
			disk.hpWait += p.service.Share
		}
	}
}

func (d *part) observeDaemons(now time.Time, elapsed time.Duration) {
	if !d.devices.inUse(now) {
		d.daemons.pause()
		return
	}
	for _, s := range d.daemons.all {
		if now.Sub(s.moved) > activeFor {
			s.discard()
			s.stall.Rest()
			continue
		}
		s.measure(elapsed)
		d.observeService(s, elapsed)
	}
}

func (d *part) observeService(s *service, elapsed time.Duration) {
	s.seen, s.hasBeenObserved = s.observe(&d.devices, elapsed)
	if s.hasBeenObserved {
		d.services = append(d.services, s)
	}
}
