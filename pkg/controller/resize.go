package controller

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// A resize changes what release must give back. The spec alone cannot say so, since it also shows
// resizes that were never granted, and neither can the time that has passed. The witnesses are:
//
//   - for a pod's weight, the request that the status shows as allocated;
//   - for a container's quota, the spec, once the status and the pod's own cgroup both agree with it;
//   - while they do not, a quota that the kubelet was seen to put into the cgroup and the runtime's record;
//   - and, as an upper bound, the pod's own quota, which the agent never writes.

// resizeWindow is how long the agent keeps out of the kubelet's way after a change of the spec. It
// proves nothing of the resize.
const resizeWindow = 5 * time.Second

// resizing is true while the kubelet may be writing the pod's cgroups.
func (p *pod) resizing(now time.Time) bool {
	return p.spec.Resize == podtracker.ResizeInProgress || now.Before(p.resizeUntil)
}

// awaitsKubelet is true while a release cannot know the pod's final values.
func (c *Controller) awaitsKubelet(p *pod, now time.Time) bool {
	waiting := c.leaveBy.IsZero() || now.Before(c.leaveBy)
	return waiting && p.listed && (p.resizing(now) || p.spec.Resize == podtracker.ResizeUnseen)
}

// specInForce reports whether the kubelet has granted the spec's limits.
func (p *pod) specInForce() bool {
	if !p.known || p.spec.Resize != podtracker.ResizeNone {
		return false
	}
	p.readCeiling()
	return p.spec.Limit == 0 || p.ceiling == 0 || near(p.ceiling.Per(units.DefaultPeriod), p.spec.Limit.Per(units.DefaultPeriod))
}

// recordWeight notes a pod's own weight. If it may predate a resize, the request is left unknown, so
// that the granted one renews it.
func (c *Controller) recordWeight(p *pod, own cgroups.Weight) {
	granted := p.spec.Granted()
	p.entry.Weight, p.entry.Request, p.unsaved = own, granted, true
	if p.spec.Resize != podtracker.ResizeInProgress {
		c.detectScale(granted, own)
	} else if own != c.qos.scale.Weight(granted) {
		p.entry.Request = 0
	}
}

// renewWeight reports whether a resize has changed the pod's own weight.
func (c *Controller) renewWeight(p *pod) bool {
	if !p.known {
		return false
	}
	if p.entry.Limit != p.spec.Limit {
		p.entry.Limit, p.unsaved = p.spec.Limit, true
	}
	granted := p.spec.Granted()
	if p.entry.Request == granted {
		return false
	}
	p.entry.Weight, p.entry.Request, p.unsaved = c.qos.scale.Weight(granted), granted, true
	return true
}

// specLimit returns the limit from which the kubelet sets a container's quota.
func (p *pod) specLimit(k *container) (units.Millicores, bool) {
	spec, ok := p.specOf(k)
	if spec.Limit == 0 && spec.Kind != podtracker.Ephemeral {
		return p.spec.Limit, ok // A pod-level limit is handed down.
	}
	return spec.Limit, ok
}

// grantedLimit returns the last limit that the kubelet is known to have granted a container.
func (c *Controller) grantedLimit(p *pod, k *container, record *ledger.Container) units.Millicores {
	limit := record.Limit
	spec, _ := p.specOf(k)
	if asked, ok := p.specLimit(k); ok && asked != limit && p.specInForce() {
		limit = asked
	} else if p.spec.Resize != podtracker.ResizeNone && spec.Applied > 0 && record.Stored == nil && (p.directOnly() || c.config.Runtime == nil) {
		limit = spec.Applied // The status shows the runtime's record, which the agent leaves alone here.
	}
	if p.readCeiling(); p.ceiling > 0 {
		limit = min(limit, p.ceiling)
	}
	return limit
}

func (c *Controller) renewQuota(p *pod, k *container, record *ledger.Container) {
	limit := c.grantedLimit(p, k, record)
	if limit == record.Limit {
		return
	}
	own := limit.Per(record.Own.Period)
	seen := near(k.foreign, own)
	// A container that had a limit and no quota shows that the kubelet sets none.
	hasQuota := record.Own.Quota != units.NoQuota || record.Limit == 0 && (p.ceiling > 0 || seen)
	stored := own
	switch {
	case limit == 0 || !hasQuota:
		own.Quota, stored.Quota = units.NoQuota, units.NoQuota
	case seen:
		own = k.foreign // As the runtime has rounded it.
	}
	record.Own, record.Limit, p.unsaved = own, limit, true
	if record.Stored != nil {
		record.Stored, k.admission = &stored, unchecked
	}
}

// setByKubelet returns a test for whether a runtime's record comes from a resize that the spec does
// not show. The cgroup must have held it too: CRI-O's record falls back by itself when it restarts.
func (p *pod) setByKubelet(k *container, record ledger.Container) func(units.Bandwidth) bool {
	inForce, foreign, own := p.specInForce(), k.foreign, *record.Stored
	return func(stored units.Bandwidth) bool {
		leftByAgent := wasSent(&record, stored) || record.Guessed && len(record.Sent) == 0 && tighter(stored, own)
		return !inForce && !leftByAgent && near(stored, foreign) && !near(stored, own)
	}
}

// takeResize makes a quota that the kubelet has set the container's own.
func (p *pod) takeResize(record *ledger.Container, stored units.Bandwidth) {
	record.Own, record.Stored, record.Limit, p.unsaved = stored, &stored, stored.Limit(), true
}

// near allows for the systemd driver, which rounds a quota up to a hundredth of a CPU.
func near(a, b units.Bandwidth) bool {
	if a.Period != b.Period || a.Period == 0 || a.Quota <= 0 || b.Quota <= 0 {
		return a == b
	}
	return max(a.Quota-b.Quota, b.Quota-a.Quota) < a.Period/100
}

// tighter reports whether a allows less than b, by more than rounding.
func tighter(a, b units.Bandwidth) bool {
	return a.Limit() > 0 && (b.Limit() == 0 || a.Limit() < b.Limit()) && !near(a, b)
}

func wasSent(record *ledger.Container, b units.Bandwidth) bool {
	return slices.ContainsFunc(record.Sent, func(sent units.Bandwidth) bool { return near(sent, b) })
}
