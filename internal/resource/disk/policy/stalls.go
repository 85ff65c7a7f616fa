package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// A file system's journal can need a request that waits behind a BE pod's bound. Every fsync then waits
// too, and no counter shows it: HP pods merely stop writing, as if they had nothing to do. So the bound
// is lifted when they stop. If that brings them back it is put on again, since they may only have paused.
// The second time it was the cause, and stays off for a while.
const (
	// GlanceEvery is how often [Glance] is due while the state is [State.Watching].
	GlanceEvery = 200 * time.Millisecond
	// HP pods have stopped when missing writes are overdue, within these times.
	missing                   = 25
	leastSilence, mostSilence = 2 * GlanceEvery, 3 * time.Second
	// comesBackIn is for HP pods to write again once the disk has served what was held back.
	comesBackIn = time.Second
	// A ban doubles with each harm. All is forgotten once a bound has stood for provenAfter.
	leastBan, mostBan, provenAfter = 30 * time.Second, 32 * time.Minute, time.Minute
	// Pressure under a bound is harm if it is this much above the pressure before it, and above twice
	// what HP pods' own requests took.
	harmfulPressure units.Percent = 20
)

type harm struct {
	// writes is HP pods' rate before any silence.
	writes units.IOPS
	// silence is for how long they have not written, though the disk had no write to serve at the start.
	silence time.Duration
	drained bool
	// trial is what is left of the time in which their return would blame the bound, and drain its part for the cache.
	trial, drain time.Duration
	fastest      units.Throughput
	// tried is the bound that is on trial, and suspect is set from the first return.
	tried   units.DiskRate
	suspect bool
	// unbounded is the pressure just before the bound, if it was measured.
	unbounded   units.Percent
	hasPressure bool
	// ban is what is left of lastBan, and stood the time under a bound since.
	ban, lastBan, stood time.Duration
}

// note takes in an observation. HP pods that stall while the disk is quick may wait for what is behind the bound, such as
// a shared file. If the bound is older than their first reading, it takes a look without the bound to tell.
func (h *harm) note(seen Observation, bounded, diskIsSlow bool) (needsLookWithout bool) {
	h.ban, h.fastest = max(h.ban-seen.Elapsed, 0), max(h.fastest, seen.Moved, 1)
	h.drain = time.Duration(min(float64(seen.Unwritten)/float64(h.fastest), writtenWithin.Seconds()) * float64(time.Second))
	switch writes := seen.HP.Write.Ops; {
	case h.trial > 0, h.silence > 0, bounded && writes == 0:
	case seen.waitAt(time.Second) == 0: // Nobody waits for what the kernel writes back, and that comes in bursts.
		h.writes = 0
	case writes > 0 && seen.Wait() >= 100: // They would write more if they could, and so have no pause.
		h.writes = max(writes, units.Requests(2*missing).Over(leastSilence))
	default:
		h.writes = writes
	}
	if !bounded {
		h.unbounded, h.hasPressure, h.silence, h.drained = seen.Pressure, seen.HasPressure, 0, false
		return false
	}
	if h.stood += seen.Elapsed; h.stood >= provenAfter {
		h.lastBan, h.suspect = 0, false
	}
	stalled := !diskIsSlow && seen.HasPressure && seen.Pressure > max(h.unbounded, 2*seen.Wait())+harmfulPressure
	if stalled && h.hasPressure {
		h.blame()
	}
	return stalled && !h.hasPressure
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
	case h.trial > 0 && wrote && h.suspect:
		h.blame()
		s.lift()
	case h.trial > 0 && wrote:
		h.trial, h.suspect, h.stood = 0, true, 0
		s.Bound, s.Action, s.sinceCut = h.tried, stats.DiskCut, 0
	case h.trial > 0:
		h.trial -= GlanceEvery
	case wrote:
		h.silence, h.drained = 0, idle
	case !h.drained: // They may be waiting for the disk itself.
		h.drained = idle
	default:
		if h.silence += GlanceEvery; h.silence >= min(max(missing*time.Second/time.Duration(max(h.writes, 1)), leastSilence), mostSilence) {
			h.trial, h.tried, h.silence, h.drained = comesBackIn+h.drain, s.Bound, 0, false
			s.Bound, s.Action = units.DiskRate{}, stats.DiskNone
		}
	}
	return s
}
