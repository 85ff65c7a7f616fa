package controller

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/units"
)

// A pod's record can be lost together with its copy: on a kernel that keeps no copies, on a read-only
// tree, or if an agent that wrote none held the pod. Its own values then come from its spec.

// looksHeld reports whether a pod has less than the kubelet would have given it. Without the spec it
// goes by what the agent never writes: the containers' weights, and the QoS class.
func (c *Controller) looksHeld(p *pod, found priority) bool {
	lowest := c.qos.scale.Weight(0)
	if found.idle || p.known && found.weight == lowest && c.qos.scale.Weight(p.spec.Granted()) > lowest {
		return true
	}
	inForce := p.specInForce()
	for _, k := range p.containers {
		limit, named := p.specLimit(k)
		if p.known && (!named || !inForce) { // Reading the sandbox would keep its files open for good.
			continue
		}
		has, err := k.group.Bandwidth()
		if err == nil && (p.known || p.spec.QoS == corev1.PodQOSBestEffort) && has.Limit() > 0 && (limit == 0 || tighter(has, limit.Per(has.Period))) {
			return true
		}
		// A container's weight may be on a steeper scale than its pod's, so only a clear gap counts.
		if !p.known && found.weight == lowest {
			if weight, err := k.group.Weight(); err == nil && weight > c.tree.Scales()[len(c.tree.Scales())-1].Weight(smallRequest) {
				return true
			}
		}
	}
	return false
}

// smallRequest is above any request that a kubelet gives the lowest weight.
const smallRequest units.Millicores = 30

// findUnrecorded marks the pods that are held back, whatever their class, though the ledger does not name them.
func (c *Controller) findUnrecorded(now time.Time) {
	var suspects []*pod
	for id := range c.present {
		p := c.pods[id]
		if p == nil {
			p = c.newPod(id)
		}
		if p.entry == nil && !p.lost {
			p.lost, suspects = true, append(suspects, p)
		}
	}
	c.follow(now)
	for _, p := range suspects {
		if p.group == nil {
			continue
		}
		if found, err := c.readPriority(p); err == nil && c.looksHeld(p, found) {
			c.log.Warn("a pod is held back but not in the ledger", "pod", p.name())
		} else if unlessGone(err) != nil {
			c.log.Warn("cannot tell whether a pod is held back", "pod", p.name(), "error", err)
		} else {
			p.lost = false
			c.forget(p)
		}
	}
	c.follow(now)
}

// rebuild works out a pod's own values from its spec, as the kubelet would.
func (c *Controller) rebuild(p *pod) error {
	podBandwidth, err := p.group.Bandwidth()
	if err != nil {
		return err
	}
	p.entry, p.lost, p.unsaved = p.newEntry(), false, true
	// A pod with a limit and no quota shows that the kubelet sets none.
	quotasOff := p.spec.Limit > 0 && podBandwidth.Limit() == 0
	for _, k := range p.containers {
		limit, ok := p.specLimit(k)
		if !ok {
			continue // The sandbox, or a container that has only just started.
		}
		record := &ledger.Container{Name: k.name, Own: units.Bandwidth{Quota: units.NoQuota, Period: podBandwidth.Period}, Limit: limit, Guessed: true}
		if limit > 0 && !quotasOff {
			record.Own = limit.Per(podBandwidth.Period)
		}
		if !p.directOnly() && c.config.Runtime != nil {
			record.Stored = new(record.Own)
		}
		p.entry.Containers[k.id] = record
	}
	if c.levers.writable {
		p.entry.Weight = c.qos.scale.Weight(p.spec.Granted())
	}
	return nil
}
