package policy

import (
	"slices"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// leastSlack keeps a pod's own program in memory.
	leastSlack = 32 * units.MiB
	// leastHardSlack is what a pod can fault in between two looks, where its bound would kill it.
	leastHardSlack = 256 * units.MiB
)

// Bounds says how far above what it holds each BE pod may go. The zero value bounds nothing.
//
// A bound follows what its pod holds, so no pod stalls under it for longer than one look: it gets room,
// or the node runs short and a pod is killed.
type Bounds struct {
	// level is the most cache that one pod may have. A pod with little may still grow by all of slack,
	// since the others' cache gives way.
	level, slack, tolerance units.Bytes
}

// boundsFor shares a budget of cache among the pods: those that want little keep it, and the rest get the same.
func boundsFor(seen Observation, budget, slack, target units.Bytes) Bounds {
	caches := make([]units.Bytes, len(seen.Pods))
	for i, pod := range seen.Pods {
		caches[i] = pod.Use.Cache
	}
	slices.Sort(caches)
	level := budget
	for i, cache := range caches {
		if level = budget / units.Bytes(len(caches)-i); cache > level {
			break
		}
		budget -= cache
	}
	if seen.HardBounds {
		level = max(level, min(slack, leastHardSlack))
	}
	level = max(level, leastSlack)
	return Bounds{level: level, slack: max(slack, level), tolerance: min(target/16, level/8)}
}

// Urgent reports whether a pod's bound cannot wait for a tick: it has much cache, or needs room. Near
// the line the agent must not spend the little CPU that it gets on the others.
func (b Bounds) Urgent(use cgroups.MemoryUse, has units.Bytes) bool {
	return use.Cache >= b.level/2 || has > 0 && b.For(use, has) > has
}

// For returns a pod's bound. It is the one that the pod has, if that is near enough.
func (b Bounds) For(use cgroups.MemoryUse, has units.Bytes) units.Bytes {
	if b.level == 0 {
		return units.NoLimit
	}
	want, tolerance := use.Held()+b.level, b.tolerance
	if use.Cache < b.level/2 {
		want, tolerance = use.Held()+b.slack, b.slack/4
	}
	if (want - has).Abs() <= tolerance {
		return has
	}
	return want
}
