package controller

import (
	"time"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// pod is a BE pod, or one that was and has yet to be released.
type pod struct {
	id string
	// spec is the last that the API server said. Until known is set, it is what the ledger says.
	spec  podtracker.Pod
	known bool
	// listed is set while the API server lists the pod.
	listed bool
	// resizeUntil is when a change to the spec's CPU stops counting as a resize under way.
	resizeUntil time.Time

	// group is nil while the pod has no cgroup.
	group      *cgroups.Group
	containers map[string]*container
	rescan     bool
	// missing is a running container without a cgroup, and missingSince when that was first seen.
	missing      string
	missingSince time.Time

	// entry is nil while the pod is untouched. unsaved is set while the ledger is behind it.
	entry   *ledger.Pod
	unsaved bool
	// lost is set if the pod was held, and its entry cannot be read.
	lost bool

	usage, waited counter
	use           units.Millicores
	// ranLately is CPU time that fades, from its cap to a time slice, in about half a minute.
	ranLately time.Duration
	// ceiling is the limit on the pod's own cgroup, or 0.
	ceiling units.Millicores

	relief  units.Millicores
	starved bool
	// priority is what the cgroup was last left with.
	priority priority

	drift driftLog
	// err is the last failure to hold or release the pod, and reported the last reason logged.
	err      error
	reported string
}

// container is a child of a pod's cgroup.
type container struct {
	id    string
	group *cgroups.Group
	// name is empty until the runtime or the API server has confirmed that this is a running
	// container. Before that its cgroup may be half set up, or be the sandbox's.
	name string
	// asked is set once the runtime has been asked what this is.
	asked  bool
	exited bool
	// direct is set if the runtime cannot or must not update it.
	direct bool
	// exclusive is set if the CPU manager gave it CPUs of its own.
	exclusive bool
	admitAt   time.Time

	usage, throttles counter
	use              units.Millicores
	throttled        bool

	// quota is the plan's, or 0 before admission. freshUntil is the first cycle that may raise it.
	quota      units.Millicores
	freshUntil int64
	// expected is what the cgroup was last left with, and foreign the last value that another wrote.
	expected, foreign units.Bandwidth

	admission admission
	// patience is until when direct writes wait for the runtime to admit the container.
	patience  time.Time
	readBacks int
	// refusals counts the updates that failed.
	refusals int
	// releasing is set once a release has begun.
	releasing bool
	// nests is set if it has made cgroups of its own on cgroup v1. busyAt is when it last needed its quota.
	nests  bool
	busyAt time.Time
}

func (p *pod) name() string {
	if p.spec.Name == "" {
		return "pod " + p.id
	}
	return p.spec.Namespace + "/" + p.spec.Name
}

func (p *pod) close() {
	for _, k := range p.containers {
		k.group.Close()
	}
	if p.group != nil {
		p.group.Close()
	}
}

// recordOf returns a container's entry in the ledger, or nil.
func (p *pod) recordOf(k *container) *ledger.Container {
	if p.entry == nil {
		return nil
	}
	return p.entry.Containers[k.id]
}

func (p *pod) specOf(k *container) (podtracker.Container, bool) {
	for _, spec := range p.spec.Containers {
		if spec.Name == k.name {
			return spec, true
		}
	}
	return podtracker.Container{}, false
}

// limitOf returns the most that a container may be given, or 0 if nothing limits it.
func (p *pod) limitOf(k *container) units.Millicores {
	spec, _ := p.specOf(k)
	limit := units.Tightest(spec.Limit, p.spec.Limit)
	if limit > 0 { // The kubelet, too, rounds a tiny limit up to the kernel's least quota.
		limit = limit.Per(units.DefaultPeriod).Limit()
	}
	if record := p.recordOf(k); record != nil {
		limit = units.Tightest(limit, record.Own.Limit())
	}
	return units.Tightest(limit, p.ceiling)
}

// pooled is true of a running container that competes for the shared CPUs.
func (k *container) pooled() bool { return k.name != "" && !k.exited && !k.exclusive }

// counter turns readings of a counter into increases.
type counter struct {
	last  int64
	valid bool
}

// add returns the increase since the last reading, and whether that is known.
func (n *counter) add(value int64, err error) (int64, bool) {
	before := *n
	*n = counter{last: value, valid: err == nil}
	if !n.valid || !before.valid || value < before.last {
		return 0, false
	}
	return value - before.last, true
}

// advance is add for a counter of time.
func (n *counter) advance(value time.Duration, err error) (time.Duration, bool) {
	increase, ok := n.add(int64(value), err)
	return time.Duration(increase), ok
}
