package memory

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// resizeWindow is how long the agent keeps out of the kubelet's way after a change of the spec.
const resizeWindow = 5 * time.Second

// podRecord is format 1 of the ledger's folder for memory. Fields may only be added.
type podRecord struct {
	// Own is what the cgroup had in place of a bound, and Limit the spec's limit that this stands for.
	Own   units.Bytes `json:"own"`
	Limit units.Bytes `json:"limit"`
}

// UnmarshalJSON refuses a record that is not safe to use.
func (r *podRecord) UnmarshalJSON(text []byte) error {
	type plain podRecord
	if err := json.Unmarshal(text, (*plain)(r)); err != nil || r.Own > 0 {
		return err
	}
	return errors.New("it has no value of its own")
}

// Every bound is boundMark above a whole MiB, and so a whole number of pages of any size. On v1 the kubelet
// writes the same file in a resize, perhaps while no agent runs, and the mark tells its values from the agent's.
const boundMark = 768 * units.KiB

func asBound(amount units.Bytes) units.Bytes { return amount - amount%units.MiB + boundMark }

func isBound(value units.Bytes) bool { return value%units.MiB == boundMark }

func (p *pod) boundValue() hold.Value[units.Bytes] {
	return hold.NewValue(p.Record, hold.Control[units.Bytes]{
		Name: "memory bound", Write: func(want units.Bytes) error { return p.writer.write(want, p.use.Total()) },
		Read: func() (units.Bytes, error) {
			if want, writing := p.writer.underWay(); writing {
				return want, nil
			}
			return p.Group.MemoryBound()
		},
		Own: func() (units.Bytes, bool) { return cmp.Or(p.Record.Data, &podRecord{}).Own, p.Record.Data != nil },
	})
}

// specLimit returns the limit that the kubelet gives the pod's cgroup, or 0 if the spec is unknown.
func (p *pod) specLimit() units.Bytes {
	switch spec := p.spec; {
	case spec == nil:
		return 0
	case spec.MemoryLimit == 0 || !spec.CgroupHasLimits():
		return units.NoLimit
	default:
		return spec.MemoryLimit - spec.MemoryLimit%units.Bytes(os.Getpagesize())
	}
}

func (p *pod) resizing(now time.Time) bool {
	spec := p.spec
	underWay := spec != nil && (spec.Resize == podtracker.ResizeInProgress || spec.Resize == podtracker.ResizeUnseen)
	return underWay || now.Before(p.resizeUntil)
}

// confine gives the pod the bound of the plan, or takes it away.
func (p *pod) confine(now time.Time) {
	missed, err := p.writer.outcome()
	if missed {
		p.bound.Forget()
		p.Note(err)
	}
	p.unchecked = false
	switch want := p.wantedBound(now); {
	case want < p.specLimit():
		p.Note(p.hold(want))
	case p.Record.Exists():
		p.Note(p.release(now))
	default:
		p.Note(nil)
	}
}

// mayBound is false until something runs in a new pod, since the kubelet may not have set its limit.
func (p *pod) mayBound(now time.Time) bool {
	return p.active && p.writable && p.Holder.Holding() && p.expendable() && p.use.Anon > 0 && !p.resizing(now)
}

func (p *pod) wantedBound(now time.Time) units.Bytes {
	has := p.bound.Left()
	switch {
	case !p.mayBound(now):
		return units.NoLimit
	case p.kill != nil: // A victim has been given CPU, and runs on until the signal reaches it.
		most := asBound(max(p.kill.total, p.latest) + reclaimStep + units.MiB)
		if isBound(has) {
			return min(has, most)
		}
		return most
	}
	want := p.plan.Bounds.For(p.describe(now), has)
	if p.cacheAsked > 0 && !p.sensor.v1 {
		want = min(want, policy.BoundForCache(p.use.Held(), p.cacheAsked, has))
	}
	if want == units.NoLimit {
		return want
	}
	return asBound(want)
}

// boundIsUrgent reports whether the pod's bound cannot wait for a tick.
func (p *pod) boundIsUrgent(now time.Time) bool {
	has := p.bound.Left()
	mayChange := isBound(has) || p.kill != nil || p.plan.Bounds.Room > 0
	if !mayChange || !p.mayBound(now) || p.Err != nil {
		return false
	}
	want := p.wantedBound(now)
	// A pod whose own limit is tighter has no bound, and needs none.
	unchanged := want == has || !isBound(has) && want >= p.specLimit()
	return !unchanged && (p.kill != nil || p.plan.Bounds.Urgent(p.describe(now), has))
}

func (p *pod) hold(want units.Bytes) error {
	found, err := p.bound.Read()
	if err != nil {
		return err
	}
	if p.Record.Data == nil {
		if err := p.enrol(found); err != nil {
			return err
		}
	}
	p.renew(found)
	if p.oom == nil && p.Cgroups.Version == cgroups.V1 {
		p.oom, _ = p.Group.WatchOOM() // Without it, such a death is only not reported.
	}
	return cmp.Or(p.bound.Hold(min(want, p.Record.Data.Own)), p.Record.Save())
}

// enrol puts the pod into the ledger. If it has a bound already, the record of that is lost.
func (p *pod) enrol(found units.Bytes) error {
	switch {
	case !isBound(found):
	case p.Cgroups.Version == cgroups.V2:
		found = units.NoLimit
	case p.specLimit() == 0:
		return errors.New("its memory is bounded, and the ledger has no sound record of it: " +
			"set --state-dir to the agent's, or set --node-name where the API server can be reached, " +
			"so that the pod's own limit can be worked out")
	default:
		found = p.specLimit()
	}
	p.bound.Forget()
	record := &podRecord{Own: found, Limit: p.specLimit()}
	if p.spec != nil && p.spec.Resize != podtracker.ResizeNone {
		record.Limit = found // The spec may not be what it came from.
	}
	p.Record.Lost = false
	return p.Record.Begin(record)
}

// renew follows a resize, which on v1 changes the value to give back. It reports whether that value is certain.
func (p *pod) renew(found units.Bytes) (certain bool) {
	record, spec := p.Record.Data, p.spec
	switch {
	case p.Cgroups.Version == cgroups.V2 || p.specLimit() == record.Limit:
		return true
	case spec != nil && spec.Resize == podtracker.ResizeNone:
		record.Own, record.Limit = p.specLimit(), p.specLimit()
	case !isBound(found) && found != record.Own:
		record.Own, record.Limit = found, found
	default:
		return false
	}
	p.Record.Changed()
	return true
}

// release gives the pod its own value. While the agent runs, it stays in the ledger until the kubelet has
// answered a resize: the two may have written at the same moment.
func (p *pod) release(now time.Time) error {
	found, err := p.bound.Read()
	if err == nil && p.Record.Data == nil {
		err = p.enrol(found)
	}
	if err != nil {
		return err
	}
	p.unwatchOOM()
	p.closeContainers()
	certain := p.renew(found)
	if isBound(found) || certain && !p.resizing(now) {
		if err := p.bound.GiveBack(); err != nil {
			return err
		}
	}
	if _, writing := p.writer.underWay(); writing || p.active && p.resizing(now) {
		return p.Record.Save()
	}
	p.bound.Forget()
	return p.Record.Drop()
}
