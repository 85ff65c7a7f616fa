package cpu

import (
	"cmp"
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// priority is a pod's rank among its siblings: the idle class, or a weight. The class is set on pods only:
// the kernel refuses a weight for an idle cgroup, so on a QoS or container cgroup it would make the kubelet or runc
// fail.
type priority struct {
	idle   bool
	weight cgroups.Weight
}

func (p *pod) priorityValue() hold.Value[priority] {
	return hold.NewValue(p.Record, hold.Control[priority]{
		Name: "priority", Read: p.readPriority, Write: p.writePriority,
		Own: func() (priority, bool) { return priority{weight: p.Record.Data.Weight}, p.Record.Data.Weight != 0 },
		// This is for a pod that is held again during its release, or was held so far without priority.
		Remember: func(own priority) {
			p.recordWeight(p.Record.Data, cmp.Or(own.weight, p.scale.Weight(p.spec.Granted())))
		},
	})
}

func (p *pod) readPriority() (priority, error) {
	if p.platform.KernelIdle {
		if idle, err := p.Group.Idle(); idle || err != nil {
			return priority{idle: idle}, err
		}
	}
	weight, err := p.Group.Weight()
	return priority{weight: weight}, err
}

func (p *pod) writePriority(want priority) error {
	found, err := p.readPriority()
	if err == nil && found.idle != want.idle {
		err = p.Group.SetIdle(want.idle)
	}
	if err == nil && !want.idle {
		err = p.Group.SetWeight(want.weight)
	}
	return err
}

func (p *pod) holdPriority(now time.Time) error {
	if !p.can.Priority {
		return p.releasePriority(now)
	}
	if err := p.priority.Remember(); err != nil {
		return err
	}
	renewed := p.renewWeight()
	if renewed || p.resizing(now) {
		found, err := p.priority.Read()
		if err != nil {
			return err
		}
		p.priority.Check(found, true)
	}
	// The kubelet cannot resize a pod in the idle class. The lowest weight stands in meanwhile.
	want, claim := priority{idle: true}, p.claim()
	if !p.platform.KernelIdle || p.misreadIfIdle() || claim > 0 || p.resizing(now) {
		want = priority{weight: p.scale.Weight(claim)}
	}
	if claim > 0 && p.Record.Data.Written != want.weight {
		p.Record.Data.Written = want.weight
		p.Record.Changed()
	}
	return p.priority.Hold(want)
}

// claim is the request that a held pod is weighed by. A process frees its memory itself, on one CPU, as it exits.
func (p *pod) claim() units.Millicores {
	if p.Source.Dying {
		return units.Core
	}
	return p.relief
}

func (p *pod) releasePriority(now time.Time) error {
	record := p.Record.Data
	if record.Weight == 0 {
		return nil
	}
	found, err := p.priority.Read()
	if err != nil {
		return err
	}
	p.renewWeight()
	// Without the kubelet's word, a weight that the agent cannot have left is taken for a later resize.
	waiting := p.awaitsKubelet(now)
	ourWeights := []cgroups.Weight{p.scale.Weight(0), record.Written, p.Cgroups.DefaultWeight()}
	ours := found.idle || slices.Contains(ourWeights, found.weight)
	p.priority.Check(found, true)
	if ours || p.known() && !waiting {
		err = p.priority.GiveBack()
	}
	if err == nil && !waiting {
		record.Weight = 0
		p.Record.Changed()
	}
	return err
}
