package policy

import (
	"time"

	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// Floor is the least that BE pods have of a disk between them.
var Floor = units.DiskRate{Bytes: 4 * units.MiBPerSecond, Ops: 100}

// These are shares of the floor, or of a limit.
const (
	// inUseFrom is the share of a limit from which pods count as using it. At half of the floor, BE pods load the disk.
	inUseFrom = 0.5
	// lightUseBelow is the share of the floor below which BE pods do not change the latency. It is above 1, so that the
	// usual latency can be learnt from pods that are held at the floor.
	lightUseBelow = 1.5
)

// The slowdown is the latency as a multiple of the usual one. The bound is cut above one value and grows below a lower
// one, so that it comes to rest between them.
const (
	cutAboveSlowdown  = 2
	growBelowSlowdown = 1.5
	// leastWait is the share of the time below which HP pods are not said to wait, however slow the disk is.
	leastWait units.Percent = 1
	// leastWaitToHold is the same for keeping the bound from growing. It is lower in the same proportion.
	leastWaitToHold = leastWait * growBelowSlowdown / cutAboveSlowdown
)

// These are the factors by which the bound moves at one observation.
const (
	// gentlestCut halves it. A disk that is much slower than usual gets a deeper cut.
	gentlestCut = 0.5
	// toFloor is the deepest cut.
	toFloor = 0
	// growth applies while HP pods use the disk, and quietGrowth while they are quiet.
	growth      = 1.25
	quietGrowth = 2
	// capAfterMiss is the share of what BE pods had at a missed SLO that they may have until the services recover.
	capAfterMiss = 0.5
)

const (
	// The bound is lifted once HP pods have been quiet, or BE pods have been well below it, for so long.
	liftWhenQuietFor  = 5 * time.Second
	liftWhenUnusedFor = 30 * time.Second
	// queueDrainsIn is how long after a cut the disk may still be serving what was queued before.
	queueDrainsIn = 2500 * time.Millisecond
)

// The usual latency moves a quarter of the way to each reading, but rises by no more than a tenth at a time.
const (
	usualStepDivisor = 4
	usualRiseDivisor = 10
)

// State is a decision, and all that the next one needs. The zero value starts afresh.
type State struct {
	Action diskstats.Action
	// Cause is what made the last cut.
	Cause diskstats.Cause
	// Bound holds for each direction, and is zero while there is none.
	Bound units.DiskRate
	// Usual is the latency without BE load, or 0 while that is unknown.
	Usual time.Duration

	// worstLatency is the longest since the bound was set.
	worstLatency time.Duration
	sinceCut     time.Duration
	// quietFor is how long HP pods have made too few requests to wait, even at worstLatency.
	quietFor time.Duration
	// unusedFor is how long every BE pod has been well below its share of the bound.
	unusedFor time.Duration

	// sloCap is the most that the bound grows to after a missed SLO, or zero once the services have recovered.
	sloCap units.DiskRate
	// cuttingForSLO is set from a cut for a service that lacks slack, for as long as it does.
	cuttingForSLO bool

	stalls stallDetector
}

// Bounded reports whether there is a bound.
func (s State) Bounded() bool { return s.Bound != units.DiskRate{} }

// Decide returns the state after an observation.
func Decide(seen Observation, s State) State {
	use, busiest := seen.beUse()
	s.sinceCut += seen.Elapsed
	s.learnUsualLatency(seen, use)
	s.trackIdleness(seen, busiest)

	slowdown := float64(seen.Latency) / float64(max(s.Usual, 1))
	hpWait := seen.Wait() >= leastWait && slowdown > cutAboveSlowdown
	hpNearlyWait := seen.Wait() >= leastWaitToHold && slowdown > growBelowSlowdown
	beLoadDisk := use.Reaches(Floor.Times(inUseFrom))
	lacksSlack := seen.Band.Below(stats.Holding)
	needsBaseline := s.stalls.observe(seen, s.Bounded(), hpWait)

	switch {
	case s.stalls.testing():
		// The bound stays lifted until the test is over.
	case s.Banned() > 0, needsBaseline:
		s.lift()
	case seen.Suppress:
		s.cut(diskstats.Suppressed, use, toFloor)
	case beLoadDisk && lacksSlack:
		s.cutForSLO(seen, use)
	case beLoadDisk && hpWait:
		// If latency is in proportion to BE pods' use, this brings it to where the bound may grow again.
		inProportion := growBelowSlowdown / slowdown
		s.cut(diskstats.Waited, use, min(inProportion, gentlestCut))
	case !s.Bounded(), s.quietFor >= liftWhenQuietFor, s.unusedFor >= liftWhenUnusedFor:
		s.lift()
	case s.unusedFor > 0, seen.Band.Below(stats.Growing), hpNearlyWait:
		s.Action = diskstats.Hold
	case s.quietFor > 0:
		s.grow(quietGrowth)
	default:
		s.grow(growth)
	}
	s.cuttingForSLO = s.Cause == diskstats.SLO && lacksSlack
	return s
}

// learnUsualLatency follows the latency down quickly and up slowly, so that a spell of others' load does not pass for
// usual. It learns only while HP pods use the disk and BE pods hardly do.
func (s *State) learnUsualLatency(seen Observation, beUse units.DiskRate) {
	hpUseDisk := seen.Latency != 0 && seen.HP.Both().Ops != 0
	beUseIsLight := !beUse.Reaches(Floor.Times(lightUseBelow))
	queueIsDraining := s.Bounded() && s.sinceCut < queueDrainsIn
	if !hpUseDisk || !beUseIsLight || queueIsDraining {
		return
	}
	usualWasSlow := seen.Latency < s.Usual/cutAboveSlowdown
	if s.Usual == 0 || usualWasSlow {
		s.Usual = seen.Latency
		return
	}
	step := (seen.Latency - s.Usual) / usualStepDivisor
	s.Usual += min(step, s.Usual/usualRiseDivisor)
}

// trackIdleness counts for how long the bound has held no BE pod back, and for how long no HP pod has needed it.
func (s *State) trackIdleness(seen Observation, busiest units.DiskRate) {
	boundIsUsed := busiest.Reaches(s.Share(seen.Pods).Times(inUseFrom))
	s.unusedFor += seen.Elapsed
	if boundIsUsed {
		s.unusedFor = 0
	}

	if !seen.Recovering {
		s.sloCap = units.DiskRate{}
	}
	s.worstLatency = max(s.worstLatency, seen.Latency)
	wouldWait := seen.waitAt(s.worstLatency) >= leastWait
	recovering := s.sloCap != units.DiskRate{}
	s.quietFor += seen.Elapsed
	if wouldWait || recovering {
		s.quietFor = 0
	}
}

// cutForSLO halves the bound for a service that is short of slack, and cuts it to the floor for one that is worse off.
func (s *State) cutForSLO(seen Observation, use units.DiskRate) {
	if !s.cuttingForSLO {
		s.sloCap = s.sloCap.Tighter(use.Times(capAfterMiss).AtLeast(Floor))
	}
	if seen.Band == stats.Shrinking {
		s.cut(diskstats.SLO, use, gentlestCut)
	} else {
		s.cut(diskstats.SLO, use, toFloor)
	}
}

// cut sets the bound to a part of what BE pods use, or of the present bound if that is less.
func (s *State) cut(cause diskstats.Cause, use units.DiskRate, factor float64) {
	from := use.AtLeast(Floor).Tighter(s.Bound)
	bound := from.Times(factor).AtLeast(Floor)
	s.Cause = cause
	s.quietFor = 0
	s.unusedFor = 0
	if bound == s.Bound {
		s.Action = diskstats.Hold
		return
	}
	s.setCutBound(bound)
}

func (s *State) setCutBound(bound units.DiskRate) {
	s.Bound = bound
	s.Action = diskstats.Cut
	s.sinceCut = 0
}

func (s *State) grow(factor float64) {
	bound := s.Bound.Times(factor).Tighter(s.sloCap).AtLeast(s.Bound)
	if bound == s.Bound {
		s.Action = diskstats.Hold
		return
	}
	s.Bound = bound
	s.Action = diskstats.Grow
}

func (s *State) lift() {
	s.Bound = units.DiskRate{}
	s.Cause = ""
	s.worstLatency = 0
	s.Action = diskstats.None
	if s.Banned() > 0 {
		s.Action = diskstats.Undone
	}
}
