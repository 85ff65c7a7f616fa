package controller

import (
	"cmp"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/cpu"
)

// rebuild works out a pod's own values when its entry is damaged or gone. From the spec they come
// out as the kubelet's. Without one they come from the cgroup values that the agent never writes:
// the containers' weights, and the pod's quota.
func (c *Controller) rebuild(p *pod) {
	podBandwidth, err := p.group.Bandwidth()
	if err != nil {
		return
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
}

// rebuildUnknown stops waiting for the specs of pods whose entry is damaged.
func (c *Controller) rebuildUnknown() {
	for _, p := range c.pods {
		if p.lost && p.group != nil {
			c.rebuild(p)
		}
	}
}
