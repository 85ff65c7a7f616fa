package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func (d *part) report() *diskstats.Figures {
	r := &diskstats.Figures{
		Cycle:     d.tick.Cycle,
		MaxReads:  d.settings.Maximum.Read,
		MaxWrites: d.settings.Maximum.Write,
		Undone:    d.undone,
		Problem:   d.problem(),
	}
	r.Protected = r.Problem == ""
	r.UnsafeKernel = !d.mayLimit()
	r.Unsupported = errors.Is(d.err, fs.ErrNotExist)
	r.V1 = d.Cgroups.Version == cgroups.V1
	if d.err != nil {
		return r
	}
	var hp, be, limits units.DiskRates
	for _, disk := range d.devices.all {
		if !disk.whole {
			continue
		}
		// A request to a stacked device is counted again below it.
		if disk.isNamed(d.settings.Device) || d.settings.Device == "" && len(disk.below) == 0 {
			hp = hp.Plus(disk.hp)
			be = be.Plus(disk.be)
			limits = limits.Plus(disk.limits)
		}
		if disk.inUse(d.looked) || disk.queue.Bounded() {
			r.Devices = append(r.Devices, d.describe(disk))
		}
	}
	r.Use = diskstats.NewUse(hp, be, limits)
	for p := range d.be {
		if p.isHeld() {
			r.Limited++
			r.HeldBack = append(r.HeldBack, d.heldBack(p)...)
		}
	}
	slices.SortFunc(r.Devices, func(a, b diskstats.Device) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(r.HeldBack, func(a, b diskstats.Pod) int {
		return cmp.Or(
			cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Device, b.Device),
		)
	})
	return r
}

func (d *part) describe(disk *device) diskstats.Device {
	q := disk.queue
	bound := policy.RateOf(q.inForce())
	described := diskstats.Device{
		Name: disk.name, Number: string(disk.number),
		HPRead: disk.hp.Read.Bytes, HPWrite: disk.hp.Write.Bytes, HPOps: disk.hp.Both().Ops,
		BERead: disk.be.Read.Bytes, BEWrite: disk.be.Write.Bytes, BEOps: disk.be.Both().Ops,
		Latency: disk.latency(), Usual: disk.usual, Wait: disk.hpWait,
		Action: cmp.Or(q.Action, congestion.None), Cause: d.cause(q),
		BoundBytes: bound.Bytes, BoundOps: bound.Ops, Banned: q.ban.Left,
		Cached: disk.backlog, Stuck: d.looked.Sub(disk.stuck) < inUseFor, Spared: d.spares(disk),
	}
	if q.ban.Left > 0 {
		described.Action, described.Cause = diskstats.Undone, ""
	}
	return described
}

func (d *part) cause(q *queue) diskstats.Cause {
	switch {
	case q.Cause == congestion.Waited && d.daemons.has(q.Witness()):
		return diskstats.DaemonsWaited
	case q.Cause == congestion.Waited:
		return diskstats.Waited
	case q.Cause == congestion.SLO:
		return diskstats.SLO
	case q.Cause == congestion.Suppressed:
		return diskstats.Suppressed
	}
	return ""
}

// heldBack lists the disks on which a pod is near a limit. Just after a cut, its use is still from before.
func (d *part) heldBack(p *pod) (pods []diskstats.Pod) {
	for number, limits := range p.limits {
		use, disk := p.use[number], d.devices.all[number]
		if disk == nil || !p.Source.Is(podtracker.BE) {
			continue
		}
		heldByCache := p.cache.Ask != stats.Ask{} && policy.Presses(use, disk.split.OfBound)
		if heldByCache || policy.Presses(use, limits) {
			pods = append(pods, diskstats.Pod{
				Namespace: p.Source.Spec.Namespace, Name: p.Source.Spec.Name, Device: disk.name,
				Use:   use.Read.Within(limits.Read).Plus(use.Write.Within(limits.Write)),
				Cause: cmp.Or(d.cause(disk.queue), diskstats.Maximum), Cached: heldByCache,
			})
		}
	}
	return pods
}

func (d *part) problem() string {
	switch {
	case errors.Is(d.err, fs.ErrNotExist):
		return "they cannot be measured, which takes the cgroup controller io or blkio: " + d.err.Error()
	case d.err != nil:
		return "they cannot be measured: " + d.err.Error()
	case !d.writable:
		return "BE pods cannot be bounded: " + stats.ReadOnly
	case !d.mayLimit():
		return diskstats.KernelUnsafe
	}
	for p := range d.be {
		if p.Err != nil {
			return p.Source.Name() + " cannot be bounded: " + p.Err.Error()
		}
	}
	if d.settings.Device == "" {
		return ""
	}
	for _, disk := range d.devices.all {
		if disk.whole && disk.isNamed(d.settings.Device) {
			return ""
		}
	}
	return fmt.Sprintf("disk.device is %q, and no whole disk in use has that name or number: "+
		"a partition cannot be limited", d.settings.Device)
}
