package controller

import (
	"cmp"
	"errors"
	"io/fs"
	"time"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// unenforceable says why a BE pod is left alone, or returns "".
func (c *Controller) unenforceable(p *pod) string {
	switch {
	case c.mode == Observe: // Nothing is to be written, so a read-only tree is no obstacle.
	case !c.levers.writable && c.config.Runtime == nil:
		return "the cgroup tree is read-only and there is no runtime socket"
	case !c.levers.writable && p.directOnly():
		return "the cgroup tree is read-only, and a runtime update could take its devices away"
	}
	return ""
}

// directOnly is true of a pod that a runtime update could harm. A RuntimeClass may add devices
// that the spec does not show.
func (p *pod) directOnly() bool { return p.spec.Devices || p.spec.RuntimeClass != "" }

func (c *Controller) shouldHold(p *pod) bool {
	return p.spec.Class == podtracker.BE && c.mode != Observe && c.unenforceable(p) == ""
}

// enforcePod moves a pod one step towards being held or released, and keeps the first failure.
func (c *Controller) enforcePod(p *pod, now time.Time) {
	if p.group == nil {
		return
	}
	var err error
	if p.lost && p.known {
		err = unlessGone(c.rebuild(p))
	}
	switch {
	case p.lost:
	case c.shouldHold(p):
		err = c.hold(p, now)
	case p.entry != nil:
		err = c.release(p, now)
	default:
		c.pretend(p)
	}
	if err != nil && p.err == nil {
		c.log.Error("cannot change a pod; trying again at every tick", "pod", p.name(), "error", err)
	}
	p.err = err
}

func (c *Controller) hold(p *pod, now time.Time) error {
	// The kubelet writes a new pod's weight, reads it back, and only then sets the pod's limits. The
	// idle class at any point before its last write would make it fail, and leave the pod without
	// them. Only the sandbox's cgroup proves that it is done, and nothing runs in the pod before that.
	// A sandboxed runtime may make no such cgroup, and then the pod's use is the proof.
	if p.entry == nil && len(p.containers) == 0 && p.use == 0 {
		return nil
	}
	if p.entry == nil {
		if err := c.enrol(p); err != nil {
			return unlessGone(err)
		}
	}
	err := unlessGone(c.holdPriority(p, now))
	for _, k := range p.containers {
		err = cmp.Or(err, unlessGone(c.holdContainer(p, k, now)))
	}
	if p.unsaved {
		err = cmp.Or(err, c.save(p))
	}
	return err
}

// enrol puts a pod into the ledger, or leaves it untouched.
func (c *Controller) enrol(p *pod) error {
	found, err := c.readPriority(p)
	if err != nil {
		return err
	}
	if c.looksHeld(p, found) {
		if err := c.rebuild(p); err != nil {
			return err
		}
		c.log.Warn("a pod is held back but not in the ledger; its own values will be worked out from its spec", "pod", p.name())
		return nil
	}
	p.entry = p.newEntry()
	if c.levers.priority {
		c.recordWeight(p, found.weight)
	}
	if err := c.save(p); err != nil {
		p.entry, p.unsaved = nil, false
		return err
	}
	for _, k := range p.containers {
		k.quota = 0 // Whatever observe mode planned was never applied.
	}
	c.log.Info("holding a pod back", "pod", p.name(), "rule", p.spec.Rule)
	return nil
}

func (p *pod) newEntry() *ledger.Pod {
	return &ledger.Pod{
		Namespace: p.spec.Namespace, Name: p.spec.Name, Direct: p.directOnly(),
		Request: p.spec.Granted(), Limit: p.spec.Limit, Containers: map[string]*ledger.Container{},
	}
}

// pretend admits containers on paper, so that observe mode reports what enforce mode would do.
func (c *Controller) pretend(p *pod) {
	if c.config.Load == nil || c.unenforceable(p) != "" {
		return
	}
	for _, k := range p.containers {
		if k.pooled() && k.quota == 0 {
			k.quota = c.minimumFor(p, k)
		}
	}
}

// unlessGone drops the error of a cgroup that was removed meanwhile, as cgroups are all the time.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
