package disk

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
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
	daemons    daemons
	// services holds those that the last look has observed.
	services []*service
	policy   congestion.Policy
	cache    nodeCache
	// asks is what the last report has asked of the other parts.
	asks     stats.Asks
	kubepods *cgroups.Group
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
		cache:    newNodeCache(o),
		kubepods: node.Cgroups.QoS(corev1.PodQOSGuaranteed),
	}
	d.pods = resource.Follower[podRecord, *pod]{
		Folder:  "disk",
		Failure: "cannot change a pod's disk limits; trying again every second",
		Wants:   func(source *inventory.Pod) bool { return d.settings.Protect && source.Group != nil },
		New:     d.newPod,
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
	d.services = nil
	d.policy = congestion.Policy{}
	d.devices.close()
	d.daemons.pause()
	d.cache.vmstat.Close()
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
	report := d.report().Report(!d.Holder.Holding())
	d.asks = d.wantedAsks()
	report.Asks = d.asks
	return report
}

// advance puts the settings in force, and looks if it is time.
func (d *part) advance(tick resource.Tick) {
	d.tick = tick
	d.set(d.options.Settings(), tick.Now)
	d.lookIfDue(tick.Now)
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

// Urgent does its work itself, and needs a tick only to ask something of another part.
func (d *part) Urgent(now time.Time) bool {
	d.lookIfDue(now)
	return !maps.Equal(d.asks, d.wantedAsks())
}

func (d *part) lookIfDue(now time.Time) {
	if now.Sub(d.looked) >= lookEvery-d.tick.Step/2 {
		d.look(now)
	}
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
	d.services = slices.DeleteFunc(d.services, func(s *service) bool { return s == &p.service })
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
		d.decide(now, elapsed)
	}
	d.limitAll()
	d.watch()
}
