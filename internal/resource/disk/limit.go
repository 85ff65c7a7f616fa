package disk

import (
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

func (d *part) limitAll() {
	for p := range d.be {
		d.limit(p)
	}
}

// limit gives a pod what the disks' decisions allow it, and keeps the first failure.
func (d *part) limit(p *pod) {
	if p.limits = d.limitsFor(p); len(p.limits) == 0 && !p.isHeld() {
		p.err = nil
		return
	}
	if p.record == nil {
		p.record = d.ledger.New(p.source)
	}
	var err error
	if p.record.Name = p.source.Name(); p.record.Lost {
		err = p.adopt()
		p.record.Lost = err != nil
	}
	if err == nil {
		err = p.hold(p.limits)
	}
	if err != nil && p.err == nil {
		d.Log.Error("cannot change a pod's disk limits; trying again every second", "pod", p.source.Name(), "error", err)
	}
	p.err = err
	d.follow(p.source)
}

func (d *part) freeToWrite(p *pod) bool { return p.cached && !d.settings.CachedWrites }

func (d *part) limitsFor(p *pod) (all map[cgroups.Device]units.DiskRates) {
	if !d.Holder.Holding() || !p.is(podtracker.BE) || p.source.Dying {
		return nil
	}
	for number, use := range p.use {
		disk := d.devices.all[number]
		if disk == nil || !disk.prepared {
			continue
		}
		_, limited := p.limits[number]
		limits := disk.split.For(policy.Pod{
			Use: use.Both(), Unwritten: p.unwritten, Limited: limited, FreeToWrite: d.freeToWrite(p), Terminating: p.source.Spec.Terminating,
		})
		if limits != (units.DiskRates{}) {
			if all == nil {
				all = map[cgroups.Device]units.DiskRates{}
			}
			all[number] = limits
		}
	}
	return all
}
