package cpu

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	wakeInterval = 100 * time.Millisecond
	// maxSleepers bounds the wake watcher's cost. Any others wait for the tick.
	maxSleepers = 10
)

// serviceUse follows an HP pod on a mixed node. usage is read at each tick, and latest by the wake watcher as well.
type serviceUse struct{ usage, latest counter }

// readServices returns the use of the HP pods that have a weight, on a mixed node. Elsewhere it reads nothing.
func readServices(pods []*pod, mixed bool) (seen []policy.Service) {
	for _, p := range pods {
		s := &p.service
		if !mixed || !p.isService() || p.spec.Request == 0 {
			if s.usage.valid {
				*s = serviceUse{}
				p.Group.Close()
			}
			continue
		}
		used, known := s.usage.advance(p.Group.Usage())
		s.latest = s.usage
		if known {
			seen = append(seen, policy.Service{
				ID:         p.Source.ID,
				Guaranteed: p.Source.QoS == corev1.PodQOSGuaranteed,
				Request:    p.spec.Request,
				Use:        units.Rate(used, p.tick.Elapsed),
			})
		}
	}
	return seen
}

// wakeWatcher polls, between ticks, the HP pods that the guard has taken the most weight from. No event
// announces a waking pod: cgroup v1 has none, and a pressure trigger on v2 takes two seconds.
type wakeWatcher struct {
	sleepers []*pod
	last     time.Time
	timer    *time.Timer
}

func (c *part) watchSleepers(pods []*pod) {
	guard, w := c.plan.Guard, &c.wakes
	taken := func(p *pod) units.Millicores { return p.spec.Request - guard.Claims[p.Source.ID] }
	w.sleepers = nil
	for i := 0; c.can.Holding && len(guard.Claims) > 0 && i < len(pods); i++ {
		if _, cut := guard.Claims[pods[i].Source.ID]; cut && taken(pods[i]) > guard.Least {
			w.sleepers = append(w.sleepers, pods[i])
		}
	}
	slices.SortFunc(w.sleepers, func(a, b *pod) int { return cmp.Compare(taken(b), taken(a)) })
	w.sleepers = w.sleepers[:min(len(w.sleepers), maxSleepers)]
	c.armWakeWatcher(c.tick.Now)
}

func (c *part) armWakeWatcher(now time.Time) {
	w := &c.wakes
	w.timer.Stop()
	if len(w.sleepers) > 0 {
		w.last = now
		w.timer.Reset(wakeInterval)
	}
}

// pollSleepers counts a pod that has woken in full, until the next tick knows its use.
func (c *part) pollSleepers(now time.Time) {
	claims, w := c.plan.Guard.Claims, &c.wakes
	if now.Sub(w.last) < wakeInterval/2 { // A tick came between, and has set the timer anew.
		return
	}
	var woken []*pod
	w.sleepers = slices.DeleteFunc(w.sleepers, func(p *pod) bool {
		if c.pods.All[p.Source] != p { // It has gone.
			return true
		}
		used, known := p.service.latest.advance(p.Group.Usage())
		if known && !policy.Woken(units.Rate(used, now.Sub(w.last)), claims[p.Source.ID]) {
			return false
		}
		delete(claims, p.Source.ID)
		woken = append(woken, p)
		return true
	})
	if len(woken) > 0 {
		c.enforce(woken, now)
	}
	c.armWakeWatcher(now)
}
