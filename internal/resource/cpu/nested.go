package cpu

import (
	"cmp"
	"errors"
	"syscall"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// Docker or systemd in a container makes cgroups with quotas of their own. On cgroup v1 the kernel
// refuses any quota above that of an ancestor, whichever of the two is written later. So the agent
// lifts the nested quotas that its own would undercut, and keeps its own off while it is not needed.

// busyLasts is how long such a container keeps its quota after it last used most of it.
const busyLasts = 5 * time.Second

// mayNest reports whether a container can make cgroups that a quota would get in the way of.
func (k *container) mayNest() bool {
	return k.pod.Cgroups.Version == cgroups.V1 && k.pod.can.Writable && (k.pod.spec.Privileged || k.nests)
}

// needsQuota is false of a container that may nest, while priority alone holds it or it has little to do.
func (k *container) needsQuota(now time.Time) bool {
	if !k.mayNest() {
		return true
	}
	if k.busyAt.IsZero() || k.throttled || k.use > k.quota/2 {
		k.busyAt = now
	}
	return (k.pod.plan.QuotasBind || !k.pod.priority.Left().idle) && now.Sub(k.busyAt) < busyLasts
}

// hasNested reports whether a container has made cgroups that can make a runtime's update fail.
func (k *container) hasNested() bool {
	if k.pod.Cgroups.Version != cgroups.V1 {
		return false
	}
	nested, _ := k.group.Nested() // If it cannot be read, the first write that is refused finds them.
	return len(nested) > 0
}

// nestedValue is the quota of a cgroup at a path below the container's.
func (k *container) nestedValue(path string, group *cgroups.Group) *hold.Value[units.Bandwidth] {
	record := k.record()
	if record.Nested == nil {
		record.Nested = map[string]units.Bandwidth{}
	}
	return new(hold.NewValue(k.pod.Record, hold.Control[units.Bandwidth]{
		Read: group.Bandwidth, Write: group.SetBandwidth, Remember: func(own units.Bandwidth) { record.Nested[path] = own },
		Own: func() (units.Bandwidth, bool) { return record.Nested[path], record.Nested[path].Period > 0 },
	}))
}

// setBandwidth lifts the nested quotas if the kernel refuses the container's for them.
func (k *container) setBandwidth(want units.Bandwidth) error {
	if err := k.group.SetBandwidth(want); !errors.Is(err, syscall.EINVAL) || !k.hasNested() {
		return err
	}
	k.nests = true
	nested, err := k.group.Nested()
	for path, group := range nested {
		if found, unread := group.Bandwidth(); unread == nil && found.Limit() > 0 {
			delete(k.record().Nested, path) // If it was lifted before, its owner has set it anew.
			unlifted := k.nestedValue(path, group).Hold(units.Bandwidth{Quota: units.NoQuota, Period: found.Period})
			err = errors.Join(err, hold.UnlessGone(unlifted))
		}
		group.Close()
	}
	return cmp.Or(err, k.group.SetBandwidth(want))
}

// restoreNested follows each write of the container's quota, whose error it passes on. It gives back
// each lifted quota that the container's no longer undercuts. One that its owner has removed with its
// cgroup, or has set anew, is forgotten.
func (k *container) restoreNested(failed error) error {
	record := k.record()
	for path, own := range record.Nested {
		group := k.group.Below(path)
		outer, outerErr := k.group.Bandwidth()
		found, err := group.Bandwidth()
		lifted := err == nil && found.Limit() == 0
		undercut := outerErr != nil || outer.Limit() > 0 && own.Quota*outer.Period > outer.Quota*own.Period
		if lifted && !undercut {
			err = k.nestedValue(path, group).GiveBack()
		}
		group.Close()
		// The kernel refuses it only if the owner has since set a lower quota above it, or a higher one below.
		if hold.UnlessGone(err) != nil && !errors.Is(err, syscall.EINVAL) {
			failed = errors.Join(failed, err)
		} else if !lifted || !undercut {
			delete(record.Nested, path)
			k.pod.Record.Changed()
		}
	}
	return failed
}
