package policy

import (
	"cmp"
	"math"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// autoShare lets BE work fill 85% of a node, and leaves a service that faults flat out time for a kill.
	autoShare units.Percent = 12
	// fillRate is how much one CPU can fault in within a second.
	fillRate = 2 * units.GiB
	// readRate is how much cache a node may gain within a second, however few its CPUs. One reader has taken 13 GiB.
	readRate = 16 * units.GiB
	// growthMemory is how far back the growth of other work counts, and so how far ahead it is expected.
	growthMemory = time.Second
	shortestWait = 10 * time.Millisecond
)

// Settings are the operator's choices.
type Settings struct {
	// Headroom is zero for auto.
	Headroom units.MemoryAmount
	// Suppress keeps BE pods' cache at its floor.
	Suppress bool
}

// Target returns the headroom to keep. More than half of a node would leave no BE pod alive on the smaller ones of a fleet.
func (s Settings) Target(allocatable units.Bytes) units.Bytes {
	return min(cmp.Or(s.Headroom, units.MemoryAmount{Share: autoShare}).On(allocatable), allocatable/2)
}

// Node is a reading of the node as a whole.
type Node struct {
	CPUs        int64
	Allocatable units.Bytes
	// Pods is the use of all pods together.
	Pods cgroups.MemoryUse
	// Available is what the kernel says that the whole machine has, and Unused what the kubelet says. Both
	// are less the kubelet's eviction threshold.
	Available, Unused units.Bytes
}

func (n Node) headroom() units.Bytes { return min(n.Allocatable-n.Pods.Held(), n.Available) }

// Differs reports whether a figure has moved by more than a step since another reading.
func (n Node) Differs(before Node, step units.Bytes) bool {
	moved := func(a, b units.Bytes) bool { return (a - b).Abs() > step }
	return moved(n.Pods.Held(), before.Pods.Held()) || moved(n.Pods.Cache, before.Pods.Cache) ||
		moved(n.Pods.Active, before.Pods.Active) || moved(n.Pods.Mapped, before.Pods.Mapped)
}

// Pod is a BE pod that may be confined and killed.
type Pod struct {
	Use      cgroups.MemoryUse
	Priority int32
	// Ran is the work that a kill would lose.
	Ran time.Duration
	// Dying is set while a kill is under way, and Freeing is what that will free in a moment.
	Dying   bool
	Freeing units.Bytes
	// Pinned is what an earlier kill has left in a tmpfs. While Awaited, the kubelet may yet remove it.
	Pinned  units.Bytes
	Awaited bool
}

// Observation is all that a decision rests on.
type Observation struct {
	Node
	Pods    []Pod
	Elapsed time.Duration
	// HardBounds is set where a pod that outgrows its bound is killed, and not slowed.
	HardBounds bool
}

// State is what one decision leaves to the next. The zero value knows nothing.
type State struct {
	// others is what all other work held, and growth how much that has lately risen.
	others, growth units.Bytes
	// room is what other work leaves to BE pods, for their heaps and their cache.
	room lasting
	// cacheShort is set if spare memory was below its line.
	confining, cacheShort bool
}

// Plan is a decision.
type Plan struct {
	State
	// Use lacks the figures by class.
	Use    stats.MemoryUse
	Bounds Bounds
	// Kill holds indexes into the observation's pods.
	Kill []int
	// Wait is for how long nothing can go wrong unseen.
	Wait time.Duration
}

// Decide returns what to do now.
func Decide(s Settings, seen Observation, before State) Plan {
	var be cgroups.MemoryUse
	for _, pod := range seen.Pods {
		be = be.Plus(pod.Use)
	}
	target, headroom := s.Target(seen.Allocatable), seen.headroom()
	spare := min(headroom-hotCache(seen.Node.Pods.Less(be)), seen.Unused+be.Active)
	plan := Plan{State: before.next(seen.Allocatable-headroom-be.Held(), seen.Elapsed), Use: stats.MemoryUse{
		Allocatable: seen.Allocatable, Headroom: headroom, Target: target, Spare: spare,
		Reclaimable: max(min(headroom-target, spare-target/4)+be.Held(), 0),
		Shortfall:   max(target-headroom, target/4-spare, 0),
		Tight:       headroom < target*3/2 || spare < target/2,
	}}

	// Spare can be too high for as long as the estimate is, and cache that a service has lost does not come back by itself.
	plan.room = before.room.next(spare+be.Held(), seen.Elapsed)
	sure := plan.room.least() - be.Held()
	// BE cache may have the first half of the target: it can be taken back.
	budget := sure - min(target, sure)/2
	if s.Suppress {
		budget = min(budget, target/2)
	}
	free := sure - be.Cache
	plan.confining = s.Suppress || free < target || before.confining && free < 2*target
	if plan.confining {
		plan.Bounds = boundsFor(seen, budget, spare-min(target, spare)/2, target)
	}

	// A steady node may go well below the target. One where other work grows needs all of it, for the time that a kill takes.
	need, forCache := min(target, target/2+plan.growth)-headroom, min(target, target/8+plan.growth)-spare
	// Spare is a difference of readings, and a BE pod that drops its cache between them upsets it for one look.
	if plan.cacheShort = forCache > 0; before.cacheShort {
		need = max(need, forCache)
	}
	patient := headroom-plan.growth >= target/4 && spare >= plan.growth
	plan.Kill = victims(seen.Pods, need, patient)

	room := min(max(headroom-target, headroom/4), max(budget-be.Cache, target/2))
	if plan.cacheShort && !before.cacheShort {
		room = 0
	}
	plan.Wait = timeToFill(room, fillRate*units.Bytes(max(seen.CPUs, 1)))
	if !plan.confining {
		plan.Wait = min(plan.Wait, timeToFill(free, readRate))
	}
	return plan
}

func timeToFill(room, perSecond units.Bytes) time.Duration {
	return max(time.Duration(float64(room)/float64(perSecond)*float64(time.Second)), shortestWait)
}

// hotCache is the cache that some pods are using. A mapped page counts as inactive until reclaim has
// looked at it twice, however busy it is.
func hotCache(use cgroups.MemoryUse) units.Bytes {
	return max(use.Active, min(use.Mapped-use.Shmem, use.Cache))
}

func (s State) next(others units.Bytes, elapsed time.Duration) State {
	if s.others == 0 {
		return State{others: others}
	}
	faded := units.Bytes(float64(s.growth) * math.Exp(-elapsed.Seconds()/growthMemory.Seconds()))
	// After a long wait, only the part that fell into the last second is recent.
	risen := units.Bytes(float64(others-s.others) * float64(growthMemory) / float64(max(elapsed, growthMemory)))
	return State{others: others, growth: max(faded+risen, 0)}
}

// Action names the strongest step of the plan.
func (p Plan) Action() stats.MemoryAction {
	switch {
	case len(p.Kill) > 0:
		return stats.MemoryKill
	case p.Use.Shortfall > 0:
		return stats.MemoryClose
	case p.confining:
		return stats.MemoryConfine
	}
	return stats.MemoryNone
}
