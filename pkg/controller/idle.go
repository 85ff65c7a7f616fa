package controller

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// From 1.36 the kubelet reads a pod's weight back into its status. It takes a weight of 0, which some
// kernels show for an idle cgroup, for a request of 1.8e15 millicores. The scheduler counts that for
// a pod with pod-level requests, and from 1.37 for every pod, and so finds the node full.
var (
	countsPodLevel = version.MajorMinor(1, 36)
	countsEveryPod = version.MajorMinor(1, 37)
)

// idleHazard is what is known of the kubelet and the kernel.
type idleHazard struct {
	// reported is the kubelet's version, as the Node has it.
	reported           string
	podLevel, everyPod bool
	probed, weighsZero bool
	// present is set while it keeps some pod out of the idle class.
	present bool
}

func (h idleHazard) affects(spec *podtracker.Pod) bool {
	return h.weighsZero && (h.everyPod || h.podLevel && spec.PodLevelRequests)
}

// mayIdle reports whether a pod can be put into the idle class.
func (c *Controller) mayIdle(p *pod) bool {
	return c.levers.priority && c.levers.kernelIdle && !c.hazard.affects(&p.spec)
}

// checkIdleHazard follows the kubelet's version, which an upgrade changes under running pods.
func (c *Controller) checkIdleHazard() {
	if c.config.Kubelet == nil || c.tree.Version != cgroups.V2 || !c.levers.priority || !c.levers.kernelIdle {
		return
	}
	h := &c.hazard
	if reported := c.config.Kubelet(); reported != h.reported {
		if kubelet, err := version.ParseGeneric(reported); err == nil {
			h.reported, h.podLevel, h.everyPod = reported, kubelet.AtLeast(countsPodLevel), kubelet.AtLeast(countsEveryPod)
		}
	}
	if h.podLevel && !h.probed && c.mode != Observe {
		zero, err := c.tree.IdleWeighsZero()
		if err != nil {
			c.log.Warn("cannot find out what weight an idle cgroup shows; taking it to be 0", "error", err)
		}
		h.probed, h.weighsZero = true, zero || err != nil
	}
	present := h.weighsZero && (h.everyPod || slices.ContainsFunc(c.snapshot.Pods, func(spec podtracker.Pod) bool {
		return spec.Class == podtracker.BE && h.affects(&spec)
	}))
	if present != h.present {
		h.present = present
		if c.setLevers(); present {
			c.log.Warn(stats.IdleUnsafe)
		}
	}
}

// setLevers counts a node as without the idle class while any BE pod must do without.
func (c *Controller) setLevers() {
	c.levers = detectLevers(c.config)
	if c.hazard.present && c.levers.idle {
		c.levers.idle, c.levers.fallbacks = false, append(c.levers.fallbacks, stats.IdleUnsafe)
	}
}
