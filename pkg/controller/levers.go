package controller

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/units"
)

// With the idle class, a quota that bites only adds latency, whatever its period. The target is then the
// highest that stays clear of the policy's dead band, and the leeway covers a service's swings from
// period to period. Without it, headroom is all that protects a waking service.
const (
	targetWithIdle    units.Percent = 97
	targetWithoutIdle units.Percent = 70
	leewayWithIdle    units.Percent = 30
	// On a kernel that has the idle class but cannot use it, a lower target bought no latency that showed.
	targetLowestWeight units.Percent = 87
)

// levers is what works on this node.
type levers struct {
	writable bool
	// priority is set if pods' weights are changed at all, and idle if by way of the idle class.
	priority, idle bool
	// kernelIdle is set if cgroups have a cpu.idle file, in use or not.
	kernelIdle bool
	// pressure is set if HP pods' pressure can be read, and is wanted.
	pressure  bool
	runtime   string
	fallbacks []string
}

func detectLevers(config Config) levers {
	l := levers{writable: config.Cgroups.Writable(), kernelIdle: config.Cgroups.HasIdle(), runtime: "none"}
	l.priority = l.writable && config.Settings.IdlePriority
	l.idle = l.priority && l.kernelIdle
	if config.Settings.MaxPressure > 0 {
		kubepods := config.Cgroups.QoS(corev1.PodQOSGuaranteed)
		defer kubepods.Close()
		_, err := kubepods.Stalled()
		l.pressure = err == nil
	}
	if config.Runtime != nil {
		l.runtime = config.Runtime.Name()
	}
	switch {
	case !l.writable && config.Runtime == nil:
		l.fallbacks = append(l.fallbacks, "the cgroup tree is read-only and there is no runtime socket: nothing can be enforced")
	case !l.writable:
		l.fallbacks = append(l.fallbacks, "the cgroup tree is read-only: no idle class, and quotas go through the runtime")
	case config.Runtime == nil:
		l.fallbacks = append(l.fallbacks, "no runtime socket: containers are admitted by direct writes")
	}
	if l.priority && !l.kernelIdle {
		l.fallbacks = append(l.fallbacks, "the kernel has no cpu.idle: BE pods get the minimum weight instead")
	}
	return l
}

func (c *Controller) policySettings() policy.Settings {
	s := c.config.Settings
	s.Mode = c.mode
	if c.hazard.present && c.levers.priority && s.Target == 0 {
		s.Target = targetLowestWeight
	}
	// An observer on a read-only tree reports what an agent that may write would do.
	return s.Policy(c.levers.idle || c.mode == Observe && c.levers.kernelIdle && s.IdlePriority)
}

// Policy returns the policy's part of the settings, for a node with or without the idle class.
func (s Settings) Policy(idleClass bool) policy.Settings {
	target := s.Target
	var leeway units.Percent
	if target == 0 {
		target = targetWithoutIdle
		if idleClass {
			target, leeway = targetWithIdle, leewayWithIdle
		}
	}
	return policy.Settings{
		Target: target, Leeway: leeway, MinQuota: s.MinQuota, MaxQuota: s.MaxQuota,
		Period: s.Period, Interval: s.Interval, Suppress: s.Mode == Suppress, GrowBelow: s.GrowBelow, Ladder: s.Ladder,
	}
}

func (c *Controller) nodeSize() units.Millicores {
	return units.Millicores(c.config.Load.CPUs()) * units.Core
}

// longestStep is how long admission, relief and a missed SLO may have to wait. A longer interval
// holds only while none of them calls for a tick.
const longestStep = time.Second

// step divides the interval evenly.
func (c *Controller) step() time.Duration {
	interval := c.config.Settings.Interval
	return interval / ((interval + longestStep - 1) / longestStep)
}
