package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// After each step, the service has a window of time in which to refault what was reclaimed.
const (
	// shortestWindow is the usual length. A service that has taken minutes to come back for its cache is given as long
	// from then on, up to longestWindow.
	shortestWindow = 5 * time.Second
	longestWindow  = 30 * time.Minute
	// A miss ends the window early, but not before earliestMiss.
	earliestMiss = time.Second
)

// A step is a share of the service's cache. The first is too small to hurt, and each step without a miss doubles it.
const (
	firstStepShare   = 1.0 / 256
	largestStepShare = 1.0 / 8
)

// A window ends in a miss if the service refaults missShare of what was reclaimed, or missInAnyCase.
const (
	missShare     = 1.0 / 16
	missInAnyCase = units.MiB
)

const (
	// leastCacheLeft is the cache that a service is always left with.
	leastCacheLeft = 16 * units.MiB
	// leastCacheToSample is the least cache that is worth a step while nobody needs the room.
	leastCacheToSample = 128 * units.MiB
	// sampleEvery is how long a result is trusted while nothing depends on it.
	sampleEvery = 10 * time.Minute
)

// Probe finds out how much of its cache a service is using. It reclaims a little, which is a step, and sees whether the
// service reads that again, which is a miss. The kernel's lists cannot tell, since the kernel ages them only when
// memory is short. The zero value knows nothing.
type Probe struct {
	// needed is the cache that the service had when two windows in a row last ended in a miss. One miss is no proof,
	// since any program reads a file again now and then.
	needed units.Bytes
	// missed is set if the last window ended in a miss.
	missed bool
	// losingCache is set while the service refaults more than the steps have reclaimed. A shortage is then the cause.
	losingCache bool
	// loading is set if its cache doubled in the last window.
	loading bool

	window window
	// windowLength is longer than shortestWindow for a service that has taken long to come back for its cache.
	windowLength time.Duration
	// nextStep is the most that the next step may reclaim, unless the first step is more.
	nextStep units.Bytes

	// reclaimed is all that has been reclaimed since reclaimedSince, and has not been refaulted.
	reclaimed      units.Bytes
	reclaimedSince time.Time
	// recentSteps is the part of it that steps have reclaimed since a window last ended without a miss.
	recentSteps units.Bytes

	// lastStepAt is the time of the last step, and cacheAtLastStep the service's cache at that time.
	lastStepAt      time.Time
	cacheAtLastStep units.Bytes
}

// window is a time in which a service's refaults are counted.
type window struct {
	began time.Time
	// refaulted and cache are the kernel's figures for the service when the window began.
	refaulted, cache units.Bytes
	// step is what was reclaimed at its beginning, if anything.
	step units.Bytes
}

func newWindow(now time.Time, use cgroups.MemoryUse) window {
	return window{began: now, refaulted: use.Refaulted, cache: use.Cache}
}

func hasDoubled(before, now units.Bytes) bool { return now >= 2*before }

// Waiting reports whether the service may yet refault what was reclaimed. The caller must then read its refaults at
// every tick.
func (p *Probe) Waiting() bool { return p.reclaimed > 0 }

// observe ends the window if it is over, and reports whether the probe is ready for another step.
func (p *Probe) observe(now time.Time, use cgroups.MemoryUse) (ready bool) {
	if p.window.began.IsZero() {
		p.window = newWindow(now, use)
	}
	refaulted := use.Refaulted - p.window.refaulted
	age := now.Sub(p.window.began)
	switch {
	case refaulted >= p.leastMiss() && age >= earliestMiss:
		p.endWithMiss(now, use, refaulted)
	case age >= max(p.windowLength, shortestWindow):
		p.endWithoutMiss()
	default:
		return p.window.step == 0
	}
	p.reclaimed = max(p.reclaimed-refaulted, 0)
	p.recentSteps = max(p.recentSteps-refaulted, 0)
	p.loading = hasDoubled(p.window.cache, use.Cache)
	p.window = newWindow(now, use)
	return true
}

// observeOnly is for a node where the agent cannot reclaim. No step can show there that cache has gone out of use, so
// cache counts as needed only while the service keeps missing it.
func (p *Probe) observeOnly(now time.Time, use cgroups.MemoryUse) {
	p.observe(now, use)
	if !p.missed {
		p.needed = 0
	}
}

