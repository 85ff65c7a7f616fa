package disk

import (
	"cmp"
	"maps"
	"slices"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// podRecord is format 1 of the ledger's folder for disks. Fields may only be added.
type podRecord struct {
	Held []held `json:"held"`
}

// held is the limits that a cgroup had on a disk before the agent's.
type held struct {
	place
	Own units.DiskRates `json:"own"`
}

type place struct {
	// Cgroup is a path below the pod's, which itself is "".
	Cgroup string         `json:"cgroup"`
	Device cgroups.Device `json:"device"`
}

// Every limit on bytes read is limitMark above a whole KiB, so that one whose record is lost can be told from
// the runtime's. A pod that needs no such limit gets unreachable.
const limitMark, unreachable units.Throughput = 771, 1 << 50

func marked(limits units.DiskRates) units.DiskRates {
	limit := cmp.Or(limits.Read.Bytes, unreachable)
	limits.Read.Bytes = limit - limit%1024 + limitMark
	return limits
}

func isMarked(limits units.DiskRates) bool { return limits.Read.Bytes%1024 == limitMark }

// pod is a pod of any class, for as long as it has one and the same cgroup.
type pod struct {
	source *inventory.Pod
	// of is the inventory's handle on that cgroup, and group the part's own.
	of, group *cgroups.Group
	meter

	// record is nil until the pod is first limited.
	record *hold.Record[podRecord]
	values map[place]*hold.Value[units.DiskRates]
	// limits is what it was last given.
	limits map[cgroups.Device]units.DiskRates
	// err is the last failure to limit or release the pod.
	err error
}

func (p *pod) is(class podtracker.Class) bool {
	return p.source.Spec != nil && p.source.Spec.Class == class
}

func (p *pod) isHeld() bool { return p.record != nil && p.record.Exists() }

func (p *pod) own(at place) (units.DiskRates, bool) {
	if p.record.Data != nil {
		for _, h := range p.record.Data.Held {
			if h.place == at {
				return h.Own, true
			}
		}
	}
	return units.DiskRates{}, false
}

// value keeps no file open: on v1 there are four for each container.
func (p *pod) value(at place) *hold.Value[units.DiskRates] {
	if p.values[at] != nil {
		return p.values[at]
	} else if p.values == nil {
		p.values = map[place]*hold.Value[units.DiskRates]{}
	}
	group := p.group.Below(at.Cgroup)
	p.values[at] = new(hold.NewValue(p.record, hold.Control[units.DiskRates]{
		Name: "disk limits", Write: func(want units.DiskRates) error { return group.SetDiskLimits(at.Device, want) },
		Read: func() (units.DiskRates, error) {
			defer group.Close()
			all, err := group.DiskLimits()
			return all[at.Device], err
		},
		Own: func() (units.DiskRates, bool) { return p.own(at) },
		Remember: func(own units.DiskRates) {
			if isMarked(own) {
				own = units.DiskRates{}
			}
			p.record.Data = &podRecord{append(cmp.Or(p.record.Data, &podRecord{}).Held, held{at, own})}
		},
	}))
	return p.values[at]
}

// hold gives the pod's cgroups these limits, or their own if those are tighter, and gives back all others.
func (p *pod) hold(limits map[cgroups.Device]units.DiskRates) error {
	paths, err := p.group.DiskLimited()
	for _, path := range paths {
		for device, limit := range limits {
			value := p.value(place{path, device})
			failed := value.Remember()
			if own, _ := p.own(place{path, device}); failed == nil {
				failed = value.Hold(marked(limit).Tighter(own))
			}
			err = cmp.Or(err, hold.UnlessGone(failed))
		}
	}
	if p.record.Data != nil {
		p.record.Data.Held = slices.DeleteFunc(p.record.Data.Held, func(h held) bool {
			if _, wanted := limits[h.Device]; wanted && slices.Contains(paths, h.Cgroup) {
				return false
			}
			failed := hold.UnlessGone(p.giveBack(h))
			if err = cmp.Or(err, failed); failed == nil {
				p.record.Changed()
			}
			return failed == nil
		})
	}
	maps.DeleteFunc(p.values, func(at place, _ *hold.Value[units.DiskRates]) bool { _, recorded := p.own(at); return !recorded })
	if p.record.Data == nil || len(p.record.Data.Held) == 0 {
		return cmp.Or(err, p.record.Drop())
	}
	return cmp.Or(err, p.record.Save())
}

// giveBack leaves a cgroup alone that has no limit on the disk. That may be a new disk with an old one's
// number, whose first limit not every kernel survives.
func (p *pod) giveBack(h held) error {
	value := p.value(h.place)
	found, err := value.Read()
	if err != nil || found == (units.DiskRates{}) {
		return err
	}
	return value.GiveBackAs(h.Own)
}

// adopt puts the agent's limits that the ledger does not name into it, so that they are given back.
func (p *pod) adopt() error {
	paths, err := p.group.DiskLimited()
	for _, path := range paths {
		group := p.group.Below(path)
		limits, unread := group.DiskLimits()
		group.Close()
		for device, found := range limits {
			if isMarked(found) {
				// Should the ledger be out of reach, the record in memory is enough to give them back.
				_ = p.value(place{path, device}).Remember()
			}
		}
		err = cmp.Or(err, hold.UnlessGone(unread))
	}
	return err
}
