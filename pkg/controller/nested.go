package controller

import (
	"errors"
	"syscall"
	"time"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// Docker or systemd in a container makes cgroups with quotas of their own. On cgroup v1 the kernel
// refuses any quota above that of an ancestor, whichever of the two is written later. So the agent
// lifts the nested quotas that its own would undercut, and keeps its own off while it is not needed.

// busyLasts is how long such a container keeps its quota after it last used most of it.
const busyLasts = 5 * time.Second

// mayNest reports whether a container can make cgroups that a quota would get in the way of.
func (c *Controller) mayNest(p *pod, k *container) bool {
	return c.tree.Version == cgroups.V1 && c.levers.writable && (p.spec.Privileged || k.nests)
}

// needsQuota is false of a container that may nest, while priority alone holds it or it has little to do.
func (c *Controller) needsQuota(p *pod, k *container, now time.Time) bool {
	if !c.mayNest(p, k) {
		return true
	}
	if k.busyAt.IsZero() || k.throttled || k.use > k.quota/2 {
		k.busyAt = now
	}
	return (c.plan.Short || !p.priority.idle) && now.Sub(k.busyAt) < busyLasts
}

// hasNested reports whether a container has made cgroups that can make a runtime's update fail.
func (c *Controller) hasNested(k *container) bool {
	if c.tree.Version != cgroups.V1 {
		return false
	}
	nested, _ := k.group.Nested() // If it cannot be read, the first write that is refused finds them.
	return len(nested) > 0
}

// setBandwidth writes a container's quota, if it differs, and gives back the nested quotas that fit below it.
func (c *Controller) setBandwidth(p *pod, k *container, found, want units.Bandwidth) error {
	record := p.recordOf(k)
	if found != want {
		c.counters.CgroupWrites++
		k.expected = units.Bandwidth{}
		err := k.group.SetBandwidth(want)
		if errors.Is(err, syscall.EINVAL) && c.hasNested(k) {
			k.nests = true
			if err = c.liftNested(p, k, record); err == nil {
				err = k.group.SetBandwidth(want)
			}
		}
		if err != nil {
			return errors.Join(err, c.restoreNested(p, k, record, found))
		}
	}
	k.expected = want
	return c.restoreNested(p, k, record, want)
}

// liftNested puts the nested quotas into the ledger, and then removes them.
func (c *Controller) liftNested(p *pod, k *container, record *ledger.Container) error {
	nested, err := k.group.Nested()
	if err != nil {
		return err
	}
	for path, group := range nested {
		own, err := group.Bandwidth()
		if group.Close(); err != nil || own.Limit() == 0 {
			delete(nested, path)
			continue
		}
		if record.Nested == nil {
			record.Nested = map[string]units.Bandwidth{}
		}
		record.Nested[path] = own
	}
	if err := c.save(p); err != nil {
		return err
	}
	for path, group := range nested {
		c.counters.CgroupWrites++
		err = errors.Join(err, unlessGone(group.SetBandwidth(units.Bandwidth{Quota: units.NoQuota, Period: record.Nested[path].Period})))
		group.Close()
	}
	return err
}

// restoreNested gives back each lifted quota that the container's no longer undercuts. One that its
// owner has removed with its cgroup, or has set anew, is forgotten.
func (c *Controller) restoreNested(p *pod, k *container, record *ledger.Container, outer units.Bandwidth) (failed error) {
	for path, own := range record.Nested {
		group := k.group.Below(path)
		found, err := group.Bandwidth()
		lifted := err == nil && found.Limit() == 0
		if lifted && outer.Limit() > 0 && own.Quota*outer.Period > outer.Quota*own.Period {
			group.Close()
			continue
		}
		if lifted {
			c.counters.CgroupWrites++
			err = group.SetBandwidth(own)
		}
		group.Close()
		// The kernel refuses it only if the owner has since set a lower quota above it, or a higher one below.
		if unlessGone(err) != nil && !errors.Is(err, syscall.EINVAL) {
			failed = err
			continue
		}
		delete(record.Nested, path)
		p.unsaved = true
	}
	return failed
}
