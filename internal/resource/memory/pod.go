package memory

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// pod is a pod that is BE or has yet to be released, for as long as it has one and the same cgroup.
type pod struct {
	*shared
	source *inventory.Pod
	// of is the inventory's handle on that cgroup, and group the part's own.
	of, group *cgroups.Group
	// total is the pod's when use was read.
	use   cgroups.MemoryUse
	total units.Bytes
	// found is when the part began to follow the pod. latest is its total when that was last read, which was at sampled.
	found, sampled time.Time
	latest         units.Bytes

	record *hold.Record[podRecord]
	bound  hold.Value[units.Bytes]
	writer boundWriter
	// oom is set while the pod has a bound that can kill it.
	oom *cgroups.OOMWatch
	// lastLimit is the last that the spec showed, and resizeUntil when a change to it stops counting as a resize.
	lastLimit   units.Bytes
	resizeUntil time.Time
	// err is the last failure to bound or release the pod.
	err error

	// kill is set while one is under way.
	kill   *kill
	killed time.Time
	// pinned is what was in a tmpfs at the last kill, and still is. pinnedSince is the first kill that left any.
	pinned      units.Bytes
	pinnedSince time.Time
}

func newPod(s *shared, source *inventory.Pod, record *hold.Record[podRecord]) *pod {
	p := &pod{shared: s, source: source, of: source.Group, group: source.Group.Twin(), record: record}
	p.writer.shared, p.writer.group, p.bound, p.lastLimit = s, source.Group.Twin(), p.boundValue(), p.specLimit()
	return p
}

func isBE(source *inventory.Pod) bool {
	return source.Spec != nil && source.Spec.Class == podtracker.BE
}

// expendable is false of a pod that may not be killed. That gets no bound either, which could stall it for good.
func (p *pod) expendable() bool { return p.source.Spec != nil && p.source.Spec.Expendable() }

func (p *pod) name() string {
	if spec := p.source.Spec; spec != nil {
		return spec.Namespace + "/" + spec.Name
	}
	return "pod " + p.source.ID
}

// update takes in the inventory's spec.
func (p *pod) update(now time.Time) {
	if limit := p.specLimit(); limit != p.lastLimit && p.lastLimit != 0 {
		p.resizeUntil = now.Add(resizeWindow)
	}
	p.lastLimit, p.record.Name = p.specLimit(), p.name()
}

// read takes the pod's use. One whose cgroup cannot be read is about to be forgotten, and holds nothing.
func (p *pod) read(now time.Time) {
	before, bound := p.use, p.bound.Left()
	total, _ := p.group.MemoryTotal()
	p.latest, p.sampled = total, now
	// A pod with no cache to speak of cannot change without its total doing so.
	if (total-p.total).Abs() > units.MiB || p.use.Cache > reclaimStep {
		p.total = total
		p.use, _ = p.group.MemoryUse()
		// The pod's memory.stat can be seconds old. That shows in its total, unless heap and cache have changed places.
		// A bound that allowed for a heap that has gone would give the pod that much of the services' cache.
		if (total-p.use.Total()).Abs() > reclaimStep || isBound(bound) && (p.use.Cache > reclaimStep || total > bound-reclaimStep) {
			p.use = p.useOfContainers(total)
		}
	}
	if p.pinned = min(p.pinned, p.use.Shmem); p.oom != nil && p.oom.Fired(bound) && isBound(bound) && now.Sub(p.killed) > killPatience {
		p.killed = now
		p.reporter.killed(p.Log, stats.Kill{Victim: p.victim(bound), Time: now, Why: fmt.Sprintf(
			"it reached its bound before the agent could raise that: headroom was about %v, against a target of %v",
			p.plan.Use.Headroom-(bound-before.Held()), p.plan.Use.Target)})
	}
}

// workingSet is for the accounts. A young pod can fill its memory, and end, between two surveys, so no
// reading stands for more than a quarter of its age.
func (p *pod) workingSet(now time.Time) units.Bytes {
	if now.Sub(p.sampled) > now.Sub(p.found)/4 {
		p.latest, _ = p.group.MemoryTotal() // One that has gone holds nothing.
		p.sampled = now
	}
	return max(p.use.WorkingSet()+p.latest-p.total, 0)
}

// useOfContainers adds up their memory.stat, which is current. What ended containers have left is in a tmpfs, or cache.
func (p *pod) useOfContainers(total units.Bytes) (sum cgroups.MemoryUse) {
	groups, _ := p.group.Containers()
	if len(groups) == 0 {
		return p.use
	}
	for _, group := range groups {
		use, _ := group.MemoryUse()
		sum = sum.Plus(use)
		group.Close()
	}
	rest := max(total-sum.Total(), 0)
	shmem := min(max(p.use.Shmem-sum.Shmem, 0), rest)
	return sum.Plus(cgroups.MemoryUse{Shmem: shmem, Cache: rest - shmem, Active: min(max(p.use.Active-sum.Active, 0), rest-shmem)})
}

func (p *pod) describe(now time.Time) policy.Pod {
	spec := p.source.Spec
	out := policy.Pod{Use: p.use, Priority: spec.Priority, Dying: p.kill != nil, Pinned: p.pinned, Awaited: p.awaited(now)}
	if p.kill != nil && now.Sub(p.kill.progressed) < killPatience {
		out.Freeing = p.kill.left
	}
	for _, c := range spec.Containers {
		// The status may not show a restart yet. A pod that is terminating loses its work anyway.
		if c.ID != "" && !spec.Terminating {
			out.Ran = max(out.Ran, min(now.Sub(c.Started), now.Sub(p.killed)))
		}
	}
	return out
}

func (p *pod) victim(held units.Bytes) stats.Victim {
	return stats.Victim{Namespace: p.source.Spec.Namespace, Name: p.source.Spec.Name, UID: p.source.Spec.UID, Held: held}
}

// forget drops a pod whose cgroup is gone, or that is of no more concern.
func (p *pod) forget() {
	p.endKill()
	p.close()
	if p.record.Exists() {
		if err := p.record.Drop(); err != nil {
			p.Log.Warn("cannot remove a pod from the ledger", "pod", p.name(), "error", err)
		}
	}
}

func (p *pod) close() {
	p.unwatchOOM()
	p.group.Close()
}

func (p *pod) unwatchOOM() {
	if p.oom != nil {
		p.oom.Close()
		p.oom = nil
	}
}
