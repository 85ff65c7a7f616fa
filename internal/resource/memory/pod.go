package memory

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// pod is a pod of any class.
type pod struct {
	*shared
	*resource.Pod[podRecord]
	// Source belongs to the loop. A look uses these copies of its fields. spec may be nil.
	spec *podtracker.Pod
	qos  corev1.PodQOSClass
	claims
	meter
	probe policy.Probe

	bound  hold.Value[units.Bytes]
	writer boundWriter
	// unchecked is set while the bound is due to be compared with the plan and with the cgroup.
	unchecked bool
	// oom is set while the pod has a bound that can kill it, and oomAt to that bound once it has.
	oom   *cgroups.OOMWatch
	oomAt units.Bytes
	// cacheAsked is the most cache that another part wants it to have. trimmedTo is the least that it has had since
	// it was last trimmed for that.
	cacheAsked, trimmedTo units.Bytes
	// lastLimit is the last that the spec showed, and resizeUntil when a change to it stops counting as a resize.
	lastLimit   units.Bytes
	resizeUntil time.Time

	// kill is set while one is under way.
	kill   *kill
	killed time.Time
	// pinned is what the last kill has left, as in a tmpfs.
	pinned policy.Pinned
	// residue is [policy.Pod.Residue].
	residue units.Bytes
}

// claims is what every look needs of a pod's spec. It is worked out once, when the spec changes.
type claims struct {
	// killable is [podtracker.Pod.Expendable], and entitled is [policy.Service.Entitled].
	killable                  bool
	entitled, reserved, asked units.Bytes
	priority                  int32
	// working is set if a kill would lose work, and workingSince is when the oldest container started.
	working      bool
	workingSince time.Time
}

func (s *shared) newPod(followed *resource.Pod[podRecord]) *pod {
	p := &pod{shared: s, Pod: followed}
	p.takeSpec()
	p.writer = boundWriter{shared: s, group: p.Group.Twin()}
	p.bound = p.boundValue()
	p.lastLimit = p.specLimit()
	return p
}

func (p *pod) isBE() bool { return p.spec != nil && p.spec.Class == podtracker.BE }

// expendable is false of a pod that may not be killed. That gets no bound either, which could stall it for good.
func (p *pod) expendable() bool { return p.killable }

// update takes in the inventory's spec.
func (p *pod) update(now time.Time) {
	p.takeSpec()
	p.closeContainers()
	if p.specLimit() != p.lastLimit && p.lastLimit != 0 {
		p.resizeUntil = now.Add(resizeWindow)
	}
	p.lastLimit = p.specLimit()
}

func (p *pod) takeSpec() {
	spec := p.Source.Spec
	p.spec, p.qos = spec, p.Source.QoS
	p.cacheAsked = p.Source.Asked.Cache
	if spec == nil {
		p.claims = claims{entitled: units.NoLimit}
		return
	}
	p.claims = claims{
		killable: spec.Expendable(),
		entitled: p.specLimit(),
		reserved: spec.MemoryRequest,
		asked:    max(spec.MemoryRequest, spec.BatchMemory),
		priority: spec.Priority,
	}
	if spec.Owner.Kind == "DaemonSet" || spec.Owner.Kind == "Node" {
		p.entitled = spec.MemoryRequest
	}
	for _, c := range spec.Containers {
		runs := c.ID != "" && !spec.Terminating // A pod that is terminating loses its work anyway.
		if runs && (!p.working || c.Started.Before(p.workingSince)) {
			p.working, p.workingSince = true, c.Started
		}
	}
}

func (p *pod) describe(now time.Time) policy.Pod {
	out := policy.Pod{
		Use: p.use, Priority: p.priority, Reserved: p.reserved, Asked: p.asked,
		Pinned: p.pinned.Amount, Awaited: p.pinned.Awaited(now), Residue: p.residue,
	}
	if p.kill != nil {
		out.Exit = p.kill.exit
	}
	if p.working { // After a kill, the status may not show the restart yet.
		out.Ran = max(min(now.Sub(p.workingSince), now.Sub(p.killed)), 0)
	}
	return out
}

func (p *pod) victim(held units.Bytes) memstats.Victim {
	return memstats.Victim{Namespace: p.spec.Namespace, Name: p.spec.Name, UID: p.spec.UID, Held: held, Asked: p.asked}
}

// forget ends what is under way for a pod whose cgroup is gone, or that is of no more concern.
func (p *pod) forget() {
	if p.kill != nil && p.Ended() {
		p.reportKill(p.kill)
	}
	p.endKill()
	p.unwatchOOM()
	p.closeContainers()
}

func (p *pod) unwatchOOM() {
	if p.oom != nil {
		p.oom.Close()
		p.oom = nil
	}
}
