package controller

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/units"
)

// admission is how far the runtime's record of a container is from holding the minimum quota. With
// that in place, whatever wipes the agent's direct writes falls back to the minimum.
type admission int

const (
	unchecked admission = iota
	underWay
	done
)

const (
	// runtimePatience is how long a slow runtime may delay a new container's quota.
	runtimePatience = 2 * time.Second
	maxReadBacks    = 3
	// With the backoff, the tenth attempt comes five seconds after the first.
	loggedRefusal = 10
)

// admit puts a container into the ledger and plans the minimum for it, once that is due.
func (c *Controller) admit(p *pod, k *container, now time.Time) (bool, error) {
	if !c.admissionDue(k, now) {
		return false, nil
	}
	if c.readCPUs(p, k); k.exclusive {
		return false, nil
	}
	own, err := k.group.Bandwidth()
	if err != nil {
		return false, err
	}
	limit, _ := p.specLimit(k)
	if !p.specInForce() { // The spec may not be what own came from.
		limit = own.Limit()
	}
	p.entry.Containers[k.id] = &ledger.Container{Name: k.name, Own: own, Limit: limit}
	if err := c.save(p); err != nil {
		delete(p.entry.Containers, k.id)
		return false, err
	}
	c.counters.Admissions++
	p.readCeiling()
	k.quota, k.freshUntil = c.firstQuota(p, k)
	k.admission, k.patience, k.releasing, k.expected = unchecked, now.Add(runtimePatience), false, units.Bandwidth{}
	return true, nil
}

// ask has the runtime say what an unknown cgroup is, well before the kubelet's status would.
func (c *Controller) ask(p *pod, k *container) {
	if c.config.Runtime != nil && k.name == "" && !k.asked && c.shouldHold(p) {
		k.asked = true
		c.calls.submit(&call{id: k.id, purpose: toIdentify})
	}
}

// check starts the runtime's part of an admission, with a look at its record.
func (c *Controller) check(p *pod, k *container) {
	record := p.recordOf(k)
	k.nests = k.nests || c.hasNested(k)
	// crun's inner cgroup keeps its quota through a daemon-reload, so it does not need the record.
	needless := c.levers.writable && record.Stored == nil && c.unitKeepsQuota(k, record.Own)
	if c.config.Runtime == nil || k.direct || p.directOnly() || c.mayNest(p, k) || needless {
		k.admission = done
		return
	}
	k.admission, k.readBacks = underWay, 0
	c.calls.submit(&call{id: k.id, purpose: toCheck})
}

func (c *Controller) onResult(r result, now time.Time) {
	if c.calls.current(r.id) != r.call {
		return // It was replaced or cancelled meanwhile.
	}
	c.journal.Sync()
	// A failed update is about one container, and says nothing of the runtime.
	if r.err == nil || !r.state.Running {
		c.noteRuntime(r.err)
	}
	p, k := c.findContainer(r.id)
	if r.err != nil {
		if k == nil || !r.state.Running {
			return
		}
		// A few failures are normal for a container that exits just then.
		if k.refusals++; k.refusals == loggedRefusal {
			c.log.Warn("the runtime refused an update; trying again", "pod", p.name(), "container", k.name, "error", r.err)
		}
		return
	}
	c.calls.cancel(r.id)
	if k == nil {
		return
	}
	record := p.recordOf(k)
	switch {
	case r.purpose == toIdentify:
		if !r.gone {
			c.identify(k, r.state.Name, r.state.Started, now)
		}
	case record == nil:
	case r.purpose == toRestore:
		c.onRestored(p, record, r, now)
	case r.gone || r.state.Immutable:
		k.direct, k.admission = true, done
	case r.purpose == toCheck:
		c.onChecked(p, k, record, r.state.Bandwidth)
		if k.admission == unchecked {
			return // The ledger cannot be written. The next tick tries again.
		}
	default:
		c.readBack(k, r.call, now)
	}
	c.enforcePod(p, now)
}

func (c *Controller) onChecked(p *pod, k *container, record *ledger.Container, stored units.Bandwidth) {
	if wasSent(record, stored) {
		// The next send keeps only the last value, which must be the one that the runtime holds.
		if !near(record.Sent[len(record.Sent)-1], stored) {
			slices.Reverse(record.Sent)
		}
		k.admission = done
		return
	}
	switch {
	case record.Stored != nil:
		if p.setByKubelet(k, *record)(stored) {
			p.takeResize(record, stored)
		}
	case tighter(stored, record.Own): // An admission that the ledger has lost.
		record.Stored, record.Guessed = new(record.Own), true
	default:
		record.Stored = &stored
	}
	minimum, err := c.minimumBandwidth(p, k)
	if err == nil {
		err = c.send(p, k, toAdmit, minimum)
	}
	if err != nil {
		k.admission = unchecked
	}
}

// readBack makes sure that an update reached the cgroup. Once direct writes have taken over, the
// cgroup no longer shows that.
func (c *Controller) readBack(k *container, sent *call, now time.Time) {
	found, err := k.group.Bandwidth()
	missed := err == nil && !near(found, sent.update) && (now.Before(k.patience) || !c.levers.writable)
	if k.readBacks++; missed && k.readBacks < maxReadBacks {
		c.calls.submit(new(*sent))
		return
	}
	if missed {
		c.log.Warn("the runtime accepted a quota but did not apply it", "container", k.name, "sent", sent.update, "found", found)
		k.direct = true
	}
	k.admission, k.expected, k.readBacks = done, found, 0
}
