package disk

import (
	"cmp"
	"slices"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/cgroups"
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

// rereadEvery is how many calls of hold may trust the journal, which does not see a cgroup that is made anew.
const rereadEvery = 10

// pod is a pod of any class.
type pod struct {
	*resource.Pod[podRecord]
	meter
	// service is for an HP pod, and writing and containers for a BE pod.
	service service
	writing
	containers containers
	// limits is what it was last given.
	limits map[cgroups.Device]units.DiskRates
	// limited has an entry for each place in the record. holds counts the calls of hold.
	limited map[place]*limitedGroup
	holds   int
}

// limitedGroup is a cgroup's limits on one disk.
type limitedGroup struct {
	hold.Value[units.DiskRates]
	group *cgroups.Group
}

func (d *part) newPod(followed *resource.Pod[podRecord]) *pod {
	p := &pod{Pod: followed, meter: meter{group: followed.Group}}
	p.onCount = func(number cgroups.Device, more cgroups.DiskUse) { d.explain(p, number, more) }
	p.service.meter = &p.meter
	return p
}

// rest ends the measuring of a pod that has stopped using the disks. It keeps what has been learnt of a service.
func (p *pod) rest() {
	p.discard()
	p.service.stall.Rest()
	p.writing = writing{}
	p.containers = containers{}
	p.Group.Close()
}

func (p *pod) isHeld() bool { return p.Record.Exists() }

func (p *pod) closeLimited() {
	for _, limited := range p.limited {
		limited.group.Close()
	}
}

func (p *pod) own(at place) (units.DiskRates, bool) {
	if p.Record.Data != nil {
		for _, h := range p.Record.Data.Held {
			if h.place == at {
				return h.Own, true
			}
		}
	}
	return units.DiskRates{}, false
}

func (p *pod) at(at place) *limitedGroup {
	if p.limited[at] != nil {
		return p.limited[at]
	}
	group := p.Group.Below(at.Cgroup)
	value := hold.NewValue(p.Record, hold.Control[units.DiskRates]{
		Name: "disk limits",
		Read: func() (units.DiskRates, error) {
			all, err := group.DiskLimits()
			return all[at.Device], err
		},
		Write: func(want units.DiskRates) error { return group.SetDiskLimits(at.Device, want) },
		Own:   func() (units.DiskRates, bool) { return p.own(at) },
		Remember: func(own units.DiskRates) {
			if isMarked(own) {
				own = units.DiskRates{}
			}
			p.Record.Data = cmp.Or(p.Record.Data, &podRecord{})
			p.Record.Data.Held = append(p.Record.Data.Held, held{at, own})
		},
	})
	if p.limited == nil {
		p.limited = map[place]*limitedGroup{}
	}
	p.limited[at] = &limitedGroup{value, group}
	return p.limited[at]
}

// hold gives the pod's cgroups these limits, or their own if those are tighter, and gives back all others.
func (p *pod) hold(limits map[cgroups.Device]units.DiskRates, pods *inventory.Inventory) error {
	p.holds++
	paths, err := p.Group.DiskLimited()
	for _, path := range paths {
		for device, limit := range limits {
			at := place{path, device}
			pods.CacheDisk(p.at(at).group, p.holds%rereadEvery == 0)
			err = cmp.Or(err, hold.UnlessGone(p.holdAt(at, p.containers.sharers.Divide(limit))))
		}
	}
	err = cmp.Or(err, p.giveBackUnless(func(at place) bool {
		_, wanted := limits[at.Device]
		return wanted && slices.Contains(paths, at.Cgroup)
	}))
	for at, limited := range p.limited {
		if _, recorded := p.own(at); !recorded {
			limited.group.Close()
			delete(p.limited, at)
		}
	}
	if p.Record.Data == nil || len(p.Record.Data.Held) == 0 {
		return cmp.Or(err, p.Record.Drop())
	}
	return cmp.Or(err, p.Record.Save())
}

func (p *pod) holdAt(at place, limit units.DiskRates) error {
	if err := p.at(at).Remember(); err != nil {
		return err
	}
	own, _ := p.own(at)
	return p.at(at).Hold(marked(limit).Tighter(own))
}

// giveBackUnless takes each place that it has given back out of the record.
func (p *pod) giveBackUnless(wanted func(place) bool) (err error) {
	if p.Record.Data == nil {
		return nil
	}
	p.Record.Data.Held = slices.DeleteFunc(p.Record.Data.Held, func(h held) bool {
		if wanted(h.place) {
			return false
		}
		if failed := hold.UnlessGone(p.giveBack(h)); failed != nil {
			err = cmp.Or(err, failed)
			return false
		}
		p.Record.Changed()
		return true
	})
	return err
}

// giveBack leaves a cgroup alone that has no limit on the disk. That may be a new disk with an old one's
// number, whose first limit not every kernel survives.
func (p *pod) giveBack(h held) error {
	limited := p.at(h.place)
	limited.group.Close() // A disk's limits go with it, and the journal sees no write.
	found, err := limited.Read()
	if err != nil || found == (units.DiskRates{}) {
		return err
	}
	return limited.GiveBackAs(h.Own)
}

// adopt puts the agent's limits that the ledger does not name into it, so that they are given back.
func (p *pod) adopt() error {
	paths, err := p.Group.DiskLimited()
	for _, path := range paths {
		group := p.Group.Below(path)
		limits, unread := group.DiskLimits()
		group.Close()
		for device, found := range limits {
			if isMarked(found) {
				// Should the ledger be out of reach, the record in memory is enough to give them back.
				_ = p.at(place{path, device}).Remember()
			}
		}
		err = cmp.Or(err, hold.UnlessGone(unread))
	}
	return err
}
