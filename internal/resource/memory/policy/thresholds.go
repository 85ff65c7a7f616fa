package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// signal is one way to count how much memory is left.
type signal int

const (
	// headroom is what pods can still take before the kernel must kill.
	headroom signal = iota
	// spare is the headroom less the cache that services are using.
	spare
	// free is the headroom less all cache. When it runs out, the kernel drops any pod's cache.
	free
	// kubeletAvailable is the kubelet's memory.available, less its hard threshold. It counts active cache as used.
	// When it runs out, the kubelet evicts.
	kubeletAvailable
	// afterKills is the headroom if the processes of every BE pod were killed. Their tmpfs files would stay.
	afterKills
	signalCount
)

// step is what the agent does when a signal is below a threshold.
type step int

const (
	// confine gives each BE pod a bound, above which it drops its own cache.
	confine step = iota
	// closeNode keeps new BE pods off the node.
	closeNode
	// reclaim has the kernel drop idle cache at once, so that the kubelet does not evict.
	reclaim
	// evict asks the API server to end BE pods, with their grace periods.
	evict
	// kill ends the processes of BE pods at once.
	kill
	// remove is an early kill, for memory that is freed only when the kubelet removes the pod, such as a tmpfs.
	remove
	stepCount
)

// ofTarget is an amount of memory, as a multiple of the target.
type ofTarget float64

// on returns the amount for a target.
func (share ofTarget) on(target units.Bytes) units.Bytes { return target.Times(float64(share)) }

// The levels of the thresholds. On a node of 64 GiB the target is 4.5 GiB. Each signal reaches the level of a mild step
// before that of a kill. The simulation in test/sim gives the growth that services survive with these levels.
const (
	// fullTarget is the level at which the mild steps begin.
	fullTarget ofTarget = 1
	// criticalHeadroom leaves half of the target for growth that begins while a victim exits.
	criticalHeadroom ofTarget = 1.0 / 2
	// lowSpare and criticalSpare are lower, since a service that runs out of spare memory loses cache and does not die.
	lowSpare      ofTarget = 1.0 / 4
	criticalSpare ofTarget = 1.0 / 8
	// lowForKubelet and criticalForKubelet are the lowest, since idle cache alone can bring the kubelet's signal down.
	lowForKubelet      ofTarget = 1.0 / 4
	criticalForKubelet ofTarget = 1.0 / 16

	// mostExpectedGrowth caps what recent growth adds to a threshold, so that no kill comes above the target.
	mostExpectedGrowth = fullTarget - criticalHeadroom
	// growthThatEndsGrace is half of criticalSpare, so that a growing heap is stopped before it reaches the cache.
	growthThatEndsGrace ofTarget = 1.0 / 16
)

// The grace periods of the thresholds.
const (
	// evictionGrace outlasts a service's garbage collection, or a pod's start beside the one that it replaces.
	evictionGrace = 10 * time.Second
	// probeGrace is time enough for a [Probe] to find out whether a service still uses its cache.
	probeGrace = shortestWindow + 2*time.Second
	// reclaimGrace is time enough to drop cache that is merely active. The kubelet checks its signal every 10 s.
	reclaimGrace = 2 * time.Second
)

// threshold calls for a step when a signal has been below a level for long enough.
type threshold struct {
	step   step
	signal signal
	level  ofTarget
	// expectedGrowth, if set, raises the level by the growth that is expected before the step takes effect.
	expectedGrowth func(growth, figures) units.Bytes
	// grace is how long the signal must stay below the level.
	grace time.Duration
	// graceEndsAt, if set, ends the grace period early once the headroom has fallen by so much.
	graceEndsAt ofTarget
}

// thresholds is the whole policy.
var thresholds = [...]threshold{
	{step: confine, signal: free, level: fullTarget},

	{step: closeNode, signal: headroom, level: fullTarget},
	{step: closeNode, signal: spare, level: lowSpare},

	{step: reclaim, signal: kubeletAvailable, level: lowForKubelet},

	{step: evict, signal: headroom, level: fullTarget, grace: evictionGrace},
	{step: evict, signal: spare, level: lowSpare, grace: evictionGrace},

	{step: kill, signal: headroom, level: criticalHeadroom, expectedGrowth: othersGrowthInASecond},
	{
		step: kill, signal: spare, level: criticalSpare, expectedGrowth: heapGrowthInASecond,
		grace: probeGrace, graceEndsAt: growthThatEndsGrace,
	},
	{step: kill, signal: kubeletAvailable, level: criticalForKubelet, grace: reclaimGrace},

	{step: remove, signal: afterKills, level: criticalHeadroom, expectedGrowth: othersGrowthInARemoval},
}

// othersGrowthInASecond lets a steady node go well below the target. A node where services or daemons grow needs all
// of the target, for the time that a kill takes.
func othersGrowthInASecond(g growth, f figures) units.Bytes {
	return min(g.othersInASecond.sum, mostExpectedGrowth.on(f.target))
}

// heapGrowthInASecond is capped by the cache that services use, since no heap can take more of it than there is.
func heapGrowthInASecond(g growth, f figures) units.Bytes {
	return min(g.allInASecond.sum, mostExpectedGrowth.on(f.target), f.cacheInUse)
}

// othersGrowthInARemoval is capped by the services' limits.
func othersGrowthInARemoval(g growth, f figures) units.Bytes {
	return min(g.othersInARemoval.sum, f.servicesCanTake)
}

// shortfall is how far a signal is below a threshold. It is zero or negative if the signal is not.
type shortfall struct {
	// total is measured against the target.
	total units.Bytes
	// forServices is the part that services could really take. Only for this may a pod lose memory that it requested.
	forServices units.Bytes
}

// owed returns what BE pods have to give up.
func (s shortfall) owed(f figures) units.Bytes {
	beyondRequests := min(s.total, f.beyondRequests)
	return max(s.forServices, beyondRequests)
}

func (t threshold) shortfall(g growth, f figures) shortfall {
	left := f.signals[t.signal]
	if t.expectedGrowth != nil {
		left -= t.expectedGrowth(g, f)
	}
	targetForServices := min(f.target, f.servicesCanTake)
	return shortfall{
		total:       t.level.on(f.target) - left,
		forServices: t.level.on(targetForServices) - left,
	}
}

// crossing is the time at which a signal went below a threshold, and the headroom at that time. It is zero while the
// signal is above the threshold.
type crossing struct {
	at       time.Time
	headroom units.Bytes
}

func (t threshold) graceIsOver(crossed crossing, now time.Time, f figures) bool {
	if now.Sub(crossed.at) >= t.grace {
		return true
	}
	fallen := crossed.headroom - f.signals[headroom]
	return t.graceEndsAt > 0 && fallen > t.graceEndsAt.on(f.target)
}

// checkThresholds records which thresholds are crossed. It returns the greatest shortfall of each step, among the
// thresholds whose grace period is over.
func (s *State) checkThresholds(now time.Time, f figures) (byStep [stepCount]shortfall) {
	for i, t := range thresholds {
		short := t.shortfall(s.growth, f)
		if short.total <= 0 {
			s.crossed[i] = crossing{}
			continue
		}
		if s.crossed[i].at.IsZero() {
			s.crossed[i] = crossing{at: now, headroom: f.signals[headroom]}
		}
		if t.graceIsOver(s.crossed[i], now, f) {
			greatest := &byStep[t.step]
			greatest.total = max(greatest.total, short.total)
			greatest.forServices = max(greatest.forServices, short.forServices)
		}
	}
	return byStep
}
