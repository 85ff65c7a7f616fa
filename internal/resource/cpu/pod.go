package cpu

import (
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// pod is a pod of either class, for as long as it has one and the same cgroup, or none.
type pod struct {
	*shared
	*resource.Pod[podRecord]
	// spec is the last that the API server said or, until it has, what the ledger says.
	spec *podtracker.Pod
	// resizeUntil is when a change to the spec's CPU stops counting as a resize under way.
	resizeUntil time.Time
	// counted is what the pod adds to the node's totals.
	counted share

	priority hold.Value[priority]
	// followed is set for a pod that is BE or has yet to be released. Only such a pod has containers.
	followed   bool
	containers []*container
	// ceiling is the limit on the pod's own cgroup, or 0.
	ceiling units.Millicores
	relief  units.Millicores
	starved bool

	// charged is the usage up to which the pod's namespace has been charged.
	charged counter

	podUse
	service  serviceUse
	stall    stallUse
	troubles troubles
}

// newPod counts a pod that an earlier agent held as BE, until it is seen not to be.
func (s *shared) newPod(followed *resource.Pod[podRecord]) *pod {
	p := &pod{shared: s, Pod: followed, spec: &podtracker.Pod{}}
	if p.Record.Exists() {
		p.spec.Class = podtracker.BE
	}
	if was := p.Record.Data; was != nil {
		p.spec.Namespace, p.spec.Name = was.Namespace, was.Name
		p.spec.Request, p.spec.Limit = was.Request, was.Limit
		p.spec.Devices = was.Direct
		p.Record.Name = was.Namespace + "/" + was.Name
	}
	p.priority = p.priorityValue()
	return p
}

// update takes in the inventory's spec and containers, and reports whether the pod's name is new.
func (p *pod) update(now time.Time) (renamed bool) {
	if spec := p.Source.Spec; spec != nil && spec != p.spec {
		if (p.followed || p.Record.Data != nil) && resized(p.spec, spec) {
			p.resizeUntil = now.Add(resizeWindow)
		}
		renamed = spec.Name != p.spec.Name || spec.Namespace != p.spec.Namespace
		p.spec = spec
	}
	p.followContainers(now)
	p.recount()
	return renamed
}

func (p *pod) followContainers(now time.Time) {
	p.setFollowed(p.Group != nil && (p.isBE() || p.Record.Exists()))
	if !p.followed {
		return
	}
	groups := p.Source.Containers
	p.dropContainers(func(k *container) bool { return groups[k.id] != k.group })
	for id, group := range groups {
		if p.container(id) == nil {
			p.addContainer(id, group)
		}
	}
	if p.Record.Data != nil {
		for id := range p.Record.Data.Containers {
			if groups != nil && groups[id] == nil {
				delete(p.Record.Data.Containers, id)
				p.Record.Changed()
			}
		}
	}
	for _, spec := range p.spec.Containers {
		if k := p.container(spec.ID); k != nil {
			k.identify(spec.Name, spec.Started, now)
		}
	}
}

func (p *pod) setFollowed(followed bool) {
	switch {
	case followed == p.followed:
		return
	case followed:
		p.Pods.Follow(p.Source)
	case !p.Ended():
		p.Pods.Unfollow(p.Source)
		p.Group.Close()
	}
	p.dropContainers(func(*container) bool { return true })
	p.followed = followed
	p.podUse = podUse{usage: p.charged}
	p.troubles = troubles{}
	p.relief, p.starved = 0, false
}

// known reports whether the spec is the API server's.
func (p *pod) known() bool { return p.Source.Spec != nil }

func (p *pod) isBE() bool { return p.spec.Class == podtracker.BE }

// countsAsBE is false of a BE pod that cannot be held back at all, whose use is booked to the services.
func (p *pod) countsAsBE() bool { return p.followed && p.isBE() && p.unenforceable() == "" }

// isService is true of an HP pod that is listed and has a cgroup. That cgroup is only ever read.
func (p *pod) isService() bool {
	return p.spec.Class == podtracker.HP && p.Source.Listed && p.Group != nil
}

// directOnly is true of a pod that a runtime update could harm. A RuntimeClass may add devices
// that the spec does not show.
func (p *pod) directOnly() bool { return p.spec.Devices || p.spec.RuntimeClass != "" }

// unenforceable says why a BE pod is left alone, or returns "".
func (p *pod) unenforceable() string { return p.can.Unenforceable(p.directOnly()) }

func (p *pod) shouldHold() bool { return p.isBE() && p.can.Holding && p.unenforceable() == "" }

func (p *pod) readCeiling() {
	if own, err := p.Group.Bandwidth(); err == nil {
		p.ceiling = own.Limit()
	}
}
