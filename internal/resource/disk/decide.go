package disk

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// decide sets each disk's split, and what to ask of the other parts.
func (d *part) decide(now time.Time, elapsed time.Duration) {
	d.observeStalls(elapsed)
	seen := congestion.Observation{
		Elapsed: elapsed, Band: d.tick.Verdict.InForce(), Recovering: d.tick.Verdict.Recovering,
		Suppress: d.tick.Suppress,
	}
	testing := false
	for _, q := range d.devices.queues {
		q.sharers.Observe(q.loads)
		for _, disk := range q.devices {
			d.prepareIfUsed(disk, now)
			disk.followUsual()
			disk.left = d.leftOfMaximum(disk, now)
		}
		q.Unbounded = q.ban.Left > 0 || !slices.ContainsFunc(q.devices, d.applies)
		testing = testing || q.wasLifted
		q.wasLifted = q.lifted
		seen.Queues = append(seen.Queues, &q.Queue)
	}
	for _, s := range d.services {
		seen.Services = append(seen.Services, &s.Service)
	}
	if !testing { // What happens in a test says nothing of the bounds.
		d.policy.Decide(seen)
	}
	d.split()
	d.holdCaches(now, elapsed)
}

// split divides each disk among the BE pods.
func (d *part) split() {
	for _, q := range d.devices.queues {
		for _, disk := range q.devices {
			bound := q.inForce()
			if !d.mayBound(disk) {
				bound = 0
			}
			rate := policy.RateOf(bound)
			disk.limits = disk.left.Tighter(units.DiskRates{Read: rate, Write: rate})
			disk.split = policy.NewSplit(bound, disk.left, &q.sharers)
		}
	}
}

func (d *part) leftOfMaximum(disk *device, now time.Time) units.DiskRates {
	hasMaximum := disk.isNamed(d.settings.Device) || d.settings.Device == "" && disk.inUse(now)
	if !hasMaximum || !d.mayLimit() {
		return units.DiskRates{}
	}
	return d.settings.Maximum.Left(disk.hp)
}

func (d *part) prepareIfUsed(disk *device, now time.Time) {
	// v1 may not show a disk's use before.
	used := disk.inUse(now) || d.Cgroups.Version == cgroups.V1 && len(d.be) > 0
	if !used || disk.preparing || disk.prepared || !d.writable || !d.mayLimit() {
		return
	}
	disk.preparing = d.Holder.PrepareDisk(disk.number, func() {
		d.Post(func(time.Time) {
			disk.preparing, disk.prepared = false, true
			d.limitAll()
		})
	})
}

func (d *part) mayBound(disk *device) bool { return d.mayLimit() && !d.spares(disk) }

// applies reports whether a bound on the disk reaches the kernel, or is just about to.
func (d *part) applies(disk *device) bool {
	return d.Holder.Holding() && (disk.prepared || disk.preparing) && d.mayBound(disk)
}

// followUsual moves a quarter of the way to each latency that BE pods have had no part in.
func (d *device) followUsual() {
	if d.hp.Both().Ops == 0 || d.queue.Load > 2*congestion.Floor {
		return
	}
	if d.usual == 0 {
		d.usual = d.latency()
	}
	d.usual += (d.latency() - d.usual) / 4
}
