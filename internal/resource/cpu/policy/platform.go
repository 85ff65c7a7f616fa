package policy

import (
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// These are the defaults for the target utilization, by what the node offers.
const (
	// With the idle class, a quota that binds only adds latency, whatever its period. It raised a Guaranteed service's p99
	// by a tenth to a quarter, and cost a fifth of the batch work. So the target is the highest that stays clear of the
	// dead band, and the leeway covers a service's swings from period to period.
	targetWithIdle units.Percent = 97
	leewayWithIdle units.Percent = 30
	// Without the idle class, idle CPU is all that protects a service that wakes.
	targetWithoutIdle units.Percent = 70
	// On a kernel that has the idle class but cannot use it, BE pods get the lowest weight. A lower target than this
	// bought no latency that showed.
	targetLowestWeight units.Percent = 87
)

// Platform is what a node offers.
type Platform struct {
	// Writable is set if the agent may write to the cgroup tree.
	Writable bool
	// KernelIdle is set if cgroups have a cpu.idle file.
	KernelIdle bool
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

// Capabilities says what an agent does on the platform. priority is set if it is to change pods' weights, and holding
// unless it only observes.
func (p Platform) Capabilities(priority, holding bool) Capabilities {
	c := Capabilities{Platform: p, Holding: holding, Priority: p.Writable && priority}
	c.Idle = c.Priority && p.KernelIdle && !p.IdleUnsafe
	observerWouldUseIdle := !holding && priority && p.KernelIdle
	c.plansIdle = c.Idle || observerWouldUseIdle
	c.Fallbacks = c.fallbacks()
	return c
}

func (c *Capabilities) fallbacks() (fallbacks []string) {
	switch {
	case !c.Writable && !c.Runtime:
		fallbacks = append(fallbacks, stats.NothingEnforced)
	case !c.Writable:
		fallbacks = append(fallbacks, stats.RuntimeOnly)
	case !c.Runtime:
		fallbacks = append(fallbacks, stats.NoRuntimeSocket)
	}
	switch {
	case c.Priority && !c.KernelIdle:
		fallbacks = append(fallbacks, stats.NoIdleClass)
	case c.Priority && c.IdleUnsafe:
		fallbacks = append(fallbacks, stats.IdleUnsafe)
	}
	return fallbacks
}

// Resolve chooses the target, unless the operator has. Only a target of its own choice has leeway.
func (c *Capabilities) Resolve(s Settings) Settings {
	if s.Target != 0 {
		return s
	}
	switch {
	case c.Priority && c.IdleUnsafe:
		s.Target = targetLowestWeight
	case c.plansIdle:
		s.Target = targetWithIdle
		s.Leeway = leewayWithIdle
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
		return ""
	case !c.Runtime:
		return stats.ReadOnly + " and there is no runtime socket"
	case directOnly:
		return stats.ReadOnly + ", and a runtime update could take its devices away"
	}
	return ""
}
