package policy

import (
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/stats"
)

// A service that lacks slack even with BE work at its minimum cannot be helped by holding it there.
// From then on it is measured against that latency, its baseline, and not against its target.
const (
	// tolerance is the share of the baseline by which latency may exceed it before BE work is cut.
	tolerance stats.Slack = 0.1
	// eagerness makes a step up at the baseline about as large as for a service at half its target.
	eagerness = 3
	// A mean covers meanOver at the most, and counts once it covers half of clearedAfter.
	meanOver = time.Minute
)

// application is what the ladder remembers of a QoS application.
type application struct {
	// mean is of its slack over the last span.
	mean stats.Slack
	span time.Duration
	// met is set once it has met its target.
	met bool
	// cleared is set once BE work has been found not to be the cause of a slack of baseline.
	cleared  bool
	baseline stats.Slack
}

// note takes in a measurement.
func (a application) note(ladder Ladder, slack stats.Slack, elapsed time.Duration) application {
	if a.span = min(a.span+elapsed, meanOver); a.span > 0 {
		a.mean += (slack - a.mean) * stats.Slack(min(elapsed, a.span)) / stats.Slack(a.span)
	}
	if a.span >= clearedAfter/2 {
		a.baseline = max(a.baseline, a.mean) // What the service gains by itself is not BE work's to use up.
	}
	a.met, a.cleared = a.met || slack >= 0, a.cleared && slack < ladder.GrowAbove
	return a
}

// slackFor returns the slack that the ladder goes by: room to grow while latency is near the baseline,
// and a cut in proportion beyond that. A target that is met at the baseline is not given up.
func (a application) slackFor(ladder Ladder, slack stats.Slack) stats.Slack {
	if !a.cleared || a.baseline >= 0 && slack < a.baseline/2 {
		return slack
	}
	margin := tolerance - slowdown(a.baseline, slack)
	if margin < 0 {
		return ladder.ShrinkBelow + margin
	}
	return ladder.GrowAbove + ladder.Hysteresis + eagerness*min(margin, tolerance)
}

// slowdown returns the share by which latency has risen between two slacks.
func slowdown(from, to stats.Slack) stats.Slack {
	if from >= 1 {
		return from - to
	}
	return (from - to) / (1 - from)
}

// listen notes each application's measurement, and returns the one with the least slack by slackFor.
func listen(ladder Ladder, seen Observation, previous map[string]application) (least resource.Signal, apps map[string]application) {
	switch {
	case seen.Signal.Source != stats.SLO:
		return seen.Signal, nil
	case !seen.Signal.Known:
		return seen.Signal, previous
	}
	apps = make(map[string]application, len(previous))
	for signal := range seen.Signal.All {
		app := previous[signal.App]
		if signal.Known {
			app = app.note(ladder, signal.Slack, seen.Elapsed)
			if signal.Slack = app.slackFor(ladder, signal.Slack); !least.Known || signal.Slack < least.Slack {
				least = signal
			}
		}
		apps[signal.App] = app
	}
	least.Next = nil
	return least, apps
}

// rebase gives a baseline to each application that lacks slack, once BE work has been at its minimum
// for long enough. It reports whether there was one.
func rebase(ladder Ladder, signals resource.Signal, atMinimum time.Duration, apps map[string]application) (found bool) {
	for signal := range signals.All {
		app := apps[signal.App]
		switch {
		case !signal.Known || app.slackFor(ladder, signal.Slack) >= ladder.ShrinkBelow:
		case atMinimum <= clearedAfter/2+signal.Window:
			app.span = 0 // The cut is still taking effect.
		case atMinimum < clearedAfter+2*signal.Window:
		case slowdown(app.mean, signal.Slack) > -tolerance: // Else it is recovering, as from a backlog.
			app.cleared, app.baseline, found = true, app.mean, true
		}
		apps[signal.App] = app
	}
	return found
}
