package cpu

import (
	"cmp"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// A resize changes what release must give back. The spec alone cannot say so, since it also shows
// resizes that were never granted, and neither can the time that has passed. The evidence is:
//
//   - for a pod's weight, the request that the status shows as allocated;
//   - for a container's quota, the spec, once the status and the pod's own cgroup both agree with it;
//   - while they do not, a quota that the kubelet was seen to put into the cgroup and the runtime's record;
//   - and, as an upper bound, the pod's own quota, which the agent never writes.

// resizeWindow is how long the agent keeps out of the kubelet's way after a change of the spec. It
// proves nothing of the resize.
const resizeWindow = 5 * time.Second

func resized(before, now *podtracker.Pod) bool {
	for i, c := range before.Containers {
		if i < len(now.Containers) && c.Name == now.Containers[i].Name && c.Limit != now.Containers[i].Limit {
			return true
		}
	}
	return before.Request != now.Request || before.Limit != now.Limit
}

// resizing is true while the kubelet may be writing the pod's cgroups.
func (p *pod) resizing(now time.Time) bool {
	return p.spec.Resize == podtracker.ResizeInProgress || now.Before(p.resizeUntil)
}

// awaitsKubelet is true while a release cannot know the pod's final values.
func (p *pod) awaitsKubelet(now time.Time) bool {
	waiting := p.leaveBy.IsZero() || now.Before(p.leaveBy)
	return waiting && p.Source.Listed && (p.resizing(now) || p.spec.Resize == podtracker.ResizeUnseen)
}

// specInForce reports whether the kubelet has granted the spec's limits.
func (p *pod) specInForce() bool {
	if !p.known() || p.spec.Resize != podtracker.ResizeNone {
		return false
	}
	p.readCeiling()
	if p.spec.Limit == 0 || p.ceiling == 0 {
		return true
	}
	return near(p.ceiling.Per(units.DefaultPeriod), p.spec.Limit.Per(units.DefaultPeriod))
}

// recordWeight notes a pod's own weight. If it may predate a resize, the request is left unknown, so
// that the granted one renews it.
func (p *pod) recordWeight(record *podRecord, own cgroups.Weight) {
	record.Weight, record.Request = own, p.spec.Granted()
	if p.spec.Resize != podtracker.ResizeInProgress {
		p.detectScale(record.Request, own)
	} else if own != p.scale.Weight(record.Request) {
		record.Request = 0
	}
}

// renewWeight reports whether a resize has changed the pod's own weight.
func (p *pod) renewWeight() bool {
	record, granted := p.Record.Data, p.spec.Granted()
	if !p.known() || record.Limit == p.spec.Limit && record.Request == granted {
		return false
	}
	p.Record.Changed()
	record.Limit = p.spec.Limit
	if record.Request == granted {
		return false
	}
	record.Weight, record.Request = p.scale.Weight(granted), granted
	return true
}

// specLimit returns the limit from which the kubelet sets a container's quota.
func (k *container) specLimit() (units.Millicores, bool) {
	spec, ok := k.spec()
	if spec.Limit == 0 && spec.Kind != podtracker.Ephemeral && k.pod.spec.CgroupHasLimits() {
		return k.pod.spec.Limit, ok // A pod-level limit is handed down.
	}
	return spec.Limit, ok
}

// grantedLimit returns the last limit that the kubelet is known to have granted a container.
func (k *container) grantedLimit(record *containerRecord) units.Millicores {
	p, limit := k.pod, record.Limit
	if asked, ok := k.specLimit(); ok && asked != limit && p.specInForce() {
		limit = asked
	} else if p.spec.Resize != podtracker.ResizeNone && record.Stored == nil && (p.directOnly() || !p.can.Runtime) {
		spec, _ := k.spec()
		limit = cmp.Or(spec.Applied, limit) // The status shows the runtime's record, which the agent leaves alone here.
	}
	p.readCeiling()
	if p.ceiling > 0 {
		limit = min(limit, p.ceiling)
	}
	return limit
}

func (k *container) renewQuota(record *containerRecord) {
	limit := k.grantedLimit(record)
	if limit == record.Limit {
		return
	}
	own := limit.Per(record.Own.Period)
	seen := near(k.bandwidth.Foreign(), own)
	// A container that had a limit and no quota shows that the kubelet sets none.
	hasQuota := record.Own.Quota != units.NoQuota || record.Limit == 0 && (k.pod.ceiling > 0 || seen)
	stored := own
	switch {
	case limit == 0 || !hasQuota:
		own.Quota, stored.Quota = units.NoQuota, units.NoQuota
	case seen:
		own = k.bandwidth.Foreign() // As the runtime has rounded it.
	}
	record.Own, record.Limit = own, limit
	k.pod.Record.Changed()
	if record.Stored != nil {
		record.Stored = &stored
		k.on(recordStale)
	}
}

// setByKubelet returns a test for whether a runtime's record comes from a resize that the spec does
// not show. The cgroup must have held it too: CRI-O's record falls back by itself when it restarts.
func (k *container) setByKubelet(record containerRecord) func(units.Bandwidth) bool {
	inForce := k.pod.specInForce()
	foreign := k.bandwidth.Foreign()
	own := *record.Stored
	return func(stored units.Bandwidth) bool {
		leftByAgent := record.wasSent(stored) || record.Guessed && len(record.Sent) == 0 && tighter(stored, own)
		return !inForce && !leftByAgent && near(stored, foreign) && !near(stored, own)
	}
}

// takeResize makes a quota that the kubelet has set the container's own.
func (k *container) takeResize(record *containerRecord, stored units.Bandwidth) {
	record.Own, record.Stored, record.Limit = stored, &stored, stored.Limit()
	k.pod.Record.Changed()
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
