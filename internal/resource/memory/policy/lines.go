package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// signal is a figure of how much memory is left.
type signal int

const (
	// headroom is what pods can still take before the kernel must kill.
	headroom signal = iota
	// spare is headroom less the cache that services are using.
	spare
	// free is headroom less all cache. When it runs out, the kernel drops anybody's.
	free
	// unused is what the kubelet sees, which counts active cache as used. When it runs out, the kubelet evicts.
	unused
	// afterKills is the headroom if the processes of every BE pod were killed. Their tmpfs files would stay.
	afterKills
	signalCount
)

// step is what happens below a line.
type step int

const (
	confine step = iota
	closeNode
	reclaim
	evict
	kill
	// remove is a kill for the memory that goes only with the pod itself.
	remove
	stepCount
)

// line is a threshold on a signal.
type line struct {
	step   step
	signal signal
	// share is the threshold, as a part of the target.
	share float64
	// lead raises the threshold by the growth that is expected before the step takes effect.
	lead func(growth, figures) units.Bytes
	// grace is how long the signal must stay below. It ends early once heaps have grown by
	// graceShare of the target, if that is set.
	grace      time.Duration
	graceShare float64
}

const (
	// evictAfter outlasts a service's garbage collection, or a pod's start beside the one that it replaces.
	evictAfter = 10 * time.Second
	// askAgainWithin is time enough to find out whether a service still uses its cache.
	askAgainWithin = shortestWindow + 2*time.Second
	// reclaimWithin is time enough to drop cache that is merely active. The kubelet looks every 10 s.
	reclaimWithin = 2 * time.Second
)

// lines is the whole policy. docs/memory.md has the same table.
var lines = [...]line{
	{step: confine, signal: free, share: 1},
	{step: closeNode, signal: headroom, share: 1},
	{step: closeNode, signal: spare, share: 1.0 / 4},
	{step: reclaim, signal: unused, share: 1.0 / 4},
	{step: evict, signal: headroom, share: 1, grace: evictAfter},
	{step: evict, signal: spare, share: 1.0 / 4, grace: evictAfter},
	{step: kill, signal: headroom, share: 1.0 / 2, lead: othersInASecond},
	{step: kill, signal: spare, share: 1.0 / 8, lead: heapsInASecond, grace: askAgainWithin, graceShare: 1.0 / 16},
	{step: kill, signal: unused, share: 1.0 / 16, grace: reclaimWithin},
	{step: remove, signal: afterKills, share: 1.0 / 2, lead: othersDuringARemoval},
}

// A steady node may go well below the target. One where other work grows needs all of it, for the time that a kill takes.
func othersInASecond(g growth, f figures) units.Bytes { return min(g.others.risen, f.target/2) }

// No heap can take more of the services' cache than there is.
func heapsInASecond(g growth, f figures) units.Bytes { return min(g.heaps.risen, f.target/2, f.inUse) }

func othersDuringARemoval(g growth, f figures) units.Bytes { return min(g.othersSlowly.risen, f.claim) }

// crossing is when a signal went below a line, and the headroom at that time. It is zero while the signal is above.
type crossing struct {
	at       time.Time
	headroom units.Bytes
}

// shortfall is how far a signal is below a line.
type shortfall struct {
	// whole is measured against the target.
	whole units.Bytes
	// claimed is the part of that which services could really take. Only for that may a pod lose what it has reserved.
	claimed units.Bytes
}

// owed returns what BE pods have to give up.
func (s shortfall) owed(f figures) units.Bytes { return max(s.claimed, min(s.whole, f.unreserved)) }

// judge returns the greatest shortfall of each step, among the lines whose grace is over.
func (s *State) judge(now time.Time, f figures) (steps [stepCount]shortfall) {
	for i, l := range lines {
		level := f.signals[l.signal]
		if l.lead != nil {
			level -= l.lead(s.growth, f)
		}
		short := shortfall{whole: f.target.Times(l.share) - level, claimed: min(f.target, f.claim).Times(l.share) - level}
		crossed := &s.crossed[i]
		if short.whole <= 0 {
			*crossed = crossing{}
			continue
		}
		if crossed.at.IsZero() {
			*crossed = crossing{now, f.signals[headroom]}
		}
		overtaken := l.graceShare > 0 && crossed.headroom-f.signals[headroom] > f.target.Times(l.graceShare)
		if overtaken || now.Sub(crossed.at) >= l.grace {
			steps[l.step] = shortfall{max(steps[l.step].whole, short.whole), max(steps[l.step].claimed, short.claimed)}
		}
	}
	return steps
}
