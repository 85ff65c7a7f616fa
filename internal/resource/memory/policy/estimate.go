package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// statAge is more than the time between the kernel's own updates of memory.stat.
const statAge = 3 * time.Second

// Sample is one reading of all pods' memory.
type Sample struct {
	Time time.Time
	// Stat may be old. The pods' total, and the whole machine's use, are always current.
	Stat, Machine cgroups.MemoryUse
	Total         units.Bytes
}

// Estimator keeps the use of all pods current. The kernel updates a parent's memory.stat lazily, and just
// while a child grows or dies fast it can stand still for two seconds, which is gigabytes. So the estimator
// starts from the last sample whose stat was true, and adds what has happened since. The zero value knows none.
type Estimator struct {
	anchor Sample
	// stat is the last that was seen, since changed. total is that of the last sample.
	stat    cgroups.MemoryUse
	changed time.Time
	total   units.Bytes
}

// Next returns the pods' use. Figures that are within tolerance of each other count as equal.
func (e *Estimator) Next(s Sample, tolerance units.Bytes) cgroups.MemoryUse {
	stat := s.Stat
	stat.Kernel = 0 // On v1 that one is a live count.
	if stat != e.stat {
		e.stat, e.changed = stat, s.Time
	}
	use := e.anchor.advancedTo(s)
	// A stat that has just changed is no older than the last sample. It is true if it adds up to the total, or
	// if that has stood still since. But where memory takes the place of cache the total proves nothing.
	addsUp := (s.Total - s.Stat.Total()).Abs() <= tolerance
	stoodStill := (s.Total - e.total).Abs() <= tolerance
	displaced := s.Machine.Cache < e.anchor.Machine.Cache && use.Cache < s.Stat.Cache-tolerance
	believable := (addsUp || stoodStill) && !displaced || s.Time.Sub(e.anchor.Time) > statAge
	e.total = s.Total
	if e.anchor.Time.IsZero() || believable && e.changed.Equal(s.Time) || s.Time.Sub(e.changed) > statAge {
		e.anchor = s
		return s.Stat.Completed(s.Total)
	}
	return use
}

// advancedTo takes the machine's change in what cannot be dropped for the pods', as far as their total allows.
// Growth that the machine does not show is cache: it has taken the place of a daemon's, and is no reason to kill.
func (s Sample) advancedTo(now Sample) cgroups.MemoryUse {
	use := s.Stat.Completed(s.Total)
	kernel := now.Stat.Kernel - s.Stat.Kernel
	total := now.Total - s.Total - kernel
	cache := now.Machine.Cache - s.Machine.Cache
	leastAnon := total - max(cache, total, 0)
	mostAnon := total - max(min(cache, 0), -use.Cache)
	anon := min(max(now.Machine.Anon-s.Machine.Anon, leastAnon), mostAnon)
	use.Kernel += kernel
	use.Anon += anon
	use.Cache = max(use.Cache+total-anon, 0)
	// The cache that pods have won or lost is active, or mapped, as far as the machine's shows the same change.
	ofPods := func(change units.Bytes) units.Bytes { return min(max(change, min(total-anon, 0)), max(total-anon, 0)) }
	use.Active = max(use.Active+ofPods(now.Machine.Active-s.Machine.Active), 0)
	use.Mapped = max(use.Mapped+ofPods(now.Machine.Mapped-s.Machine.Mapped), 0)
	return use
}
