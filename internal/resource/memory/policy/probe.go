package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// A window is how long a service has to miss what was taken. It ends early at a miss, but lasts earliestMiss.
	shortestWindow, longestWindow = 5 * time.Second, 30 * time.Minute
	earliestMiss                  = time.Second
	// A step starts at a part of the cache that is too small to hurt, and doubles while nothing is missed.
	firstStepShare, lastStepShare = 1.0 / 256, 1.0 / 8
	// A miss is a refault of missShare of what has been taken, or of plainMiss in any case.
	missShare = 1.0 / 16
	plainMiss = units.MiB
	// leastAsked is the cache that a service is left with, and leastSampled the least that is worth a sample.
	leastAsked, leastSampled = 16 * units.MiB, 128 * units.MiB
	// sampleEvery is how long an answer is trusted while nothing depends on it.
	sampleEvery = 10 * time.Minute
)

// Probe finds out how much of its cache a service is using: it takes a little, and sees whether that is read
// again. The kernel's lists cannot tell, since it ages them only when memory is short. The zero value knows nothing.
type Probe struct {
	// needed is the cache that the service had when it last missed some in two windows running. One miss is
	// no proof: any program reads a file again now and then.
	needed units.Bytes
	missed bool
	// squeezed is set while it misses more than the steps have taken. It is then losing its cache to a shortage.
	squeezed bool

	// opened is when the window began, and refaulted the kernel's count at that time.
	opened    time.Time
	refaulted units.Bytes
	// cache is what the service had at that time. loading is set if that had grown much in the window before.
	cache   units.Bytes
	loading bool
	// window is longer than shortestWindow for a service that has taken long to come back for its cache.
	window time.Duration

	// step is what was asked for in this window, and next what may be in the next.
	step, next units.Bytes
	// taken is what has been asked for and not read again, since takenAt.
	taken   units.Bytes
	takenAt time.Time
	// recent is what steps have taken since a window last passed without a miss, and has not been read again.
	recent units.Bytes
	// asked is when the service last was, and askedAt how much cache it had.
	asked   time.Time
	askedAt units.Bytes
}

// Waiting reports whether the service has yet to answer. Its refaults must then be read at every tick.
func (p *Probe) Waiting() bool { return p.taken > 0 }

// listen ends the window if it is over, and reports whether the service may be asked again.
func (p *Probe) listen(now time.Time, use cgroups.MemoryUse) bool {
	if p.opened.IsZero() {
		p.open(now, use)
	}
	refaulted := use.Refaulted - p.refaulted
	least := plainMiss
	if p.taken > 0 {
		least = min(least, max(p.taken.Times(missShare), 1))
	}
	switch age := now.Sub(p.opened); {
	case refaulted >= least && age >= earliestMiss:
		p.miss(now, use, refaulted)
	case age >= max(p.window, shortestWindow):
		p.pass()
	default:
		return p.step == 0
	}
	p.taken = max(p.taken-refaulted, 0)
	p.recent = max(p.recent-refaulted, 0)
	p.loading = use.Cache >= 2*p.cache
	p.open(now, use)
	return true
}

// watch is for a node that cannot ask. With no step to disprove a need, one lasts only while cache is being missed.
func (p *Probe) watch(now time.Time, use cgroups.MemoryUse) {
	p.listen(now, use)
	if !p.missed {
		p.needed = 0
	}
}

func (p *Probe) open(now time.Time, use cgroups.MemoryUse) {
	p.opened = now
	p.refaulted = use.Refaulted
	p.cache = use.Cache
	p.step = 0
}

func (p *Probe) miss(now time.Time, use cgroups.MemoryUse, refaulted units.Bytes) {
	p.squeezed = p.needed > 0 && refaulted >= p.recent+plainMiss
	switch {
	case p.squeezed:
		p.needed = max(p.needed, use.Cache)
	case p.missed || p.needed > 0 && p.step > 0:
		p.needed = use.Cache
	}
	if wantedBack := p.taken > 0 && refaulted >= p.taken/2; wantedBack {
		p.window = min(2*now.Sub(p.takenAt), longestWindow)
	}
	p.missed = true
	p.next = 0
}

// pass ends a window in which nothing was missed.
func (p *Probe) pass() {
	p.missed = false
	p.squeezed = false
	p.recent = 0
	if p.step > 0 {
		p.needed = 0
		p.next = 2 * p.step
		p.window /= 2
	}
}

// unproven returns the cache that the service is not known to use.
func (p *Probe) unproven(use cgroups.MemoryUse, withMapped bool) units.Bytes {
	kept := p.needed
	if !withMapped {
		kept = max(kept, use.MappedCache())
	}
	return max(use.Cache-kept-leastAsked, 0)
}

// wantsSample reports whether the service should be asked though nobody needs the room. The answer is then at
// hand when a heap grows faster than one can be had.
func (p *Probe) wantsSample(now time.Time, use cgroups.MemoryUse, short bool) bool {
	switch {
	case p.needed > 0 && short: // A pod is about to go for that answer.
		return true
	case use.Cache < leastSampled:
		return false
	case p.missed && p.needed == 0:
		return true
	}
	// What a service has only begun to load says nothing of the rest.
	if p.loading || use.Cache >= 2*p.cache {
		return false
	}
	return now.Sub(p.asked) >= sampleEvery || use.Cache >= 2*p.askedAt
}

// ask begins a window with a step of no more than most, and returns that step.
func (p *Probe) ask(now time.Time, use cgroups.MemoryUse, most units.Bytes) units.Bytes {
	first := use.Cache.Times(firstStepShare)
	step := max(min(p.next, use.Cache.Times(lastStepShare), most), first)
	p.open(now, use)
	p.step = step
	p.recent += step
	p.asked = now
	p.askedAt = use.Cache
	p.take(now, step)
	return step
}

func (p *Probe) take(now time.Time, amount units.Bytes) {
	if p.taken < p.askedAt.Times(firstStepShare*missShare)+1 {
		p.takenAt = now
	}
	p.taken += amount
}
