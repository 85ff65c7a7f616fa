package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// The bound is cut while requests take cutAbove times as long as usual, and grows below growBelow times.
	cutAbove, growBelow = 2, 1.5
	// leastWait is the share of the time below which HP pods are not said to wait.
	leastWait units.Percent = 1
	// leastPressure tells HP pods that wait for their requests from those that only write to the cache.
	leastPressure units.Percent = 0.1
	// A step up is by a quarter, and doubles the bound while HP pods are quiet.
	step, quietStep = 1.25, 2
	// The bound is lifted once HP pods have been quiet, or BE pods well below it, for so long.
	quietFor, unusedFor = 5 * time.Second, 30 * time.Second
	// drainsIn is how long after a cut the disk may still be serving what was queued before.
	drainsIn = 2500 * time.Millisecond
)

// Floor is the least that BE pods have of a disk between them.
var Floor = units.DiskRate{Bytes: 4 * units.MiBPerSecond, Ops: 100}

// Observation is what happened on a disk since the last one.
type Observation struct {
	Elapsed time.Duration
	// Latency is the mean of all the requests that ended, and Moved the bytes of those.
	Latency time.Duration
	Moved   units.Throughput
	HP      units.DiskRates
	// Pressure is the most that the kernel saw one of the disk's HP pods wait. It means nothing without HasPressure.
	Pressure    units.Percent
	HasPressure bool
	// Pods holds the use of each BE pod that has any, and Unwritten what they have in the cache between them.
	Pods      []units.DiskRate
	Unwritten units.Bytes
	// Rung is what the services' SLOs call for, if they have any. Capped is set until they have recovered from a miss.
	Rung             stats.Rung
	Capped, Suppress bool
}

// Wait estimates the share of the time for which HP pods waited. With requests in parallel it can be above 100%.
func (o Observation) Wait() units.Percent { return o.waitAt(o.Latency) }

func (o Observation) waitAt(latency time.Duration) units.Percent {
	if o.HasPressure && o.Pressure < leastPressure {
		return 0
	}
	return 100 * units.Percent(o.HP.Both().Ops) * units.Percent(latency.Seconds())
}

// State is a decision, and all that the next one needs. The zero value starts afresh.
type State struct {
	Action stats.DiskAction
	// Cause is what made the last cut.
	Cause stats.DiskCause
	// Bound is for each direction, and zero while there is none.
	Bound units.DiskRate
	// Usual is the latency without BE load, or 0 while that is unknown.
	Usual time.Duration

	// worst is the longest latency since the bound was set. The others count from the last cut, the last
	// sign of HP pods, and the last time that the bound held BE pods back.
	worst                   time.Duration
	sinceCut, quiet, unused time.Duration
	// safe is the most that the bound grows to after a missed SLO, until the services have recovered.
	// missing is set while one lacks slack.
	safe    units.DiskRate
	missing bool
	harm    harm
}

// Bounded reports whether there is a bound.
func (s State) Bounded() bool { return s.Bound != units.DiskRate{} }

// Decide returns the state after an observation.
func Decide(seen Observation, s State) State {
	var use, busiest units.DiskRate
	for _, pod := range seen.Pods {
		use, busiest = use.Plus(pod), busiest.AtLeast(pod)
	}
	s.sinceCut += seen.Elapsed
	s.learn(seen, use)
	s.worst = max(s.worst, seen.Latency)
	s.unused = lasting(s.unused, seen.Elapsed, !busiest.Reaches(s.Share(seen.Pods).Times(0.5)))
	if !seen.Capped {
		s.safe = units.DiskRate{}
	}
	s.quiet = lasting(s.quiet, seen.Elapsed, seen.waitAt(s.worst) < leastWait && s.safe == units.DiskRate{})
	slowdown := float64(seen.Latency) / float64(max(s.Usual, 1))
	waiting := seen.Wait() >= leastWait && slowdown > cutAbove
	loading := use.Reaches(Floor.Times(0.5))

	switch needsLookWithout := s.harm.note(seen, s.Bounded(), waiting); {
	case s.harm.trial > 0:
	case s.harm.ban > 0, needsLookWithout:
		s.lift()
	case seen.Suppress:
		s.cut(stats.DiskSuppressed, use, 0)
	case loading && seen.Rung.Below(stats.Holding):
		if !s.missing {
			s.safe = s.safe.Tighter(use.Times(0.5).AtLeast(Floor))
		}
		s.cut(stats.DiskSLO, use, map[stats.Rung]float64{stats.Shrinking: 0.5}[seen.Rung])
	case loading && waiting:
		s.cut(stats.DiskWaited, use, min(growBelow/slowdown, 0.5))
	case !s.Bounded(), s.quiet >= quietFor, s.unused >= unusedFor:
		s.lift()
	case s.unused > 0, seen.Rung.Below(stats.Growing), seen.Wait() >= leastWait*growBelow/cutAbove && slowdown > growBelow:
		s.Action = stats.DiskHold
	case s.quiet > 0:
		s.grow(quietStep)
	default:
		s.grow(step)
	}
	s.missing = s.Cause == stats.DiskSLO && seen.Rung.Below(stats.Holding)
	return s
}

func lasting(so, elapsed time.Duration, holds bool) time.Duration {
	if holds {
		return so + elapsed
	}
	return 0
}

// learn follows the latency down quickly and up slowly, so that a spell of others' load does not pass for usual.
func (s *State) learn(seen Observation, use units.DiskRate) {
	switch {
	case seen.Latency == 0, seen.HP.Both().Ops == 0, use.Reaches(Floor.Times(1.5)), s.Bounded() && s.sinceCut < drainsIn:
	case s.Usual == 0 || seen.Latency < s.Usual/cutAbove:
		s.Usual = seen.Latency
	default:
		s.Usual += min((seen.Latency-s.Usual)/4, s.Usual/10)
	}
}

func (s *State) cut(cause stats.DiskCause, use units.DiskRate, factor float64) {
	before := s.Bound
	s.Bound = use.AtLeast(Floor).Tighter(before).Times(factor).AtLeast(Floor)
	if s.Action, s.Cause, s.quiet, s.unused = stats.DiskHold, cause, 0, 0; s.Bound != before {
		s.Action, s.sinceCut = stats.DiskCut, 0
	}
}

func (s *State) grow(factor float64) {
	before := s.Bound
	if s.Action, s.Bound = stats.DiskHold, before.Times(factor).Tighter(s.safe).AtLeast(before); s.Bound != before {
		s.Action = stats.DiskGrow
	}
}

func (s *State) lift() {
	if s.Action, s.Cause, s.Bound, s.worst = stats.DiskNone, "", (units.DiskRate{}), 0; s.harm.ban > 0 {
		s.Action = stats.DiskUndone
	}
}
