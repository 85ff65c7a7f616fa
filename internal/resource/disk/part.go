package disk

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// lookEvery holds at any interval. The kernel lets limited requests through ten times a second, so a shorter
	// look would be noise.
	lookEvery = time.Second
	// inUseFor is how long a disk counts as one that BE pods use.
	inUseFor = time.Minute
)

// part implements [resource.Part].
type part struct {
	resource.Node
	options  Options
	settings Settings
	writable bool
	tick     resource.Tick

	// pods holds all that have a cgroup while the part is on, and else those in the ledger. be holds those
	// that are BE or in the ledger, and active those that each look reads.
	pods       resource.Follower[podRecord, *pod]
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
	// timerRuns is set while timer runs.
	timer     *time.Timer
	timerRuns bool
	undone    int64
	// err is why the last look failed.
	err error
}

// Open reads the part's share of the ledger.
func (o Options) Open(node resource.Node) (resource.Part, error) {
	d := &part{
		Node:     node,
		options:  o,
		writable: node.Cgroups.Writable(),
		be:       map[*pod]bool{},
		active:   map[*pod]bool{},
		devices:  newDevices(o),
		kubepods: node.Cgroups.QoS(corev1.PodQOSGuaranteed),
	}
	d.pods = resource.Follower[podRecord, *pod]{
		Folder:  "disk",
		Failure: "cannot change a pod's disk limits; trying again every second",
		Wants:   func(source *inventory.Pod) bool { return d.settings.Protect && source.Group != nil },
		New:     func(followed *resource.Pod[podRecord]) *pod { return &pod{Pod: followed} },
		End:     d.forget,
	}
	if err := d.pods.Open(node); err != nil {
		return nil, err
	}
	for _, p := range d.pods.All {
		d.be[p] = true
	}
	release := o.kernelRelease()
	d.safeKernel = survivesFirstLimit(release)
	if hangsOnRemoval(release, node.Cgroups) {
		d.own = o.ownDisks()
	}
	d.timer = node.NewTimer(d.checkStalls)
	return d, nil
}

// Close also serves to start afresh: the next look takes the first readings again.
func (d *part) Close() {
	d.timer.Stop()
	d.timerRuns = false
	d.counted = nil
	d.devices.close()
	d.kubepods.Close()
	d.pods.Close()
	for p := range d.be {
		p.closeLimited()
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
		p := d.follow(source)
		if d.be[p] {
			d.limit(p)
		}
	}
}

func (d *part) Tick(tick resource.Tick) stats.Report {
	d.advance(tick)
	if !d.settings.Protect {
		return diskstats.Off
	}
	return d.report().Report(!d.Holder.Holding())
}

// advance puts the settings in force, and looks if it is time.
func (d *part) advance(tick resource.Tick) {
	d.tick = tick
	d.set(d.options.Settings(), tick.Now)
	d.Urgent(tick.Now)
}

func (d *part) set(settings Settings, now time.Time) {
	switched := settings.Protect != d.settings.Protect
	d.settings = settings
	if switched {
		d.Close()
		d.err = nil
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
	d.pods.Audit(func(p *pod) {
		p.Record.Lost = p.adopt() != nil
		if p.isHeld() {
			d.be[p] = true
		}
	})
}

func (d *part) Release(now time.Time) (left []error, mayFinish bool) {
	d.Stop(now)
	return d.pods.Unreleased(nil), false
}

// follow brings a pod in line with the inventory. It returns nil for one that is of no concern.
func (d *part) follow(source *inventory.Pod) *pod {
	p, _ := d.pods.Follow(source)
	delete(d.be, p)
	if p != nil && (source.Is(podtracker.BE) || p.isHeld()) {
		d.be[p] = true
	}
	return p
}

func (d *part) forget(p *pod) {
	p.closeLimited()
	delete(d.be, p)
	delete(d.active, p)
}

// look observes, decides and applies. What cannot be measured is not limited.
func (d *part) look(now time.Time) {
	elapsed := min(now.Sub(d.looked), time.Hour)
	d.looked = now
	if d.settings.Protect {
		resource.KeepError(&d.err, d.countAll(now), d.Log.Error, "cannot measure the disks, and so not protect them")
		if d.err != nil {
			d.Close()
		}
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
	disk.seen.Suppress = d.tick.Suppress && inUse
	disk.left = units.DiskRates{}
	hasMaximum := disk.isNamed(d.settings.Device) || d.settings.Device == "" && inUse
	if hasMaximum && d.mayLimit() {
		disk.left = d.settings.Maximum.Left(disk.seen.HP)
	}
	disk.ofMaximum = disk.sharers.Divide(disk.left, disk.seen.Pods)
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
	disk.split = state.Split(disk.ofMaximum, disk.seen.Pods)
}

func (d *part) mayBound(disk *device) bool { return d.mayLimit() && !d.spares(disk) }

// watches is false of a bound that is not applied, and so can do no harm.
func (d *part) watches(disk *device) bool {
	applied := d.Holder.Holding() && disk.prepared && d.mayBound(disk)
	return disk.state.Watching() && (applied || !disk.state.Bounded())
}

// watch sets the time of the next check for stalls, if any disk needs one.
func (d *part) watch() {
	for _, disk := range d.devices.all {
		if !d.timerRuns && d.watches(disk) {
			d.timerRuns = true
			d.timer.Reset(policy.CheckStallEvery)
		}
	}
}

// checkStalls looks for HP pods that a bound has stalled.
func (d *part) checkStalls(now time.Time) {
	for p := range d.active {
		if p.Source.Is(podtracker.HP) {
			d.count(p, now)
		}
	}
	changed := false
	for _, disk := range d.devices.all {
		if bounded := disk.state.Bounded(); d.watches(disk) {
			d.enter(disk, policy.CheckStall(disk.hpWrote, disk.hasNoWrite(), disk.state))
			changed = changed || bounded != disk.state.Bounded()
		}
		disk.hpWrote = false
	}
	d.timerRuns = false
	if changed {
		d.limitAll()
	}
	d.watch()
}
