package controller

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/cpu"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// A resize changes what release must give back. The spec alone cannot say so, since it also shows
// resizes that were never granted. The ledger is renewed on either of two proofs: the kubelet is seen
// to write the spec's value, or it has had time to object and reports nothing outstanding.

// resizeWindow is how long the kubelet gets to answer a change of the spec.
const resizeWindow = 5 * time.Second

func (p *pod) resizing(now time.Time) bool {
	return p.spec.Resize == podtracker.ResizeInProgress || now.Before(p.resizeUntil)
}

func (p *pod) specInForce(now time.Time) bool {
	return p.spec.Resize == podtracker.ResizeNone && !p.resizing(now)
}

// recordWeight notes a pod's own weight. If it predates a resize that is still outstanding, the
// request is left unknown, so that the resize renews it.
func (c *Controller) recordWeight(p *pod, own cgroups.Weight, now time.Time) {
	p.entry.Weight, p.entry.Request, p.entry.Limit, p.unsaved = own, p.spec.Request, p.spec.Limit, true
	if p.specInForce(now) {
		c.detectScale(p.spec.Request, own)
	} else if own != c.qos.scale.Weight(p.spec.Request) {
		p.entry.Request = 0
	}
}

func (c *Controller) renewWeight(p *pod, found priority, now time.Time) bool {
	if !p.known || p.entry.Request == p.spec.Request && p.entry.Limit == p.spec.Limit {
		return false
	}
	weight := c.qos.scale.Weight(p.spec.Request)
	seen := found.weight == weight && found != p.priority && weight != p.entry.Written && p.entry.Request != p.spec.Request
	if !seen && !p.specInForce(now) {
		return false
	}
	if p.entry.Request != p.spec.Request {
		p.entry.Weight = weight
	}
	p.entry.Request, p.entry.Limit, p.unsaved = p.spec.Request, p.spec.Limit, true
	return true
}

// specLimit returns the limit from which the kubelet sets a container's quota.
func (p *pod) specLimit(k *container) (cpu.Millicores, bool) {
	spec, ok := p.specOf(k)
	if spec.Limit == 0 && spec.Kind != podtracker.Ephemeral {
		return p.spec.Limit, ok // A pod-level limit is handed down.
	}
	return spec.Limit, ok
}

func (c *Controller) renewQuota(p *pod, k *container, record *ledger.Container, now time.Time) {
	limit, ok := p.specLimit(k)
	if !ok || limit == record.Limit {
		return
	}
	switch {
	case limit > 0 && near(k.foreign, limit.Per(k.foreign.Period)) && !wasSent(record, k.foreign):
		record.Own = k.foreign
	case !p.specInForce(now):
		return
	case limit == 0:
		record.Own.Quota = cpu.NoQuota
	case record.Own.Quota != cpu.NoQuota: // Else the kubelet sets no quotas.
		record.Own = limit.Per(record.Own.Period)
	}
	record.Limit, p.unsaved, k.foreign = limit, true, cpu.Bandwidth{}
	if record.Stored != nil {
		record.Stored, k.admission = new(record.Own), unchecked
	}
}

// near allows for the systemd driver, which rounds a quota up to a hundredth of a CPU.
func near(a, b cpu.Bandwidth) bool {
	if a.Period != b.Period || a.Period == 0 || a.Quota <= 0 || b.Quota <= 0 {
		return a == b
	}
	return max(a.Quota-b.Quota, b.Quota-a.Quota) < a.Period/100
}

// tighter reports whether a allows less than b, by more than rounding.
func tighter(a, b cpu.Bandwidth) bool {
	return a.Limit() > 0 && (b.Limit() == 0 || a.Limit() < b.Limit()) && !near(a, b)
}

func wasSent(record *ledger.Container, b cpu.Bandwidth) bool {
	return slices.ContainsFunc(record.Sent, func(sent cpu.Bandwidth) bool { return near(sent, b) })
}
