package controller

import (
	"cmp"
	"time"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/cpu"
)

// looksHeld reports whether a pod has less than the kubelet would have given it.
func (c *Controller) looksHeld(p *pod, found priority, now time.Time) bool {
	if found.idle {
		return true
	}
	if !p.specInForce(now) {
		return false
	}
	if lowest := c.qos.scale.Weight(0); found.weight == lowest && c.qos.scale.Weight(p.spec.Request) > lowest {
		return true
	}
	for _, k := range p.containers {
		limit, ok := p.specLimit(k)
		if !ok { // Reading the sandbox would keep its files open for good.
			continue
		}
		has, err := k.group.Bandwidth()
		if err == nil && has.Limit() > 0 && (limit == 0 || tighter(has, limit.Per(has.Period))) {
			return true
		}
	}
	return false
}

// rebuild works out a pod's own values when its entry is damaged or gone. From the spec they come
// out as the kubelet's. Without one they come from the cgroup values that the agent never writes:
// the containers' weights, and the pod's quota.
func (c *Controller) rebuild(p *pod) error {
	podBandwidth, err := p.group.Bandwidth()
	if err != nil {
		return err
	}
	p.entry, p.lost, p.unsaved = p.newEntry(), false, true
	var containerWeights cgroups.Weight
	for _, k := range p.containers {
		if weight, err := k.group.Weight(); err == nil && weight > c.qos.scale.Weight(0) {
			containerWeights += weight
		}
		found, err := k.group.Bandwidth()
		if err != nil || k.name == "" && found.Limit() == 0 {
			continue // The sandbox, or a container that was never admitted.
		}
		record := &ledger.Container{Name: k.name, Own: podBandwidth, Guessed: true}
		if limit, ok := p.specLimit(k); ok {
			record.Limit, record.Own.Quota = limit, cpu.NoQuota
			// A pod with a limit and no quota shows that the kubelet sets none.
			if quotasOff := p.spec.Limit > 0 && podBandwidth.Limit() == 0; limit > 0 && !quotasOff {
				record.Own = limit.Per(podBandwidth.Period)
			}
		}
		if !p.directOnly() && c.config.Runtime != nil {
			record.Stored = new(record.Own)
		}
		p.entry.Containers[k.id] = record
	}
	if c.levers.writable {
		p.entry.Weight = c.qos.scale.Weight(p.spec.Request)
		if !p.known {
			p.entry.Weight = min(cmp.Or(containerWeights, p.entry.Weight), c.qos.scale.Weight(1000*cpu.Core))
		}
	}
	return nil
}

// rebuildUnknown stops waiting for the specs of pods whose entry is damaged.
func (c *Controller) rebuildUnknown() {
	for _, p := range c.pods {
		if p.lost && p.group != nil {
			_ = c.rebuild(p) // It stays lost, which Release reports.
		}
	}
}
