package policy

import (
	"time"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// confinedUntil is the free memory at which bounds are lifted. It is twice the level at which they are set, so that
	// they do not come and go with every small change.
	confinedUntil ofTarget = 2
	// suppressedCache is all the cache that BE pods may have in suppress mode.
	suppressedCache ofTarget = 1.0 / 2
	// A node is reported as tight below tightHeadroom or tightSpare, which are well above the levels that close it.
	tightHeadroom ofTarget = 3.0 / 2
	tightSpare    ofTarget = 1.0 / 2
)

// The wait until the next look is the time in which the fastest pods could fill the room that is left.
const (
	// faultRatePerCPU is how much heap one CPU can fault in within a second.
	faultRatePerCPU = 2 * units.GiB
	// readRate is how much cache a node may gain within a second, however few its CPUs. One reader has taken 13 GiB.
	readRate = 16 * units.GiB
	// ShortestWait is the time between two looks while the headroom is below the target.
	ShortestWait = 10 * time.Millisecond
)

// State is what one decision leaves to the next. The zero value knows nothing.
type State struct {
	growth  growth
	crossed [len(thresholds)]crossing
	// leftForBE is the memory that other work leaves to BE pods, for their heaps and their cache.
	leftForBE recentMinimum
	confining bool
}

// Plan is a decision.
type Plan struct {
	State
	// Use lacks the figures by class.
	Use    memstats.Use
	Bounds Bounds
	// Evict is set if pods are to be evicted for the shortfall.
	Evict bool
	// Kill holds indexes into the observation's pods.
	Kill []int
	// Wait is how long the caller may wait for its next look. No threshold can be passed unseen within it.
	Wait time.Duration

	figures figures
	short   [stepCount]shortfall
	// otherKills is how many other kills the runtime has to carry out, beside that of any one victim.
	otherKills int
}

// Decide returns what to do now. It changes none of its arguments.
func Decide(s Settings, seen Observation, before State) Plan {
	plan := Plan{State: before}

	// Work out how much memory is left, and how fast it is being taken.
	f := seen.figures(s)
	plan.growth = before.growth.next(seen.Now, f, seen.Freed)

	// The room can be too high for as long as the estimate of the pods' use is wrong, and cache that a service has lost
	// does not come back by itself. So BE pods get only the room that has lasted.
	elapsed := seen.Now.Sub(before.growth.at)
	plan.leftForBE = before.leftForBE.next(f.room+f.be.Held(), elapsed)
	lastingRoom := plan.leftForBE.minimum() - f.be.Held()
	f.signals[free] = lastingRoom - f.be.Cache
	plan.figures = f

	// Compare that with the thresholds.
	plan.short = plan.checkThresholds(seen.Now, f)
	plan.Use = plan.use(s, seen)

	// Take the steps that they call for.
	cacheBudget := usableForCache(lastingRoom, f.target)
	if s.Suppress {
		cacheBudget = min(cacheBudget, suppressedCache.on(f.target))
	}
	stillConfining := before.confining && f.signals[free] < confinedUntil.on(f.target)
	plan.confining = s.Suppress || plan.callsFor(confine) || stillConfining
	if plan.confining {
		plan.Bounds = boundsFor(seen, f, cacheBudget)
	}
	plan.Evict = plan.short[evict].owed(f) > 0
	plan.Kill = plan.victims(seen)
	plan.otherKills = countPendingKills(seen.Pods) + max(len(plan.Kill)-1, 0)

	plan.Wait = plan.wait(seen, cacheBudget)
	return plan
}

// callsFor reports whether a threshold of the step is crossed, and its grace period is over.
func (p *Plan) callsFor(s step) bool { return p.short[s].total > 0 }

// use returns the figures that the rest of the agent reports, and makes offers from.
func (p *Plan) use(s Settings, seen Observation) memstats.Use {
	f := p.figures
	left := f.signals[headroom]

	// A service's cache is offered only once it has been reclaimed. Where none is, the kernel's lists stand in.
	servicesCache := f.cacheLikelyInUse
	if s.Offered && seen.CanReclaim {
		servicesCache = f.services.Cache
	}
	// An offer that is taken in full must not close the node, by either of the thresholds for that.
	notOffered := max(f.target, servicesCache+lowSpare.on(f.target))

	withoutBE := left + f.be.Held()
	return memstats.Use{
		Allocatable: seen.Allocatable,
		Headroom:    left,
		Target:      f.target,
		Spare:       f.signals[spare],
		Heap:        max(withoutBE-f.target, 0),
		Reclaimable: max(withoutBE-notOffered, 0),
		Shortfall:   p.short[closeNode].owed(f),
		Tight:       left < tightHeadroom.on(f.target) || f.signals[spare] < tightSpare.on(f.target),
	}
}

// wait returns the time until the next look.
func (p *Plan) wait(seen Observation, cacheBudget units.Bytes) time.Duration {
	f := p.figures

	// Heaps may grow until they reach the target, or push out cache. The second is less urgent, so it never asks for
	// more looks than the way down from the target to a kill does.
	aboveTarget := f.signals[headroom] - f.target
	besideCache := max(cacheBudget-f.be.Cache, criticalHeadroom.on(f.target))
	forHeaps := timeToFill(min(aboveTarget, besideCache), seen.faultRate())
	if p.confining {
		return min(forHeaps, p.Bounds.Every)
	}

	// Without bounds, a pod that reads files can fill all that is free.
	forCache := timeToFill(f.signals[free], readRate)
	return min(forHeaps, forCache)
}

// faultRate returns how much heap all CPUs together can fault in within a second.
func (n Node) faultRate() units.Bytes { return faultRatePerCPU * units.Bytes(max(n.CPUs, 1)) }

func timeToFill(room, perSecond units.Bytes) time.Duration {
	return max(room.At(perSecond), ShortestWait)
}

// closedForCache reports whether the node is short for the sake of services' cache, beyond what the headroom lacks.
func (p Plan) closedForCache() bool {
	belowTarget := max(p.figures.target-p.figures.signals[headroom], 0)
	return p.short[closeNode].total > belowTarget
}

// Action names the strongest step of the plan.
func (p Plan) Action() memstats.Action {
	switch {
	case len(p.Kill) > 0:
		return memstats.Killing
	case p.callsFor(closeNode):
		return memstats.Close
	case p.confining:
		return memstats.Confine
	}
	return memstats.None
}

// Why returns a clause that tells the owners of the plan's victims what the node lacked.
func (p Plan) Why() string {
	why := "the node was running out of memory: " + p.Use.String()
	onlyForATmpfs := !p.callsFor(kill)
	onlyForTheKubelet := p.callsFor(reclaim) && !p.callsFor(closeNode)
	switch {
	case onlyForATmpfs:
		return why + ", services were growing, and a tmpfs takes seconds to free"
	case onlyForTheKubelet:
		return why + ", and the kubelet, which counts active cache as used, was about to evict"
	}
	return why
}
