package pids

import (
	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/units"
)

// podRecord is format 1 of the ledger's folder for PIDs. It is empty, since only a pod that had no limit gets one.
type podRecord struct{}

// pod is one that is BE or in the ledger.
type pod struct {
	*resource.Pod[podRecord]
	limit hold.Value[units.PIDs]
	// moved is set if the last reading of inUse differed from the one before.
	inUse units.PIDs
	moved bool
	// hasOwnLimit is set if the kubelet has given the pod one.
	hasOwnLimit bool
}

func newPod(followed *resource.Pod[podRecord]) *pod {
	p := &pod{Pod: followed}
	p.limit = hold.NewValue(p.Record, hold.Control[units.PIDs]{
		Name: "pids.max", Read: p.Group.PIDLimit, Write: p.Group.SetPIDLimit,
		Own: func() (units.PIDs, bool) { return units.NoPIDLimit, p.Record.Exists() },
	})
	return p
}

// measure takes a cgroup that is only being made, or has gone, for an empty one.
func (p *pod) measure() error {
	inUse, err := p.Group.PIDsInUse()
	p.moved = inUse != p.inUse
	p.inUse = inUse
	return hold.UnlessGone(err)
}

// isAtLimit is false of a pod that has just been given more.
func (p *pod) isAtLimit() bool { return p.limit.Left() > 0 && p.inUse >= p.limit.Left() }

// begin puts the pod into the ledger, unless it proves to have a limit of its own.
// It passes over an empty cgroup, on which the kubelet may yet set one.
func (p *pod) begin() error {
	if p.Record.Exists() || p.hasOwnLimit || p.inUse == 0 {
		return nil
	}
	own, err := p.limit.Read()
	if err != nil {
		return err
	}
	p.hasOwnLimit = own != units.NoPIDLimit
	if p.hasOwnLimit {
		return nil
	}
	return p.Record.Begin(&podRecord{})
}

func (p *pod) release() error {
	if !p.Record.Exists() {
		return nil
	}
	if err := hold.UnlessGone(p.limit.GiveBack()); err != nil {
		return err
	}
	return p.Record.Drop()
}