// leastMiss returns how much the service must refault in a window for that to be a miss.
func (p *Probe) leastMiss() units.Bytes {
	if p.reclaimed <= 0 {
		return missInAnyCase
	}
	shareOfReclaimed := max(p.reclaimed.Times(missShare), 1)
	return min(shareOfReclaimed, missInAnyCase)
}

func (p *Probe) endWithMiss(now time.Time, use cgroups.MemoryUse, refaulted units.Bytes) {
	knownToUseCache := p.needed > 0
	moreThanStepsTook := refaulted >= p.recentSteps+missInAnyCase
	p.losingCache = knownToUseCache && moreThanStepsTook

	secondMiss := p.missed
	stillUsesCache := knownToUseCache && p.window.step > 0
	switch {
	case p.losingCache: // It needs what it had before the shortage.
		p.needed = max(p.needed, use.Cache)
	case secondMiss, stillUsesCache:
		p.needed = use.Cache
	}

	// A service that has come back for half of what was reclaimed gets twice as long as that took, from now on.
	cameBack := p.reclaimed > 0 && refaulted >= p.reclaimed/2
	if cameBack {
		took := now.Sub(p.reclaimedSince)
		p.windowLength = min(2*took, longestWindow)
	}
	p.missed = true
	p.nextStep = 0
}

func (p *Probe) endWithoutMiss() {
	p.missed = false
	p.losingCache = false
	p.recentSteps = 0
	if p.window.step > 0 { // The service did without what was reclaimed, so the probe speeds up.
		p.needed = 0
		p.nextStep = 2 * p.window.step
		p.windowLength /= 2
	}
}

// possiblyIdle returns the cache that the service is not known to use.
func (p *Probe) possiblyIdle(use cgroups.MemoryUse) units.Bytes {
	return max(use.Cache-p.needed-leastCacheLeft, 0)
}

// possiblyIdleUnmapped is the same, but takes mapped files to be in use.
func (p *Probe) possiblyIdleUnmapped(use cgroups.MemoryUse) units.Bytes {
	inUse := max(p.needed, use.MappedCache())
	return max(use.Cache-inUse-leastCacheLeft, 0)
}

// wantsSample reports whether to take a step though nobody needs the room. The result is then at hand when a heap
// grows faster than a probe can get one.
func (p *Probe) wantsSample(now time.Time, use cgroups.MemoryUse, closedForCache bool) bool {
	switch {
	case p.needed > 0 && closedForCache: // A pod is about to be killed on the strength of the last result.
		return true
	case use.Cache < leastCacheToSample:
		return false
	case p.missed && p.needed == 0: // A second miss would show that the cache is in use.
		return true
	case p.loading, hasDoubled(p.window.cache, use.Cache): // What it has begun to load says nothing of the rest.
		return false
	}
	resultIsOld := now.Sub(p.lastStepAt) >= sampleEvery
	return resultIsOld || hasDoubled(p.cacheAtLastStep, use.Cache)
}

// takeStep begins a window with a step, and returns how much to reclaim for it. That is no more than most, unless a
// first step is more.
func (p *Probe) takeStep(now time.Time, use cgroups.MemoryUse, most units.Bytes) units.Bytes {
	first := use.Cache.Times(firstStepShare)
	largest := min(use.Cache.Times(largestStepShare), most)
	amount := max(min(p.nextStep, largest), first)

	p.window = newWindow(now, use)
	p.window.step = amount
	p.recentSteps += amount
	p.lastStepAt = now
	p.cacheAtLastStep = use.Cache
	p.recordReclaim(now, amount)
	return amount
}

// recordReclaim counts cache that is reclaimed from the service, by a step or otherwise.
func (p *Probe) recordReclaim(now time.Time, amount units.Bytes) {
	// A remainder that is less than a miss of the smallest step means that all earlier reclaims have been refaulted.
	remainder := p.cacheAtLastStep.Times(firstStepShare * missShare)
	if p.reclaimed <= remainder {
		p.reclaimedSince = now
	}
	p.reclaimed += amount
}
