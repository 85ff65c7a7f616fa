package verdict

import (
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

// A service that lacks slack even with BE work at its minimum cannot be helped by holding it there.
// From then on it is measured against that latency, its baseline, and not against its target.
const (
	// tolerance is the share of the baseline by which latency may exceed it before BE work is cut.
	tolerance stats.Slack = 0.1
	// growthGain makes a step up at the baseline about as large as for a service at half its target.
	growthGain = 3
	// cutTakesEffectIn is how long a service is given to settle once BE work is at its minimum.
	cutTakesEffectIn = notTheCauseAfter / 2
	// A mean counts once it covers shortestMean, which is the rest of that time. It covers longestMean at the most.
	shortestMean = notTheCauseAfter - cutTakesEffectIn
	longestMean  = time.Minute
)

// applications holds what a judge remembers of each QoS application, by name.
type applications map[string]application

type application struct {
	// meanSlack is a moving mean over the last meanSpan.
	meanSlack stats.Slack
	meanSpan  time.Duration
	// metTarget is set once the application has met its target.
	metTarget bool
	// hasBaseline is set once BE work has been found not to be the cause, and baseline is the slack without BE work.
	hasBaseline bool
	baseline    stats.Slack
}

// record returns the applications of a signal, each with its measurement taken in. Those that are gone are forgotten.
func (apps applications) record(thresholds Thresholds, seen Observation) applications {
	next := make(applications, len(apps))
	for signal := range seen.Signal.All {
		app := apps[signal.App]
		if signal.Known {
			app.record(thresholds, signal.Slack, seen.Elapsed)
		}
		next[signal.App] = app
	}
	return next
}

func (a *application) record(thresholds Thresholds, slack stats.Slack, elapsed time.Duration) {
	a.meanSpan = min(a.meanSpan+elapsed, longestMean)
	if a.meanSpan > 0 {
		weight := stats.Slack(min(elapsed, a.meanSpan)) / stats.Slack(a.meanSpan)
		a.meanSlack += weight * (slack - a.meanSlack)
	}
	if a.meanSpan >= shortestMean {
		a.baseline = max(a.baseline, a.meanSlack) // What the service gains by itself is not BE work's to use up.
	}
	if slack >= 0 {
		a.metTarget = true
	}
	if slack >= thresholds.GrowAbove {
		a.hasBaseline = false
	}
}

// worst returns the measurement with the least effective slack, and with that slack in place of its own.
func (apps applications) worst(thresholds Thresholds, signals Signal) Signal {
	var worst Signal
	for signal := range signals.All {
		if !signal.Known {
			continue
		}
		signal.Slack = apps[signal.App].effectiveSlack(thresholds, signal.Slack)
		if !worst.Known || signal.Slack < worst.Slack {
			worst = signal
		}
	}
	return worst
}

// effectiveSlack returns the slack that the verdict goes by. With a baseline, that is one which lets BE work grow
// while latency is within the tolerance, and one which cuts it in proportion beyond that.
func (a application) effectiveSlack(thresholds Thresholds, slack stats.Slack) stats.Slack {
	if !a.hasBaseline {
		return slack
	}
	// A target that is met at the baseline is not given up: BE work may use only half of that slack.
	targetAtRisk := a.baseline >= 0 && slack < a.baseline/2
	if targetAtRisk {
		return slack
	}
	toleranceLeft := tolerance - slowdown(a.baseline, slack)
	if toleranceLeft < 0 {
		return thresholds.ShrinkBelow + toleranceLeft
	}
	leastGrowing := thresholds.GrowAbove + thresholds.Hysteresis
	return leastGrowing + growthGain*min(toleranceLeft, tolerance)
}

// findBaselines gives a baseline to each application that still lacks slack after BE work has been at its minimum
// for long enough. It reports whether there was one.
func (apps applications) findBaselines(thresholds Thresholds, signals Signal, atMinimumFor time.Duration) bool {
	foundOne := false
	for signal := range signals.All {
		app := apps[signal.App]
		lacksSlack := signal.Known && app.effectiveSlack(thresholds, signal.Slack) < thresholds.ShrinkBelow
		if !lacksSlack {
			continue
		}
		// A service that is well below its mean latency is still getting better, as when it works off a backlog.
		settled := slowdown(app.meanSlack, signal.Slack) > -tolerance
		switch {
		case atMinimumFor <= cutTakesEffectIn+signal.Window:
			app.meanSpan = 0 // The mean starts anew, so that it covers no time before the cut took effect.
		case settled && longEnoughToShow(atMinimumFor, signal):
			app.hasBaseline = true
			app.baseline = app.meanSlack
			foundOne = true
		}
		apps[signal.App] = app
	}
	return foundOne
}

// slowdown returns the share by which latency has risen between two slacks.
func slowdown(from, to stats.Slack) stats.Slack {
	rise := from - to
	latencyBefore := 1 - from // Both are shares of the target.
	if latencyBefore <= 0 {
		return rise
	}
	return rise / latencyBefore
}
