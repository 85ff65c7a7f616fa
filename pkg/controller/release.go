package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// Release gives every pod in the ledger back what the kubelet had set, and returns how many there
// were. What it cannot finish before ctx ends stays in the ledger.
func (c *Controller) Release(ctx context.Context) (int, error) {
	c.mode, c.leaveBy = Observe, time.Now().Add(resizeWindow)
	c.journal.Close()
	before := c.counters.Releases
	retry := time.NewTicker(200 * time.Millisecond)
	defer retry.Stop()
	for {
		if c.config.Pods != nil {
			c.takeSnapshot()
		}
		c.rescanAll()
		c.reconcile(time.Now())
		unfinished, mayFinish := c.unreleased(time.Now())
		if len(unfinished) == 0 || !mayFinish || ctx.Err() != nil {
			return int(c.counters.Releases - before), errors.Join(unfinished...)
		}
		for waiting := true; waiting; {
			select {
			case result := <-c.calls.results:
				c.onResult(result, time.Now())
				waiting = !c.calls.empty()
			case <-retry.C:
				waiting = false
			}
		}
	}
}

// Restore is [Controller.Release] for a node whose agent has gone. It also looks at every pod that the
// ledger does not name, so that no error means that none is held back. It uses Pods, if set, to
// work out the values of pods whose record is lost.
func (c *Controller) Restore(ctx context.Context) (int, error) {
	if c.config.Pods != nil {
		c.takeSnapshot()
	}
	c.follow(time.Now())
	c.learnScale()
	c.findUnrecorded(time.Now())
	return c.Release(ctx)
}

// unreleased says what is left to release, and whether waiting can help.
func (c *Controller) unreleased(now time.Time) (unfinished []error, mayFinish bool) {
	for _, p := range c.pods {
		if p.entry != nil || p.lost {
			unfinished = append(unfinished, fmt.Errorf("%s: %w", p.name(), c.whyUnreleased(p)))
			mayFinish = mayFinish || !p.lost && (c.config.Runtime != nil || c.awaitsKubelet(p, now))
		}
	}
	if c.listErr != nil {
		unfinished, mayFinish = append(unfinished, fmt.Errorf("list the pods' cgroups: %w", c.listErr)), true
	}
	if c.qos.err != nil {
		unfinished, mayFinish = append(unfinished, c.qos.err), true
	}
	return unfinished, mayFinish
}

func (c *Controller) whyUnreleased(p *pod) error {
	switch {
	case p.err != nil:
		return p.err
	case p.lost:
		return errors.New("it is held back, and the ledger has no sound record of it: set --state-dir to the agent's, " +
			"or set --node-name where the API server can be reached, so that the pod's own values can be worked out")
	case c.config.Runtime == nil:
		return errors.New("its cgroups are restored, but the runtime's record of it needs the runtime's socket")
	}
	return cmp.Or(c.runtimeErr, errors.New("its cgroups are restored, but the runtime has not confirmed its record"))
}

// release gives a pod back its own values. The cgroups are put right at once. The pod stays in the
// ledger until the runtime's records are too, and until the kubelet has answered any resize.
func (c *Controller) release(p *pod, now time.Time) error {
	errs := []error{unlessGone(c.releasePriority(p, now))}
	for _, k := range p.containers {
		errs = append(errs, unlessGone(c.releaseContainer(p, k, now)))
	}
	if p.entry.Weight == 0 && len(p.entry.Containers) == 0 {
		if err := c.erase(p); err != nil {
			return err
		}
		p.entry, p.unsaved = nil, false
		c.counters.Releases++
		c.log.Info("released a pod", "pod", p.name())
	}
	return cmp.Or(errs...)
}

func (c *Controller) releaseContainer(p *pod, k *container, now time.Time) error {
	record := p.recordOf(k)
	if record == nil {
		return nil
	}
	if !k.releasing {
		c.calls.cancel(k.id)
		k.releasing, k.admission, k.quota = true, unchecked, 0
	}
	found, err := p.readBandwidth(k)
	if err != nil {
		return err
	}
	c.renewQuota(p, k, record)
	if c.awaitsKubelet(p, now) {
		// The lower of the old and the new limit is in nobody's way. Anything higher is the kubelet's.
		meanwhile := record.Own
		if limit := p.limitOf(k); limit > 0 && limit < meanwhile.Limit() {
			meanwhile = limit.Per(meanwhile.Period)
		}
		if !tighter(found, meanwhile) {
			return nil
		}
		return c.restoreCgroup(p, k, found, meanwhile)
	}
	// This runs until the end, since an admission that was already on its way may still land.
	if err := c.restoreCgroup(p, k, found, record.Own); err != nil {
		return err
	}
	switch {
	case record.Stored == nil || k.exited:
		delete(p.entry.Containers, k.id)
		p.unsaved = true
	case c.config.Runtime != nil && c.calls.current(k.id) == nil:
		c.calls.submit(c.restoreCall(p, k, record))
	}
	return nil
}

// beyondAnyNode is a limit that no container can reach.
const beyondAnyNode = 8192 * units.Core

// restoreCall sends a container's own value whatever the runtime's record shows, unless the kubelet
// has set a later one. CRI-O forgets an update that systemd still holds.
func (c *Controller) restoreCall(p *pod, k *container, record *ledger.Container) *call {
	resized := p.setByKubelet(k, *record)
	restore := &call{id: k.id, purpose: toRestore, update: *record.Stored, onlyIf: func(stored units.Bandwidth) bool { return !resized(stored) }}
	if c.unitKeepsQuota(k, *record.Stored) {
		restore.first = cmp.Or(p.ceiling, beyondAnyNode).Per(record.Stored.Period)
	}
	return restore
}

// unitKeepsQuota reports whether the runtime could not take a quota back. Given "no quota", crun
// leaves the systemd unit's as it is, and each daemon-reload writes it to the cgroup again.
func (c *Controller) unitKeepsQuota(k *container, own units.Bandwidth) bool {
	return own.Limit() == 0 && c.tree.Driver == cgroups.Systemd && k.group.HasInner()
}

// onRestored ends the runtime's part of a release, unless a resize has crossed it.
func (c *Controller) onRestored(p *pod, record *ledger.Container, r result, now time.Time) {
	switch {
	case r.updated && (r.update != *record.Stored || c.awaitsKubelet(p, now)):
		return
	case !r.gone && !r.onlyIf(r.state.Bandwidth):
		p.takeResize(record, r.state.Bandwidth)
	}
	record.Stored, record.Sent = nil, nil
}

func (c *Controller) restoreCgroup(p *pod, k *container, found, own units.Bandwidth) error {
	switch {
	case c.levers.writable:
		return c.setBandwidth(p, k, found, own)
	case p.recordOf(k).Stored == nil && !near(found, own):
		return errors.New("the cgroup tree is read-only")
	}
	return nil
}
