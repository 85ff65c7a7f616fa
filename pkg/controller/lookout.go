package controller

import (
	"cmp"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	lookoutInterval = 100 * time.Millisecond
	// maxSleepers bounds the lookout's cost. Any others wait for the tick.
	maxSleepers = 10
	// stirring is more than a probe or a timer takes.
	stirring units.Millicores = 100
)

// lookout watches, between ticks, the HP pods that the guard has taken the most weight from. No event
// tells of a waking pod: cgroup v1 has none, and a pressure trigger on v2 takes two seconds.
type lookout struct {
	sleepers []string
	last     time.Time
	// due is nil while there is nobody to watch.
	due <-chan time.Time
}

func (c *Controller) postLookout(now time.Time) {
	c.lookout = lookout{}
	claims := c.plan.Guard.Claims
	if len(claims) == 0 || c.mode == Observe {
		return
	}
	taken := func(p *podtracker.Pod) units.Millicores { return p.Request - claims[p.CgroupID] }
	var cut []*podtracker.Pod
	for i := range c.snapshot.Pods {
		spec := &c.snapshot.Pods[i]
		if _, ok := claims[spec.CgroupID]; ok && taken(spec) > c.plan.Guard.Least {
			cut = append(cut, spec)
		}
	}
	slices.SortFunc(cut, func(a, b *podtracker.Pod) int { return cmp.Compare(taken(b), taken(a)) })
	for _, spec := range cut[:min(len(cut), maxSleepers)] {
		c.lookout.sleepers = append(c.lookout.sleepers, spec.CgroupID)
	}
	c.lookout.arm(now)
}

func (l *lookout) arm(now time.Time) {
	if l.last, l.due = now, nil; len(l.sleepers) > 0 {
		l.due = time.After(lookoutInterval)
	}
}

// lookOut counts a pod that has woken in full, until the next tick knows its use.
func (c *Controller) lookOut(now time.Time) {
	claims, before := c.plan.Guard.Claims, len(c.lookout.sleepers)
	c.lookout.sleepers = slices.DeleteFunc(c.lookout.sleepers, func(id string) bool {
		s := c.services[id]
		used, known := s.glimpse.advance(s.group.Usage())
		if known && units.Rate(used, now.Sub(c.lookout.last)) < max(stirring, claims[id]/2) {
			return false
		}
		delete(claims, id)
		return true
	})
	if len(c.lookout.sleepers) < before {
		c.correctWeights(now)
	}
	c.lookout.arm(now)
}
