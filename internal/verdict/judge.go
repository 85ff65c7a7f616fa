package verdict

import (
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

const (
	// steadyAfter is how long slack must stay beyond a threshold to be no noise, and so to need no hysteresis.
	steadyAfter = 30 * time.Second
	// notTheCauseAfter is how long BE work must be at its minimum, in vain, to be found not to be the cause.
	notTheCauseAfter = 20 * time.Second
	// pressureIgnoredFor is how long pressure goes unheeded after that finding: HP pods cause it themselves.
	pressureIgnoredFor = 10 * time.Minute
	// measurementsToRecover is how many measurements in a row must let BE work grow before a service has recovered.
	// Beside a service at half its target, BE work needs about as many to get from its minimum to a whole node's CPU.
	measurementsToRecover = 20
)

// Observation is what a judge is told at a tick.
type Observation struct {
	Signal Signal
	// Elapsed is the time since the last tick.
	Elapsed time.Duration
	// AtMinimum is set if BE work had nothing more to give during that time.
	AtMinimum bool
}

// Verdict is what the services call for at a tick. The zero value says that nobody was asked.
type Verdict struct {
	stats.Verdict

	// The next four say how large a step to take, and when. They mean nothing without a Band. They are of the
	// application that set the band, and go by its baseline if it has one.

	// Surplus is the slack beyond that at which BE work shrinks. A step up is in proportion to it.
	Surplus stats.Slack
	// Shortfall is the slack that is lacking for BE work to stop shrinking. A cut is in proportion to it.
	Shortfall stats.Slack
	// Missed is set if the slack is negative, or calls for more than shrinking.
	Missed bool
	// Lag is the time since the measurement began. It cannot show the whole effect of a step that was taken since.
	Lag time.Duration

	// Recovering is set from when BE work may not grow until it has been free to for some time.
	Recovering bool
	// Silence is the zero value unless an application's last verdict stands.
	Silence Silence
}

// Judge remembers what one verdict needs of those before it. The zero value starts afresh.
type Judge struct {
	// last is the last verdict, and lastApp the application that set its band.
	last    Verdict
	lastApp string
	apps    applications
	// keptDownFor is how long nothing but the hysteresis has kept the band down.
	keptDownFor time.Duration
	// atMinimumFor is how long slack has been lacking with BE work at its minimum.
	atMinimumFor time.Duration
	// ignorePressureFor is what is left of pressureIgnoredFor.
	ignorePressureFor time.Duration
	// untilRecovered is what is left of measurementsToRecover.
	untilRecovered float64
}

// Decide returns the verdict for a tick. It must be called at every tick, whether or not there is a signal.
func (j *Judge) Decide(thresholds Thresholds, seen Observation) Verdict {
	v := Verdict{Silence: j.nextSilence(seen)}
	v.Source = seen.Signal.Source
	v.Held = v.Silence.Held()

	j.ignorePressureFor = max(j.ignorePressureFor-seen.Elapsed, 0)
	if v.Source != stats.SLO {
		j.apps = nil
	}
	switch {
	case v.Source == stats.Pressure && j.ignorePressureFor > 0:
		v.NotTheCause = true
	case !seen.Signal.Known:
	case v.Source == stats.Pressure:
		j.judgePressure(&v, thresholds, seen)
	default:
		j.judgeSLOs(&v, thresholds, seen)
	}

	if v.Known() {
		v.App = seen.Signal.App
		v.Slack = seen.Signal.Slack
		v.Latency = seen.Signal.Latency
	}
	if v.InForce() == "" {
		j.atMinimumFor = 0
		j.untilRecovered = 0
	}
	v.Recovering = j.untilRecovered > 0 || v.Held.Below(stats.Growing)
	j.last = v
	return v
}

// judgeSLOs goes by the application that has the least slack once baselines are allowed for.
func (j *Judge) judgeSLOs(v *Verdict, thresholds Thresholds, seen Observation) {
	j.apps = j.apps.record(thresholds, seen)
	worst := j.apps.worst(thresholds, seen.Signal)
	j.lastApp = worst.App
	v.Band = j.nextBand(thresholds, worst, seen.Elapsed)
	v.sizeStep(thresholds, worst)
	j.countRecovery(v.Band, worst, seen.Elapsed)

	j.countTimeAtMinimum(thresholds, worst.Slack, seen)
	if j.atMinimumFor > 0 {
		foundOne := j.apps.findBaselines(thresholds, seen.Signal, j.atMinimumFor)
		if foundOne {
			j.atMinimumFor = 0
		}
	}
	reported := j.apps[seen.Signal.App]
	v.NotTheCause = reported.hasBaseline
	v.NeverMet = !reported.metTarget
}

// judgePressure treats pressure as only a hint: at the worst BE work shrinks, and not for long if that does not help.
func (j *Judge) judgePressure(v *Verdict, thresholds Thresholds, seen Observation) {
	v.Band = j.nextBand(thresholds, seen.Signal, seen.Elapsed)
	if v.Band.Below(stats.Shrinking) {
		v.Band = stats.Shrinking
	}
	softened := seen.Signal
	softened.Slack = max(softened.Slack, thresholds.leastShrinking())
	v.sizeStep(thresholds, softened)
	j.countRecovery(v.Band, seen.Signal, seen.Elapsed)

	j.countTimeAtMinimum(thresholds, seen.Signal.Slack, seen)
	v.NotTheCause = longEnoughToShow(j.atMinimumFor, seen.Signal)
	if v.NotTheCause {
		j.ignorePressureFor = pressureIgnoredFor
	}
}

// nextBand returns the band of a measurement. The hysteresis keeps it down only until the slack has proved steady.
func (j *Judge) nextBand(thresholds Thresholds, signal Signal, elapsed time.Duration) stats.Band {
	withHysteresis := thresholds.bandOf(signal.Slack, j.last.InForce())
	without := thresholds.bandOf(signal.Slack, "")
	if withHysteresis == without {
		j.keptDownFor = 0
		return without
	}
	j.keptDownFor += elapsed
	if j.keptDownFor >= steadyAfter+2*signal.Window {
		return without
	}
	return withHysteresis
}

// sizeStep fills in what a part needs to size its step, from the measurement that set the band.
func (v *Verdict) sizeStep(thresholds Thresholds, signal Signal) {
	v.Surplus = signal.Slack - thresholds.ShrinkBelow
	v.Shortfall = thresholds.Hysteresis - v.Surplus
	v.Missed = signal.Slack < 0 || v.Band.Below(stats.Shrinking)
	v.Lag = signal.Age + signal.Window
}

func (j *Judge) countRecovery(band stats.Band, signal Signal, elapsed time.Duration) {
	if band != stats.Growing {
		j.untilRecovered = measurementsToRecover
		return
	}
	// A measurement that takes several ticks is heard at each of them, and must count once.
	newMeasurements := 1.0
	if elapsed < signal.Window {
		newMeasurements = elapsed.Seconds() / signal.Window.Seconds()
	}
	j.untilRecovered = max(j.untilRecovered-newMeasurements, 0)
}

func (j *Judge) countTimeAtMinimum(thresholds Thresholds, slack stats.Slack, seen Observation) {
	if seen.AtMinimum && slack < thresholds.ShrinkBelow {
		j.atMinimumFor += seen.Elapsed
	} else {
		j.atMinimumFor = 0
	}
}

// longEnoughToShow reports whether a signal would have improved by now, if BE work were the cause.
// The measurement at hand may have begun two windows ago.
func longEnoughToShow(atMinimumFor time.Duration, signal Signal) bool {
	return atMinimumFor >= notTheCauseAfter+2*signal.Window
}
