package memory

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// pod is a pod of any class, for as long as it has one and the same cgroup.
type pod struct {
	*shared
	// source belongs to the loop. A look uses these copies of its fields. spec may be nil.
	source *inventory.Pod
	spec   *podtracker.Pod
	qos    corev1.PodQOSClass
	// of is the inventory's handle on that cgroup, and group the part's own.
	of, group *cgroups.Group
	meter
	probe policy.Probe

	record *hold.Record[podRecord]
	bound  hold.Value[units.Bytes]
	writer boundWriter
	// unchecked is set while the bound is due to be compared with the plan and with the cgroup.
	unchecked bool
	// oom is set while the pod has a bound that can kill it, and oomAt to that bound once it has.
	oom   *cgroups.OOMWatch
	oomAt units.Bytes
	// lastLimit is the last that the spec showed, and resizeUntil when a change to it stops counting as a resize.
	lastLimit   units.Bytes
	resizeUntil time.Time
	// err is the last failure to bound or release the pod.
	err error

	// kill is set while one is under way.
	kill   *kill
	killed time.Time
	// pinned is what the last kill has left, as in a tmpfs. pinnedSince is the first kill that left any.
	pinned      units.Bytes
	pinnedSince time.Time
	// residue is [policy.Pod.Residue].
	residue units.Bytes
}

func newPod(s *shared, source *inventory.Pod, record *hold.Record[podRecord]) *pod {
	p := &pod{shared: s, source: source, spec: source.Spec, of: source.Group, group: source.Group.Twin(), record: record}
	p.writer = boundWriter{shared: s, group: source.Group.Twin()}
	p.bound = p.boundValue()
	p.lastLimit = p.specLimit()
	return p
}

func (p *pod) isBE() bool { return p.spec != nil && p.spec.Class == podtracker.BE }

// expendable is false of a pod that may not be killed. That gets no bound either, which could stall it for good.
func (p *pod) expendable() bool { return p.spec != nil && p.spec.Expendable() }

func (p *pod) name() string {
	if p.spec != nil {
		return p.spec.Namespace + "/" + p.spec.Name
	}
	return "pod " + p.source.ID
}

// update takes in the inventory's spec.
func (p *pod) update(now time.Time) {
	p.spec, p.qos = p.source.Spec, p.source.QoS
	if p.specLimit() != p.lastLimit && p.lastLimit != 0 {
		p.resizeUntil = now.Add(resizeWindow)
	}
	p.lastLimit = p.specLimit()
	p.record.Name = p.name()
}

// entitled is [policy.Service.Entitled].
func (p *pod) entitled() units.Bytes {
	switch {
	case p.spec == nil:
		return units.NoLimit
	case p.spec.Owner.Kind == "DaemonSet" || p.spec.Owner.Kind == "Node":
		return p.spec.MemoryRequest
	}
	return p.specLimit()
}

func (p *pod) asked() units.Bytes { return max(p.spec.MemoryRequest, p.spec.BatchMemory) }

func (p *pod) describe(now time.Time) policy.Pod {
	out := policy.Pod{
		Use: p.use, Priority: p.spec.Priority, Reserved: p.spec.MemoryRequest, Asked: p.asked(),
		Pinned: p.pinned, Awaited: p.awaited(now), Residue: p.residue,
	}
	if p.kill != nil {
		out.Exit = p.kill.exit
	}
	for _, c := range p.spec.Containers {
		// The status may not show a restart yet. A pod that is terminating loses its work anyway.
		if c.ID != "" && !p.spec.Terminating {
			out.Ran = max(out.Ran, min(now.Sub(c.Started), now.Sub(p.killed)))
		}
	}
	return out
}

func (p *pod) victim(held units.Bytes) stats.Victim {
	return stats.Victim{Namespace: p.spec.Namespace, Name: p.spec.Name, UID: p.spec.UID, Held: held, Asked: p.asked()}
}

// forget drops a pod whose cgroup is gone, or that is of no more concern.
func (p *pod) forget() {
	if p.kill != nil && p.of != p.source.Group {
		p.reportKill(p.kill)
	}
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
