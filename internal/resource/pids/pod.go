package pids

import (
	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// podRecord is format 1 of the ledger's folder for PIDs. It is empty, since only a pod that had no limit gets one.
type podRecord struct{}

// pod is one that is BE or in the ledger, for as long as it has one and the same cgroup.
type pod struct {
	source *inventory.Pod
	// of is the inventory's handle on that cgroup, and group the part's own.
	of, group *cgroups.Group
	record    *hold.Record[podRecord]
	limit     hold.Value[units.PIDs]
	inUse     units.PIDs
	// hasOwnLimit is set if the kubelet has given the pod one.
	hasOwnLimit bool
	// err is the last failure to limit or release the pod.
	err error
}

func newPod(source *inventory.Pod, record *hold.Record[podRecord]) *pod {
	p := &pod{source: source, of: source.Group, group: source.Group.Twin(), record: record}
	p.limit = hold.NewValue(record, hold.Control[units.PIDs]{
		Name: "pids.max", Read: p.group.PIDLimit, Write: p.group.SetPIDLimit,
		Own: func() (units.PIDs, bool) { return units.NoPIDLimit, record.Exists() },
	})
	return p
}

func isBE(source *inventory.Pod) bool {
	return source.Spec != nil && source.Spec.Class == podtracker.BE
}

// measure takes a cgroup that is only being made, or has gone, for an empty one.
func (p *pod) measure() (err error) {
	p.inUse, err = p.group.PIDsInUse()
	return hold.UnlessGone(err)
}

// isAtLimit is false of a pod that has just been given more.
func (p *pod) isAtLimit() bool { return p.limit.Left() > 0 && p.inUse >= p.limit.Left() }

// begin puts the pod into the ledger, unless it proves to have a limit of its own.
// It passes over an empty cgroup, on which the kubelet may yet set one.
func (p *pod) begin() error {
	if p.record.Exists() || p.hasOwnLimit || p.inUse == 0 {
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
	p.record.Name = p.source.Name()
	return p.record.Begin(&podRecord{})
}

func (p *pod) release() error {
	if !p.record.Exists() {
		return nil
	}
	if err := hold.UnlessGone(p.limit.GiveBack()); err != nil {
		return err
	}
	return p.record.Drop()
}
