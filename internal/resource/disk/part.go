package disk

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// lookEvery holds at any interval. The kernel lets limited requests through ten times a second, so a shorter look would be noise.
	lookEvery = time.Second
	// inUseFor is how long a disk counts as one that BE pods use.
	inUseFor = time.Minute
)

// part implements [resource.Part].
type part struct {
	resource.Node
	options  Options
	settings Settings
	ledger   hold.Ledger[podRecord]
	writable bool
	tick     resource.Tick

	// pods holds all that have a cgroup while the part is on, and else those in the ledger. be holds those
	// that are BE or in the ledger, and active those that each look reads.
	pods       map[*inventory.Pod]*pod
	be, active map[*pod]bool
	devices    devices
	kubepods   *cgroups.Group
	// safeKernel is set if the kernel is known to survive a disk's first limit.
	safeKernel bool
	// own is nil, unless only these disks are safe to bound.
	own map[cgroups.Device]bool
	// counted is the last reading of kubepods, or nil before the first.
	counted map[cgroups.Device]cgroups.DiskUse
	looked  time.Time
	// glancing is set while timer runs.
	timer    *time.Timer
	glancing bool
	undone   int64
	// err is why the last look failed.
	err error
}

// Open is a [resource.Opener].
func (o Options) Open(node resource.Node) (resource.Part, error) {
	d := &part{
		Node: node, options: o, ledger: hold.Ledger[podRecord]{Holder: node.Holder, Folder: "disk"}, writable: node.Cgroups.Writable(),
		pods: map[*inventory.Pod]*pod{}, be: map[*pod]bool{}, active: map[*pod]bool{},
		devices: devices{options: o}, kubepods: node.Cgroups.QoS(corev1.PodQOSGuaranteed),
	}
	records, err := d.ledger.Load(node.Pods.All())
	if err != nil {
		return nil, err
	}
	for source, record := range records {
		if record.Exists() {
			p := d.add(source)
			p.record, d.be[p] = record, true
		}
	}
	release := o.kernelRelease()
	d.safeKernel = survivesFirstLimit(release)
	if hangsOnRemoval(release, node.Cgroups) {
		d.own = o.ownDisks()
	}
	d.timer = node.NewTimer(d.glance)
	return d, nil
}

func (d *part) Close() {
	d.timer.Stop()
	d.devices.close()
	d.kubepods.Close()
	for p := range d.active {
		p.group.Close()
	}
}

func (d *part) Start(_ context.Context, tick resource.Tick) {
	if !d.Holder.KeepsCopies() {
		d.Audit(tick.Now)
	}
	d.advance(tick)
}

func (d *part) Sync(changed []*inventory.Pod, _ time.Time) {
	for _, source := range changed {
		if p := d.follow(source); d.be[p] {
			d.limit(p)
		}
	}
}

func (d *part) Tick(tick resource.Tick, record *stats.Record) {
	if d.advance(tick); d.settings.Protect {
		record.Disk = d.report()
	}
}

// advance puts the settings in force, and looks if it is time.
func (d *part) advance(tick resource.Tick) {
	d.tick = tick
	d.set(d.options.Settings(), tick.Now)
	d.Urgent(tick.Now)
}

func (d *part) set(settings Settings, now time.Time) {
	switched := settings.Protect != d.settings.Protect
	if d.settings = settings; switched {
		d.Close()
		d.counted, d.glancing, d.err = nil, false, nil
		d.Sync(d.Pods.All(), now)
	}
}

// Urgent does its work itself, and so needs no tick.
func (d *part) Urgent(now time.Time) bool {
	if now.Sub(d.looked) >= lookEvery-d.tick.Step/2 {
		d.look(now)
	}
	return false
}

// Stop gives every limit back, even to a successor: nobody would be there to undo one that blocks a journal.
func (d *part) Stop(now time.Time) {
	d.set(Settings{}, now)
	d.limitAll()
}

func (d *part) Audit(time.Time) {
	for _, source := range d.Pods.All() {
		if source.Group == nil {
			continue
		}
		p := d.pods[source]
		if p == nil {
			p = d.add(source)
		}
		if !p.isHeld() {
			p.record = d.ledger.New(source)
			p.record.Lost = p.adopt() != nil
		}
		d.follow(source)
	}
}

func (d *part) Release(now time.Time) (left []error, mayFinish bool) {
	d.Stop(now)
	for p := range d.be {
		left = append(left, fmt.Errorf("%s: %w", p.source.Name(), p.err))
	}
	return left, false
}

