package controller

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// service is an HP pod whose use is followed. Its cgroup is only ever read.
type service struct {
	group *cgroups.Group
	// usage is read at each tick, and glimpse by the lookout as well.
	usage, glimpse counter
	cycle          int64
}

// readServices returns the use of the HP pods that have a weight, on a mixed node. Elsewhere it reads nothing.
func (c *Controller) readServices(elapsed time.Duration) []policy.Service {
	var seen []policy.Service
	mixed := c.levers.priority && c.config.Settings.MixedGuard && c.mix.borrowing
	for i := 0; mixed && i < len(c.snapshot.Pods); i++ {
		spec := &c.snapshot.Pods[i]
		if spec.Class != podtracker.HP || spec.Request == 0 {
			continue
		}
		s := c.services[spec.CgroupID]
		if s == nil {
			ref, present := c.present[spec.CgroupID]
			if !present {
				continue
			}
			s = &service{group: c.tree.Pod(ref)}
			c.services[spec.CgroupID] = s
		}
		s.cycle = c.cycle
		used, known := s.usage.advance(s.group.Usage())
		if s.glimpse = s.usage; known {
			seen = append(seen, policy.Service{
				ID: spec.CgroupID, Guaranteed: spec.QoS == corev1.PodQOSGuaranteed, Request: spec.Request, Use: units.Rate(used, elapsed),
			})
		}
	}
	for id, s := range c.services {
		if !mixed || s.cycle != c.cycle {
			s.group.Close()
			delete(c.services, id)
		}
	}
	return seen
}

// mix says where the QoS classes of a node's pods can defeat the idle class.
type mix struct {
	// borrowing is set if a Burstable BE pod could borrow weight against a Guaranteed HP pod.
	borrowing bool
	// outranking is set if an HP pod is in the BestEffort QoS class, and a BE pod in a higher one.
	outranking bool
}

func mixOf(pods []podtracker.Pod) mix {
	has := func(class podtracker.Class, qos corev1.PodQOSClass) bool {
		return slices.ContainsFunc(pods, func(p podtracker.Pod) bool { return p.Class == class && p.QoS == qos })
	}
	borrower := has(podtracker.BE, corev1.PodQOSBurstable)
	return mix{
		borrowing:  borrower && has(podtracker.HP, corev1.PodQOSGuaranteed),
		outranking: has(podtracker.HP, corev1.PodQOSBestEffort) && (borrower || has(podtracker.BE, corev1.PodQOSGuaranteed)),
	}
}

// stopGuarding gives sleeping pods their weight back, since nobody will be there to see them wake.
func (c *Controller) stopGuarding() {
	if len(c.plan.Guard.Claims) > 0 {
		c.plan.Guard = policy.Guard{}
		c.correctWeights(time.Now())
	}
}
