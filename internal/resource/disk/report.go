package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// nearLimit is the share of a limit from which a pod is said to be held back by it.
const nearLimit = 0.5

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
		// A request to a stacked device is counted again below it.
		if disk.isNamed(d.settings.Device) || d.settings.Device == "" && !disk.stacked {
			hp = hp.Plus(disk.seen.HP)
			be = be.Plus(disk.be)
			limits = limits.Plus(disk.limits)
		}
		if d.looked.Sub(disk.used) < inUseFor || disk.state.Bounded() {
			r.Devices = append(r.Devices, disk.describe(d.spares(disk)))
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

func (d *device) describe(spared bool) diskstats.Device {
	return diskstats.Device{
		Name: d.name, Number: string(d.number), Action: d.state.Action, Cause: d.state.Cause, Banned: d.state.Banned(),
		HPRead: d.seen.HP.Read.Bytes, HPWrite: d.seen.HP.Write.Bytes, HPOps: d.seen.HP.Both().Ops,
		BERead: d.be.Read.Bytes, BEWrite: d.be.Write.Bytes, BEOps: d.be.Both().Ops,
		Latency: d.seen.Latency, Usual: d.state.Usual, Wait: d.seen.Wait(),
		Cached: d.cached, Spared: spared, BoundBytes: d.state.Bound.Bytes, BoundOps: d.state.Bound.Ops,
	}
}

// heldBack lists the disks on which a pod is near a limit. Just after a cut, its use is still from before.
func (d *part) heldBack(p *pod) (pods []diskstats.Pod) {
	for number, limits := range p.limits {
		use, disk := p.use[number], d.devices.all[number]
		near := use.Read.Reaches(limits.Read.Times(nearLimit)) || use.Write.Reaches(limits.Write.Times(nearLimit))
		if disk != nil && p.Source.Is(podtracker.BE) && near {
			pods = append(pods, diskstats.Pod{
				Namespace: p.Source.Spec.Namespace, Name: p.Source.Spec.Name, Device: disk.name,
				Use:   use.Read.Within(limits.Read).Plus(use.Write.Within(limits.Write)),
				Cause: cmp.Or(disk.state.Cause, diskstats.Maximum),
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
