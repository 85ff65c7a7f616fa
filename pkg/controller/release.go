package controller

import (
	"cmp"
	"errors"
	"time"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/cpu"
)

// release gives a pod back its own values. The cgroups are put right at once; the pod stays in the
// ledger until the runtime's records are too.
func (c *Controller) release(p *pod, now time.Time) error {
	errs := []error{unlessGone(c.releasePriority(p, now))}
	for _, k := range p.containers {
		errs = append(errs, unlessGone(c.releaseContainer(p, k, now)))
	}
	if p.entry.Weight == 0 && len(p.entry.Containers) == 0 {
		if err := c.ledger.SavePod(p.id, nil); err != nil {
			return err
		}
		p.entry, p.unsaved = nil, false
		c.counters.Releases++
		c.log.Info("released a pod", "pod", p.name())
	}
	return firstOf(errs)
}

func (c *Controller) releaseContainer(p *pod, k *container, now time.Time) error {
	record := p.recordOf(k)
	if record == nil {
		return nil
	}
	if !k.restored {
		c.calls.cancel(k.id)
		k.admission = unchecked
	}
	found, err := p.readBandwidth(k)
	if err != nil {
		return err
	}
	// An update that was already on its way may land after the cgroup has been put right.
	if !k.restored || wasSent(record, found) {
		c.renewQuota(p, k, record, now)
		if err := c.restoreCgroup(p, k, found, record.Own); err != nil {
			return err
		}
		k.restored, k.quota, k.expected = true, 0, cpu.Bandwidth{}
	}
	switch {
	case record.Stored == nil || k.exited:
		delete(p.entry.Containers, k.id)
		p.unsaved = true
	case c.config.Runtime != nil && c.calls.current(k.id) == nil:
		c.calls.submit(&call{id: k.id, purpose: toRestore, update: *record.Stored, onlyIf: leftByAgent(*record)})
	}
	return nil
}

// leftByAgent tells the agent's own values in a runtime's record from those set after them.
func leftByAgent(record ledger.Container) func(cpu.Bandwidth) bool {
	own := *record.Stored
	return func(stored cpu.Bandwidth) bool {
		return record.Guessed && tighter(stored, own) || wasSent(&record, stored) && stored != own
	}
}

// onRestored leaves the cgroup to be put right once more: an admission that was still on its way
// may have overtaken the first time.
func (c *Controller) onRestored(p *pod, k *container, r result) {
	record := p.recordOf(k)
	if !r.gone && !r.updated && !near(r.state.Bandwidth, *record.Stored) {
		record.Own = r.state.Bandwidth // It was resized while no agent was looking.
	}
	record.Stored, record.Sent, k.restored = nil, nil, false
}

func (c *Controller) restoreCgroup(p *pod, k *container, found, own cpu.Bandwidth) error {
	switch {
	case found == own:
		return nil
	case !c.levers.writable && p.recordOf(k).Stored == nil && !near(found, own):
		return errors.New("the cgroup tree is read-only")
	case !c.levers.writable:
		return nil
	}
	c.counters.CgroupWrites++
	err := k.group.SetBandwidth(own)
	if p.readCeiling(); err != nil && p.ceiling > 0 && own.Limit() > p.ceiling {
		return k.group.SetBandwidth(p.ceiling.Per(own.Period)) // The pod has shrunk since, and v1 enforces that.
	}
	return err
}

func (c *Controller) whyUnreleased(p *pod) error {
	if p.lost {
		return errors.New("its entry in the ledger is damaged, and its cgroup cannot be read")
	}
	if p.err == nil && c.config.Runtime == nil {
		return errors.New("its cgroups are restored, but the runtime's record of it needs the runtime's socket")
	}
	return cmp.Or(p.err, c.runtimeErr, errors.New("its cgroups are restored, but the runtime has not confirmed its record"))
}
