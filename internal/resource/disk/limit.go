package disk

import (
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

func (d *part) limitAll() {
	d.Pods.Journal.Sync()
	for p := range d.be {
		d.limit(p)
	}
}

// limit gives a pod what the disks' decisions allow it.
func (d *part) limit(p *pod) {
	p.limits = d.limitsFor(p)
	if len(p.limits) == 0 && !p.isHeld() {
		p.Note(nil)
		return
	}
	var err error
	if p.Record.Lost {
		err = p.adopt()
		p.Record.Lost = err != nil
	}
	if err == nil {
		err = p.hold(p.limits, d.Pods)
	}
	p.Note(err)
	if !p.isHeld() {
		d.follow(p.Source)
	}
}

func (d *part) mayHold(p *pod) bool {
	return d.Holder.Holding() && p.Source.Is(podtracker.BE) && !p.Source.Dying
}

func (d *part) limitsFor(p *pod) (all map[cgroups.Device]units.DiskRates) {
	if !d.mayHold(p) {
		return nil
	}
	for number := range p.use {
		disk := d.devices.all[number]
		if disk == nil || !disk.prepared {
			continue
		}
		limits := disk.split.For(p.describe(number))
		if limits != (units.DiskRates{}) {
			if all == nil {
				all = map[cgroups.Device]units.DiskRates{}
			}
			all[number] = limits
		}
	}
	return all
}

func (p *pod) describe(number cgroups.Device) policy.Pod {
	_, limited := p.limits[number]
	return policy.Pod{
		Use: p.use[number], Unwritten: p.unwritten, WriteSize: p.cache.WriteSize,
		Limited: limited, Terminating: p.Source.Spec.Terminating,
	}
}
