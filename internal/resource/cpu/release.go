package cpu

import (
	"cmp"
	"errors"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func (c *part) Release(now time.Time) (left []error, mayFinish bool) {
	c.prepare(now)
	if c.leaveBy.IsZero() {
		c.leaveBy = now.Add(resizeWindow)
	}
	c.enforce(c.byName(), now)
	for _, p := range c.byName() {
		if p.Record.Exists() {
			mayFinish = mayFinish || !p.Record.Lost && (c.can.Runtime || p.awaitsKubelet(now))
		}
	}
	left = c.pods.Unreleased((*pod).whyUnreleased)
	if c.weights.err != nil {
		return append(left, c.weights.err), true
	}
	return left, mayFinish
}

func (p *pod) whyUnreleased() error {
	switch {
	case p.Record.Lost:
		return errors.New("it is held back, and the ledger has no sound record of it: " +
			"set --state-dir to the agent's, or set --node-name where the API server can be reached, " +
			"so that the pod's own values can be worked out")
	case !p.can.Runtime:
		return errors.New("its cgroups are restored, but the runtime's record of it needs the runtime's socket")
	}
	return cmp.Or(p.calls.down, errors.New("its cgroups are restored, but the runtime has not confirmed its record"))
}

// release gives a pod back its own values. The cgroups are put right at once. The pod stays in the
// ledger until the runtime's records are too, and until the kubelet has answered any resize.
func (p *pod) release(now time.Time) error {
	err := hold.UnlessGone(p.releasePriority(now))
	for _, k := range p.containers {
		err = cmp.Or(err, hold.UnlessGone(k.release(now)))
	}
	if p.Record.Data.Weight == 0 && len(p.Record.Data.Containers) == 0 {
		return cmp.Or(p.Record.Release(), err)
	}
	return err
}

func (k *container) release(now time.Time) error {
	p, record := k.pod, k.record()
	if record == nil {
		return nil
	}
	begun := k.on(releaseBegun)
	if begun {
		p.calls.cancel(k.id)
		k.quota = 0
	}
	found, err := k.bandwidth.Read()
	if err != nil {
		return err
	}
	k.renewQuota(record)
	if p.awaitsKubelet(now) {
		// The lower of the old and the new limit is in nobody's way. Anything higher is the kubelet's.
		meanwhile := record.Own
		if limit := k.limit(); limit > 0 && limit < meanwhile.Limit() {
			meanwhile = limit.Per(meanwhile.Period)
		}
		if !tighter(found, meanwhile) {
			return nil
		}
		return k.restoreCgroup(found, meanwhile)
	}
	// This runs until the end, since an admission that was already on its way may still land.
	if err := k.restoreCgroup(found, record.Own); err != nil {
		return err
	}
	switch {
	case record.Stored == nil || k.state == exited:
		delete(p.Record.Data.Containers, k.id)
		p.Record.Changed()
		k.on(released)
	case p.can.Runtime && !p.calls.has(k.id):
		p.calls.submit(k.restoreCall(record))
	}
	return nil
}

func (k *container) restoreCgroup(found, own units.Bandwidth) error {
	switch {
	case k.pod.can.Writable:
		return k.restoreNested(k.bandwidth.GiveBackAs(own))
	case k.record().Stored == nil && !near(found, own):
		return errors.New(stats.ReadOnly)
	}
	return nil
}

// beyondAnyNode is a limit that no container can reach.
const beyondAnyNode = 8192 * units.Core

// restoreCall sends a container's own value whatever the runtime's record shows, unless the kubelet
// has set a later one. CRI-O forgets an update that systemd still holds. No limit goes as a quota of -1,
// and not as its original 0, which a runtime reads as unchanged.
func (k *container) restoreCall(record *containerRecord) *call {
	resized := k.setByKubelet(*record)
	notResized := func(stored units.Bandwidth) bool { return !resized(stored) }
	restore := &call{id: k.id, purpose: toRestore, update: *record.Stored, onlyIf: notResized}
	if k.unitKeepsQuota(*record.Stored) {
		restore.first = cmp.Or(k.pod.ceiling, beyondAnyNode).Per(record.Stored.Period)
	}
	return restore
}

// unitKeepsQuota reports whether the runtime could not take a quota back. Given "no quota", crun
// leaves the systemd unit's as it is, and each daemon-reload writes it to the cgroup again.
func (k *container) unitKeepsQuota(own units.Bandwidth) bool {
	return own.Limit() == 0 && k.pod.Cgroups.Driver == cgroups.Systemd && k.group.HasInner()
}

// onRestored ends the runtime's part of a release, unless a resize has crossed it.
func (k *container) onRestored(record *containerRecord, r result, now time.Time) {
	switch {
	case r.updated && (r.update != *record.Stored || k.pod.awaitsKubelet(now)):
		return
	case !r.gone && !r.onlyIf(r.state.Bandwidth):
		k.takeResize(record, r.state.Bandwidth)
	}
	record.Stored, record.Sent = nil, nil
}
