package cpu

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/pkg/units"
)

// A pod's record can be lost together with its copy: on a kernel that keeps no copies, on a read-only
// tree, or if an agent that wrote none held the pod. Its own values then come from its spec.

// smallRequest is above any request that a kubelet gives the lowest weight.
const smallRequest units.Millicores = 30

// looksHeld reports whether a pod has less than the kubelet would have given it. Without the spec it
// goes by what the agent never writes: the containers' weights, and the QoS class.
// A placed pod with a limit then looks held too, until its spec is known.
func (p *pod) looksHeld(found priority) bool {
	lowest, known := p.scale.Weight(0), p.known()
	if found.idle || known && found.weight == lowest && p.scale.Weight(p.spec.Granted()) > lowest {
		return true
	}
	return slices.ContainsFunc(p.containers, func(k *container) bool {
		return k.quotaLooksHeld() || !known && found.weight == lowest && k.hasMoreThanLowestWeight()
	})
}

func (k *container) quotaLooksHeld() bool {
	p := k.pod
	limit, named := k.specLimit()
	// A BestEffort pod is known to have no limits. Reading the sandbox would keep its files open for good.
	limitIsKnown := named && p.specInForce() || !p.known() && p.Source.QoS == corev1.PodQOSBestEffort
	if !limitIsKnown {
		return false
	}
	has, err := k.group.Bandwidth()
	return err == nil && has.Limit() > 0 && (limit == 0 || tighter(has, limit.Per(has.Period)))
}

// hasMoreThanLowestWeight counts only a clear gap, since a container's scale may be steeper than its pod's.
func (k *container) hasMoreThanLowestWeight() bool {
	scales := k.pod.Cgroups.Scales()
	weight, err := k.group.Weight()
	return err == nil && weight > scales[len(scales)-1].Weight(smallRequest)
}

// Audit marks the pods that are held back as lost, whatever their class.
func (c *part) Audit(now time.Time) {
	c.prepare(now)
	for _, p := range c.byName() {
		if p.Group == nil || p.Record.Exists() {
			continue
		}
		p.Record.Lost = true // So that it has containers to look at.
		p.update(now)
		if found, err := p.priority.Read(); err == nil && p.looksHeld(found) {
			c.Log.Warn("a pod is held back but not in the ledger", "pod", p.Name())
		} else if hold.UnlessGone(err) != nil {
			c.Log.Warn("cannot tell whether a pod is held back", "pod", p.Name(), "error", err)
		} else {
			p.Record.Lost = false
			p.update(now)
		}
	}
}

// rebuild works out a pod's own values from its spec, as the kubelet would.
func (p *pod) rebuild() error {
	podBandwidth, err := p.Group.Bandwidth()
	if err != nil {
		return err
	}
	p.Record.Data, p.Record.Lost = p.newRecord(), false
	p.Record.Changed()
	// A pod with a limit and no quota shows that the kubelet sets none.
	quotasOff := p.spec.Limit > 0 && p.spec.CgroupHasLimits() && podBandwidth.Limit() == 0
	for _, k := range p.containers {
		limit, ok := k.specLimit()
		if !ok {
			continue // The sandbox, or a container that has only just started.
		}
		noQuota := units.Bandwidth{Quota: units.NoQuota, Period: podBandwidth.Period}
		record := &containerRecord{Name: k.name, Own: noQuota, Limit: limit, Guessed: true}
		if limit > 0 && !quotasOff {
			record.Own = limit.Per(podBandwidth.Period)
		}
		if !p.directOnly() && p.can.Runtime {
			record.Stored = new(record.Own)
		}
		p.Record.Data.Containers[k.id] = record
		k.on(recorded)
	}
	if p.can.Writable {
		p.Record.Data.Weight = p.scale.Weight(p.spec.Granted())
	}
	return nil
}