func (d *part) add(source *inventory.Pod) *pod {
	d.pods[source] = &pod{source: source, of: source.Group, group: source.Group.Twin()}
	return d.pods[source]
}

// follow brings a pod in line with the inventory. It returns nil for one that is of no concern.
func (d *part) follow(source *inventory.Pod) *pod {
	p, wanted := d.pods[source], d.settings.Protect && source.Group != nil
	if p != nil && (p.of != source.Group || !wanted && !p.isHeld()) {
		d.forget(p)
		p = nil
	}
	if p == nil && wanted {
		p = d.add(source)
	}
	if delete(d.be, p); p != nil && (p.is(podtracker.BE) || p.isHeld()) {
		d.be[p] = true
	}
	return p
}

func (d *part) forget(p *pod) {
	p.group.Close()
	delete(d.pods, p.source)
	delete(d.be, p)
	delete(d.active, p)
	if p.isHeld() {
		if err := p.record.Drop(); err != nil {
			d.Log.Warn("cannot remove a pod from the ledger", "pod", p.source.Name(), "error", err)
		}
	}
}

// look observes, decides and applies. What cannot be measured is not limited.
func (d *part) look(now time.Time) {
	elapsed := min(now.Sub(d.looked), time.Hour)
	if d.looked = now; d.settings.Protect {
		err := d.countAll(now)
		if err != nil {
			if d.Close(); d.err == nil {
				d.Log.Error("cannot measure the disks, and so not protect them", "error", err)
			}
			d.counted, d.glancing = nil, false
		}
		d.err = err
		d.observe(now, elapsed)
		for _, disk := range d.devices.all {
			d.decide(disk, now)
		}
	}
	d.limitAll()
	d.watch()
}

func (d *part) decide(disk *device, now time.Time) {
	if !disk.whole {
		return
	}
	inUse := now.Sub(disk.used) < inUseFor
	if inUse || d.Cgroups.Version == cgroups.V1 && len(d.be) > 0 { // v1 may not show a disk's use before.
		d.prepare(disk)
	}
	disk.seen.Suppress, disk.left = d.tick.Suppress && inUse, units.DiskRates{}
	hasMaximum := disk.isNamed(d.settings.Device) || d.settings.Device == "" && inUse
	if hasMaximum && d.mayLimit() {
		disk.left = d.settings.Maximum.Left(disk.seen.HP)
	}
	d.enter(disk, policy.Decide(disk.seen, disk.state))
}

func (d *part) prepare(disk *device) {
	if disk.preparing || disk.prepared || !d.writable || !d.mayLimit() {
		return
	}
	disk.preparing = d.Holder.PrepareDisk(disk.number, func() {
		d.Post(func(time.Time) {
			disk.preparing, disk.prepared = false, true
			d.limitAll()
			d.watch()
		})
	})
}

func (d *part) enter(disk *device, state policy.State) {
	if state.Banned() > disk.state.Banned() {
		d.undone++
		d.Log.Warn("a bound on BE pods made HP pods wait longer, and is undone", "disk", disk.name, "for", state.Banned())
	}
	disk.state = state
	if !d.mayBound(disk) {
		state = policy.State{}
	}
	disk.limits = disk.left.Tighter(units.DiskRates{Read: state.Bound, Write: state.Bound})
	disk.split = state.Split(disk.left, disk.seen.Pods)
}

func (d *part) mayBound(disk *device) bool { return d.mayLimit() && !d.spares(disk) }

// watches is false of a bound that is not applied, and so can do no harm.
func (d *part) watches(disk *device) bool {
	return disk.state.Watching() && (d.Holder.Holding() && disk.prepared && d.mayBound(disk) || !disk.state.Bounded())
}

// watch sets the time of the next glance, if any disk needs one.
func (d *part) watch() {
	for _, disk := range d.devices.all {
		if !d.glancing && d.watches(disk) {
			d.glancing = true
			d.timer.Reset(policy.GlanceEvery)
		}
	}
}

// glance looks for HP pods that a bound has stalled.
func (d *part) glance(now time.Time) {
	for p := range d.active {
		if p.is(podtracker.HP) {
			d.count(p, now)
		}
	}
	changed := false
	for _, disk := range d.devices.all {
		if bounded := disk.state.Bounded(); d.watches(disk) {
			d.enter(disk, policy.Glance(disk.hpWrote, disk.hasNoWrite(), disk.state))
			changed = changed || bounded != disk.state.Bounded()
		}
		disk.hpWrote = false
	}
	if d.glancing = false; changed {
		d.limitAll()
	}
	d.watch()
}
