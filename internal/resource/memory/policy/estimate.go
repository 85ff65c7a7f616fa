package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// longestStaleStat is more than the two seconds between the kernel's own updates of memory.stat.
const longestStaleStat = 3 * time.Second

// Sample is one reading of all pods' memory.
type Sample struct {
	Time time.Time
	// Stat is the pods' memory.stat, which may be stale.
	Stat cgroups.MemoryUse
	// Machine is the use of the whole machine, which is always current.
	Machine cgroups.MemoryUse
	// Total is all that is charged to the pods, which is always current too.
	Total units.Bytes
}

// Estimator keeps the use of all pods current. The kernel updates a parent's memory.stat lazily. Just while a child
// grows or dies fast, it can stand still for two seconds, which is gigabytes. So the estimator starts from the last
// sample whose stat was current, and adds what has happened since. The zero value has seen no sample.
type Estimator struct {
	// base is the last sample whose stat was current.
	base Sample
	// lastStat is the stat of the last sample, which has been the same since statChanged.
	lastStat    cgroups.MemoryUse
	statChanged time.Time
	// lastTotal is the total of the last sample.
	lastTotal units.Bytes
}

// Next returns the pods' use. Figures that are within tolerance of each other count as equal.
func (e *Estimator) Next(s Sample, tolerance units.Bytes) cgroups.MemoryUse {
	stat := s.Stat
	stat.Kernel = 0 // On cgroup v1 this is a live count, so a change in it does not show that the rest is current.
	if stat != e.lastStat {
		e.lastStat = stat
		e.statChanged = s.Time
	}

	estimate := e.base.advancedTo(s)
	current := e.statIsCurrent(s, estimate, tolerance)
	e.lastTotal = s.Total
	if !current {
		return estimate
	}
	e.base = s
	return s.Stat.Completed(s.Total)
}

// statIsCurrent reports whether to believe a sample's stat, and not the estimate.
func (e *Estimator) statIsCurrent(s Sample, estimate cgroups.MemoryUse, tolerance units.Bytes) bool {
	justChanged := e.statChanged.Equal(s.Time)
	switch {
	case e.base.Time.IsZero(): // There is no estimate yet.
		return true
	case !justChanged: // If it has stood still for so long, the kernel has found nothing to update.
		return s.Time.Sub(e.statChanged) > longestStaleStat
	case s.Time.Sub(e.base.Time) > longestStaleStat: // The estimate is older than the stat can be.
		return true
	}

	// A stat that has just changed is no older than the last sample. It is current if it adds up to the total, or if the
	// total has stood still since. But the total proves nothing while heaps take the place of cache.
	addsUp := (s.Total - s.Stat.Total()).Abs() <= tolerance
	totalStoodStill := (s.Total - e.lastTotal).Abs() <= tolerance
	machineLostCache := s.Machine.Cache < e.base.Machine.Cache
	cacheIsDisplaced := machineLostCache && estimate.Cache < s.Stat.Cache-tolerance
	return (addsUp || totalStoodStill) && !cacheIsDisplaced
}

// advancedTo estimates the pods' use at a later sample. The change in their total is known, and has to be split into
// anonymous memory and cache. The machine's change in anonymous memory is taken for the pods', as far as their total
// allows. Growth that the machine does not show is cache that has replaced a daemon's, and is no reason to kill.
func (s Sample) advancedTo(later Sample) cgroups.MemoryUse {
	use := s.Stat.Completed(s.Total)

	// These are all changes since s, and may be negative.
	kernel := later.Stat.Kernel - s.Stat.Kernel
	total := later.Total - s.Total - kernel
	machineAnon := later.Machine.Anon - s.Machine.Anon
	machineCache := later.Machine.Cache - s.Machine.Cache

	// Pods have gained no more cache than the machine or their total has. They have lost no more than the machine has, or
	// than they had.
	mostCache := max(machineCache, total, 0)
	leastCache := max(min(machineCache, 0), -use.Cache)
	anon := clamp(machineAnon, total-mostCache, total-leastCache)
	cache := total - anon

	// The cache that pods have gained or lost is active, or mapped, as far as the machine shows the same change.
	partOfCache := func(machine units.Bytes) units.Bytes { return clamp(machine, min(cache, 0), max(cache, 0)) }
	active := partOfCache(later.Machine.Active - s.Machine.Active)
	mapped := partOfCache(later.Machine.Mapped - s.Machine.Mapped)

	use.Kernel += kernel
	use.Anon += anon
	use.Cache = max(use.Cache+cache, 0)
	use.Active = max(use.Active+active, 0)
	use.Mapped = max(use.Mapped+mapped, 0)
	return use
}

func clamp(value, least, most units.Bytes) units.Bytes { return min(max(value, least), most) }
