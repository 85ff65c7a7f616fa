package cpu

import (
	"cmp"
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/hold"
)

// enforce moves a pod one step towards being held or released.
func (p *pod) enforce(now time.Time) {
	defer p.recount()
	if !p.followed {
		return
	}
	var err error
	if p.Record.Lost && p.known() {
		err = hold.UnlessGone(p.rebuild())
	}
	switch {
	case p.Record.Lost:
	case p.shouldHold():
		err = p.hold(now)
	case p.Record.Data != nil:
		err = p.release(now)
	case p.unenforceable() == "":
		p.planOnly()
	}
	p.Note(err)
	p.setFollowed(p.isBE() || p.Record.Exists())
}

func (p *pod) hold(now time.Time) error {
	if p.Record.Data == nil {
		// The kubelet writes a new pod's weight, reads it back, and only then sets the pod's limits. The
		// idle class at any point before its last write would make it fail, and leave the pod without
		// them. Only the sandbox's cgroup proves that it is done, and nothing runs in the pod before that.
		// A sandboxed runtime may make no such cgroup, and then the pod's use is the proof.
		if len(p.containers) == 0 && p.use == 0 {
			return nil
		}
		if err := p.enrol(); err != nil {
			return hold.UnlessGone(err)
		}
	}
	err := hold.UnlessGone(p.holdPriority(now))
	for _, k := range p.containers {
		err = cmp.Or(err, hold.UnlessGone(k.hold(now)))
	}
	return cmp.Or(err, p.Record.Save())
}

// enrol puts a pod into the ledger, or leaves it untouched.
func (p *pod) enrol() error {
	found, err := p.priority.Read()
	if err != nil {
		return err
	}
	if p.looksHeld(found) {
		if err := p.rebuild(); err != nil {
			return err
		}
		p.Log.Warn("a pod is held back but not in the ledger; its own values will be worked out from its spec",
			"pod", p.Name())
		return nil
	}
	p.priority.Check(found, true)
	record := p.newRecord()
	if p.can.Priority {
		p.recordWeight(record, found.weight)
	}
	if err := p.Record.Begin(record); err != nil {
		return err
	}
	for _, k := range p.containers {
		k.quota = 0 // What was only planned was never applied.
	}
	p.Log.Info("holding a pod back", "pod", p.Name(), "rule", p.spec.Rule)
	return nil
}

func (p *pod) newRecord() *podRecord {
	return &podRecord{
		Namespace: p.spec.Namespace, Name: p.spec.Name, Direct: p.directOnly(),
		Request: p.spec.Granted(), Limit: p.spec.Limit, Containers: map[string]*containerRecord{},
	}
}

// planOnly admits containers on paper, so that an observer reports what it would do.
func (p *pod) planOnly() {
	for _, k := range p.containers {
		if k.pooled() && k.quota == 0 {
			k.quota = k.minimum()
		}
	}
}

// urgent reports whether the pod needs relief to terminate, or a container its admission.
func (p *pod) urgent(now time.Time) bool {
	needsRelief := p.Record.Data != nil && p.spec.Terminating && p.relief == 0
	return needsRelief || slices.ContainsFunc(p.containers, func(k *container) bool {
		return k.pooled() && k.quota == 0 && k.admitAt.After(p.tick.Now) && !k.admitAt.After(now)
	})
}
