package controller

import (
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
)

// priority is a pod's rank among its siblings: the idle class, or a weight. The zero value is unknown.
type priority struct {
	idle   bool
	weight cgroups.Weight
}

func (c *Controller) readPriority(p *pod) (priority, error) {
	if c.levers.kernelIdle {
		if idle, err := p.group.Idle(); idle || err != nil {
			return priority{idle: idle}, err
		}
	}
	weight, err := p.group.Weight()
	return priority{weight: weight}, err
}

func (c *Controller) holdPriority(p *pod, now time.Time) error {
	if !c.levers.priority {
		return c.releasePriority(p, now)
	}
	found, err := c.readPriority(p)
	if err != nil {
		return err
	}
	if p.entry.Weight == 0 { // Released and held again, or held so far without this lever.
		own := found.weight
		if found.idle {
			own = c.qos.scale.Weight(p.spec.Granted())
		}
		c.recordWeight(p, own)
	}
	renewed := c.renewWeight(p)

	// The kubelet cannot resize a pod in the idle class. The lowest weight stands in meanwhile.
	want := priority{idle: true}
	if !c.mayIdle(p) || p.relief > 0 || p.resizing(now) {
		want = priority{weight: c.qos.scale.Weight(p.relief)}
	}
	if found == want {
		p.priority = want
		return nil
	}
	if p.priority != (priority{}) && found != p.priority && !renewed && !p.resizing(now) {
		c.noteDrift(p, "priority")
	}
	if p.relief > 0 && p.entry.Written != want.weight {
		p.entry.Written, p.unsaved = want.weight, true
	}
	// Leaving the idle class loses nothing that the ledger lacks, and must work on a full disk.
	if p.unsaved {
		if err := c.save(p); err != nil && p.priority == (priority{}) && !found.idle {
			return err
		}
	}
	return c.writePriority(p, found, want)
}

func (c *Controller) writePriority(p *pod, found, want priority) error {
	c.counters.CgroupWrites++
	p.priority = priority{}
	if found.idle != want.idle {
		if err := p.group.SetIdle(want.idle); err != nil {
			return err
		}
	}
	if !want.idle {
		if err := p.group.SetWeight(want.weight); err != nil {
			return err
		}
	}
	p.priority = want
	return nil
}

func (c *Controller) releasePriority(p *pod, now time.Time) error {
	if p.entry.Weight == 0 {
		return nil
	}
	found, err := c.readPriority(p)
	if err != nil {
		return err
	}
	c.renewWeight(p)
	// Without the kubelet's word, a weight that the agent cannot have left is taken for a later resize.
	waiting := c.awaitsKubelet(p, now)
	ours := found.idle || found.weight == c.qos.scale.Weight(0) || found.weight == p.entry.Written || found.weight == c.tree.DefaultWeight()
	if own := (priority{weight: p.entry.Weight}); found != own && (ours || p.known && !waiting) {
		if err := c.writePriority(p, found, own); err != nil {
			return err
		}
	}
	if p.priority = (priority{}); !waiting {
		p.entry.Weight, p.unsaved = 0, true
	}
	return nil
}
