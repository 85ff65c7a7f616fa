package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// A file system's journal can need a request that waits behind a BE pod's bound. Every fsync then waits
// too, and no counter shows it: HP pods merely stop writing, as if they had nothing to do. So the bound
// is lifted when they stop. If that brings them back, it was the cause, and stays off for a while.
const (
	// GlanceEvery is how often [Glance] is due while the state is [State.Watching].
	GlanceEvery = 200 * time.Millisecond
	// HP pods have stopped when missing writes are overdue, within these times.
	missing                   = 25
	leastSilence, mostSilence = 2 * GlanceEvery, 3 * time.Second
	// comesBackIn is for HP pods to write again once the disk has served what was held back.
	comesBackIn = time.Second
	// A ban doubles with each harm, unless a bound has stood for provenAfter in between.
	leastBan, mostBan, provenAfter = 30 * time.Second, 32 * time.Minute, time.Minute
	// Pressure under a bound is harm if it is this much above the pressure before it.
	harmfulPressure units.Percent = 20
)

type harm struct {
	// writes is HP pods' latest rate, and 0 once they have stopped.
	writes units.IOPS
	// silence is for how long they have not written, though the disk had no write to serve at the start.
	silence time.Duration
	drained bool
	// trial is what is left of the time in which their return would blame the bound, and drain its part for the cache.
	trial, drain time.Duration
	fastest      units.Throughput
	// unbounded is the pressure just before the bound, if it was measured.
	unbounded   units.Percent
	hasPressure bool
	// ban is what is left of lastBan, and stood the time under a bound since.
	ban, lastBan, stood time.Duration
}

func (h *harm) undoing() bool { return h.trial > 0 || h.ban > 0 }

// note takes in an observation. HP pods that stall while the disk is quick wait for what is behind the bound, such as a shared file.
func (h *harm) note(seen Observation, bounded, diskIsSlow bool) {
	h.ban, h.fastest = max(h.ban-seen.Elapsed, 0), max(h.fastest, seen.Moved, 1)
	h.drain = time.Duration(min(float64(seen.Unwritten)/float64(h.fastest), writtenWithin.Seconds()) * float64(time.Second))
	if writes := seen.HP.Write.Ops; seen.HasPressure && seen.Pressure < leastPressure && writes > 0 && h.silence == 0 || !bounded && writes == 0 {
		h.writes = 0
	} else if writes > 0 && h.silence == 0 {
		h.writes = writes
	}
	if !bounded {
		h.unbounded, h.hasPressure, h.silence, h.drained = seen.Pressure, seen.HasPressure, 0, false
		return
	}
	if h.stood += seen.Elapsed; h.stood >= provenAfter {
		h.lastBan = 0
	}
	if !diskIsSlow && h.hasPressure && seen.HasPressure && seen.Pressure > h.unbounded+harmfulPressure {
		h.blame()
	}
}

func (h *harm) blame() {
	h.lastBan = min(max(2*h.lastBan, leastBan), mostBan)
	h.ban, h.trial, h.stood = h.lastBan, 0, 0
}

// Watching reports whether the bound could stall HP pods, or may just have done so.
func (s State) Watching() bool { return s.Bounded() && s.harm.writes > 0 || s.harm.trial > 0 }

// Banned returns for how long there will be no bound, because one did harm.
func (s State) Banned() time.Duration { return s.harm.ban }

// Glance returns the state after a look between two observations: at whether HP pods have written since
// the last look, and whether the disk has no write to serve now.
func Glance(wrote, idle bool, s State) State {
	switch h := &s.harm; {
	case h.trial > 0 && wrote:
		h.blame()
		s.lift()
	case h.trial > 0:
		h.trial -= GlanceEvery
	case wrote:
		h.silence, h.drained = 0, idle
	case !h.drained: // They may be waiting for the disk itself.
		h.drained = idle
	default:
		if h.silence += GlanceEvery; h.silence >= min(max(missing*time.Second/time.Duration(max(h.writes, 1)), leastSilence), mostSilence) {
			h.trial, h.writes = comesBackIn+h.drain, 0
			s.lift()
		}
	}
	return s
}
