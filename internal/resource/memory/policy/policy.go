package policy

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// By default the target is smallShare of a node's first smallNode, and largeShare of the rest. Part of what
	// it is for, the time that a kill takes to begin, is the same on every node.
	smallShare, largeShare units.Percent = 12, 4
	smallNode                            = 24 * units.GiB
	// fillRatePerCPU is how much one CPU can fault in within a second.
	fillRatePerCPU = 2 * units.GiB
	// readRate is how much cache a node may gain within a second, however few its CPUs. One reader has taken 13 GiB.
	readRate = 16 * units.GiB
	// A removal that has begun is waited for until memory would run out within lastResort. That is time enough for a kill.
	lastResort = time.Second
	// ShortestWait is the time between two looks below the target.
	ShortestWait = 10 * time.Millisecond
)

// Settings are the operator's choices.
type Settings struct {
	// Headroom is zero for auto.
	Headroom units.MemoryAmount
	// Suppress keeps BE pods' cache at its floor.
	Suppress bool
	// Offered is set if the scheduler is offered what can be reclaimed.
	Offered bool
}

// Target returns the headroom to keep. More than half of a node would leave no BE pod alive on the smaller ones of a fleet.
func (s Settings) Target(allocatable units.Bytes) units.Bytes {
	if s.Headroom != (units.MemoryAmount{}) {
		return min(s.Headroom.On(allocatable), allocatable/2)
	}
	small := min(allocatable, smallNode)
	return small.Share(smallShare) + (allocatable - small).Share(largeShare)
}

// State is what one decision leaves to the next. The zero value knows nothing.
type State struct {
	growth  growth
	crossed [len(lines)]crossing
	// room is what other work leaves to BE pods, for their heaps and their cache.
	room      lasting
	confining bool
}

// Plan is a decision.
type Plan struct {
	State
	// Use lacks the figures by class.
	Use    stats.MemoryUse
	Bounds Bounds
	// Evict is set if pods are to be evicted for the shortfall.
	Evict bool
	// Kill holds indexes into the observation's pods.
	Kill []int
	// Wait is for how long nothing can go wrong unseen.
	Wait time.Duration

	figures figures
	short   [stepCount]shortfall
	// queued is how many other kills a victim's waits with.
	queued int
}

// Decide returns what to do now. It changes none of its arguments.
func Decide(s Settings, seen Observation, before State) Plan {
	plan := Plan{State: before}
	f := seen.figures(s)
	plan.growth = before.growth.next(seen.Now, f, seen.Freed)

	// Room can be too high for as long as the estimate is, and cache that a service has lost does not come back by itself.
	plan.room = before.room.next(f.room+f.be.Held(), seen.Now.Sub(before.growth.at))
	sureRoom := plan.room.least() - f.be.Held()
	f.signals[free] = sureRoom - f.be.Cache
	budget := usable(sureRoom, f.target)
	if s.Suppress {
		budget = min(budget, f.target/2)
	}

	plan.figures = f
	plan.short = plan.judge(seen.Now, f)
	stillConfining := before.confining && f.signals[free] < 2*f.target
	plan.confining = s.Suppress || plan.short[confine].whole > 0 || stillConfining
	if plan.confining {
		plan.Bounds = boundsFor(seen, f, budget)
	}
	plan.Use = plan.use(s, seen)
	plan.Evict = plan.short[evict].owed(f) > 0
	plan.Kill = plan.victims(seen)
	plan.queued = countQueued(seen.Pods) + max(len(plan.Kill)-1, 0)
	plan.Wait = plan.wait(seen, budget)
	return plan
}

func (p *Plan) use(s Settings, seen Observation) stats.MemoryUse {
	f := p.figures
	left := f.signals[headroom]
	// Cache is offered only once it has been given up. Where nobody asks for it, the kernel's word stands in.
	kept := f.likelyUsed
	if s.Offered && seen.CanAsk {
		kept = f.services.Cache
	}
	return stats.MemoryUse{
		Allocatable: seen.Allocatable, Headroom: left, Target: f.target, Spare: f.signals[spare],
		Heap:        max(left-f.target+f.be.Held(), 0),
		Reclaimable: max(left-max(f.target, kept+f.target/4)+f.be.Held(), 0),
		Shortfall:   p.short[closeNode].owed(f),
		Tight:       left < f.target*3/2 || f.signals[spare] < f.target/2,
	}
}

// victims chooses first for the memory that takes longest to free, since those pods' processes go too.
func (p *Plan) victims(seen Observation) []int {
	f, pods := p.figures, seen.Pods
	chosen := victims(pods, p.short[remove], f, horizon{now: seen.Now, removals: true})
	if len(chosen) > 0 {
		pods = slices.Clone(pods)
	}
	for _, i := range chosen {
		pods[i].Exit = p.NewExit(seen.Now, pods[i].inProcesses())
		pods[i].Pinned, pods[i].Awaited = pods[i].lasting(), true
	}
	left := f.signals[headroom]
	return append(chosen, victims(pods, p.short[kill], f, horizon{
		now:      seen.Now,
		exits:    max(p.growth.timeLeft(left), shortestExit),
		removals: p.growth.heaps.risen.Times(removalTime.Seconds()) < max(left, Negligible),
		begun:    p.growth.timeLeft(left) > lastResort,
	})...)
}

func (p *Plan) wait(seen Observation, budget units.Bytes) time.Duration {
	f := p.figures
	aboveTarget := f.signals[headroom] - f.target
	besideCache := max(budget-f.be.Cache, f.target/2)
	wait := timeToFill(min(aboveTarget, besideCache), seen.fillRate())
	if p.confining {
		return min(wait, p.Bounds.Every)
	}
	return min(wait, timeToFill(f.signals[free], readRate))
}

func (n Node) fillRate() units.Bytes { return fillRatePerCPU * units.Bytes(max(n.CPUs, 1)) }

func timeToFill(room, perSecond units.Bytes) time.Duration {
	return max(room.At(perSecond), ShortestWait)
}

// spareIsShort reports whether the node is short for the sake of services' cache.
func (p Plan) spareIsShort() bool {
	return p.short[closeNode].whole > max(p.figures.target-p.figures.signals[headroom], 0)
}

// Action names the strongest step of the plan.
func (p Plan) Action() stats.MemoryAction {
	switch {
	case len(p.Kill) > 0:
		return stats.MemoryKill
	case p.short[closeNode].whole > 0:
		return stats.MemoryClose
	case p.confining:
		return stats.MemoryConfine
	}
	return stats.MemoryNone
}

// Why returns a clause that tells the owners of the plan's victims what the node lacked.
func (p Plan) Why() string {
	why := "the node was running out of memory: " + p.Use.String()
	switch {
	case p.short[kill].whole == 0:
		return why + ", services were growing, and a tmpfs takes seconds to free"
	case p.short[reclaim].whole > 0 && p.short[closeNode].whole == 0:
		return why + ", and the kubelet, which counts active cache as used, was about to evict"
	}
	return why
}
