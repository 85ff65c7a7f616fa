package policy

import (
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// With the idle class, a quota that bites only adds latency, whatever its period: it raised a Guaranteed
// service's p99 by a tenth to a quarter, and cost a fifth of the batch work. The target is then the highest
// that stays clear of the dead band, and the leeway covers a service's swings from period to period.
// Without it, headroom is all that protects a waking service.
const (
	targetWithIdle    units.Percent = 97
	leewayWithIdle    units.Percent = 30
	targetWithoutIdle units.Percent = 70
	// On a kernel that has the idle class but cannot use it, a lower target bought no latency that showed.
	targetLowestWeight units.Percent = 87
)

// Platform is what a node offers.
type Platform struct {
	// Writable is of the cgroup tree, and KernelIdle is set if cgroups have a cpu.idle file.
	Writable, KernelIdle bool
	// Runtime is set if there is a runtime socket.
	Runtime bool
	// IdleUnsafe is set while the kubelet would misread some BE pod in the idle class.
	IdleUnsafe bool
}

// Capabilities is what the agent does with a platform.
type Capabilities struct {
	Platform
	// Holding is false for an agent that only observes.
	Holding bool
	// Priority is set if pods' weights are changed at all, and Idle if by way of the idle class.
	Priority, Idle bool
	// Fallbacks names what the node lacks, and what is done instead.
	Fallbacks []string
	// plansIdle is Idle, or set for an observer that reports what an agent that may write would do.
	plansIdle bool
}

// Capabilities says what an agent does on the platform, if it is to use priority or not, and to hold or not.
func (p Platform) Capabilities(priority, holding bool) Capabilities {
	c := Capabilities{Platform: p, Holding: holding, Priority: p.Writable && priority}
	c.Idle = c.Priority && p.KernelIdle && !p.IdleUnsafe
	c.plansIdle = c.Idle || !holding && priority && p.KernelIdle
	switch {
	case !p.Writable && !p.Runtime:
		c.Fallbacks = []string{stats.ReadOnly + " and there is no runtime socket: nothing can be enforced"}
	case !p.Writable:
		c.Fallbacks = []string{stats.ReadOnly + ": no idle class, and quotas go through the runtime"}
	case !p.Runtime:
		c.Fallbacks = []string{"no runtime socket: containers are admitted by direct writes"}
	}
	if c.Priority && !p.KernelIdle {
		c.Fallbacks = append(c.Fallbacks, "the kernel has no cpu.idle: BE pods get the minimum weight instead")
	} else if c.Priority && p.IdleUnsafe {
		c.Fallbacks = append(c.Fallbacks, stats.IdleUnsafe)
	}
	return c
}

// Resolve chooses the target, unless the operator has. Only a target of its own choice has leeway.
func (c *Capabilities) Resolve(s Settings) Settings {
	switch {
	case s.Target != 0:
	case c.Priority && c.IdleUnsafe:
		s.Target = targetLowestWeight
	case c.plansIdle:
		s.Target, s.Leeway = targetWithIdle, leewayWithIdle
	default:
		s.Target = targetWithoutIdle
	}
	return s
}

// Unenforceable says why a BE pod must be left alone, or returns "". directOnly is set for one that a
// runtime update could harm.
func (c *Capabilities) Unenforceable(directOnly bool) string {
	switch {
	case c.Writable || !c.Holding: // An observer writes nothing, so a read-only tree is no obstacle.
	case !c.Runtime:
		return stats.ReadOnly + " and there is no runtime socket"
	case directOnly:
		return stats.ReadOnly + ", and a runtime update could take its devices away"
	}
	return ""
}
