package cpu

import (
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
	return (k.pod.plan.Short || !k.pod.priority.Left().idle) && now.Sub(k.busyAt) < busyLasts
}

// hasNested reports whether a container has made cgroups that can make a runtime's update fail.
func (k *container) hasNested() bool {
	if k.pod.Cgroups.Version != cgroups.V1 {
		return false
	}
	nested, _ := k.group.Nested() // If it cannot be read, the first write that is refused finds them.
	return len(nested) > 0
}

// nestedControl is the quota of a cgroup at a path below a container's.
type nestedControl struct {
	group  *cgroups.Group
	path   string
	record *containerRecord
}

func (c nestedControl) Read() (units.Bandwidth, error)      { return c.group.Bandwidth() }
func (c nestedControl) Write(_, want units.Bandwidth) error { return c.group.SetBandwidth(want) }

func (c nestedControl) Own() (units.Bandwidth, bool) {
	own, ok := c.record.Nested[c.path]
	return own, ok
}

func (c nestedControl) Remember(own units.Bandwidth) {
	if c.record.Nested == nil {
		c.record.Nested = map[string]units.Bandwidth{}
	}
	c.record.Nested[c.path] = own
}

func (k *container) nestedQuota(path string, group *cgroups.Group) *hold.Value[units.Bandwidth] {
	return new(hold.NewValue[units.Bandwidth]("nested quota", k.pod.record, nestedControl{group, path, k.record()}))
}

func (k *container) liftNested() error {
	k.nests = true
	nested, err := k.group.Nested()
	for path, group := range nested {
		if found, unread := group.Bandwidth(); unread == nil && found.Limit() > 0 {
			delete(k.record().Nested, path) // If it was lifted before, its owner has set it anew.
			err = errors.Join(err, hold.UnlessGone(k.nestedQuota(path, group).Hold(units.Bandwidth{Quota: units.NoQuota, Period: found.Period})))
		}
		group.Close()
	}
	return err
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
			err = k.nestedQuota(path, group).GiveBack()
		}
		// The kernel refuses it only if the owner has since set a lower quota above it, or a higher one below.
		if group.Close(); hold.UnlessGone(err) != nil && !errors.Is(err, syscall.EINVAL) {
			failed = errors.Join(failed, err)
		} else if !lifted || !undercut {
			delete(record.Nested, path)
			k.pod.record.Changed()
		}
	}
	return failed
}
