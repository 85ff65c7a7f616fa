package policy

import (
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// disabledQuota is each container's minimum while BE work is disabled.
	disabledQuota units.Millicores = 10
	// A step up from nothing is reckoned from this share of the pool.
	leastBase units.Percent = 2
	// After a miss, the ceiling waits below this share of the use that caused it.
	belowMiss units.Percent = 80
	// That wait doubles with each miss that follows a step up, and is forgotten after a time of calm.
	leastWait, mostWait = 5 * time.Second, 10 * time.Minute
	calm                = 2 * mostWait
	// clearedAfter is how long BE work must be at its minimum to be cleared.
	clearedAfter = 20 * time.Second
	// Pressure that BE work was cleared of is not heeded again for a while: HP pods cause it themselves.
	pressureIgnoredFor = 10 * time.Minute
	// Slack that stays beyond a threshold for this long is no noise, and needs no hysteresis.
	steady = 30 * time.Second
)

// Ladder says how slack moves the ceiling on BE work.
type Ladder struct {
	// The thresholds, in falling order.
	GrowAbove, ShrinkBelow, ResetBelow, DisableBelow stats.Slack
	// Hysteresis is how far slack must rise beyond a threshold to leave the rung below it at once.
	Hysteresis stats.Slack
	// A step changes the ceiling by a ratio times the slack's distance from ShrinkBelow.
	GrowthRatio, ShrinkRatio float64
}

// DefaultLadder returns the ladder of an agent without a config file.
func DefaultLadder() Ladder {
	return Ladder{GrowAbove: 0.3, ShrinkBelow: 0.2, ResetBelow: -0.1, DisableBelow: -0.5, Hysteresis: 0.02, GrowthRatio: 0.5, ShrinkRatio: 1}
}

// feedbackState is what the ladder remembers.
type feedbackState struct {
	stats.Feedback
	// settled is the time since the last step, and rose is set if that was upwards.
	settled time.Duration
	rose    bool
	// met is the time since a miss last took something from BE work. missing is set during a miss.
	met     time.Duration
	missing bool
	// Until met reaches wait, the ceiling and other work together stay below safeLoad. Until it reaches
	// ban, disabled work stays so.
	safeLoad  units.Millicores
	wait, ban time.Duration
	// atMinimum is how long BE work has had nothing more to give. ignoreFor is what is left of pressureIgnoredFor.
	atMinimum, ignoreFor time.Duration
	// beyond is for how long only the hysteresis has kept the rung down.
	beyond time.Duration
	// heard is the signal that Rung came from.
	heard   resource.Signal
	apps    map[string]application
	silence silence
}

// rungOf goes down at a threshold, and up only beyond the hysteresis.
func (l Ladder) rungOf(slack stats.Slack, from stats.Rung) stats.Rung {
	for i, threshold := range []stats.Slack{l.DisableBelow, l.ResetBelow, l.ShrinkBelow, l.GrowAbove} {
		if from.Below(stats.Rungs[i+1]) {
			threshold += l.Hysteresis
		}
		if slack < threshold {
			return stats.Rungs[i]
		}
	}
	return stats.Growing
}

// decideFeedback moves the ceiling by the signal. allowed is what the last quotas were cut from.
func decideFeedback(settings Settings, seen Observation, previous feedbackState, allowed units.Millicores) feedbackState {
	c := previous
	c.settled, c.met, c.ignoreFor = c.settled+seen.Elapsed, c.met+seen.Elapsed, max(c.ignoreFor-seen.Elapsed, 0)
	c.silence = previous.silence.next(seen, previous)
	c.heard, c.apps = listen(settings.Ladder, seen, previous.apps)
	if ignored := c.heard.Source == stats.Pressure && c.ignoreFor > 0; ignored || !c.heard.Known {
		c.Feedback, c.missing = stats.Feedback{NotTheCause: ignored}, false
		if c.silence.verdict == "" {
			c.atMinimum = 0
		}
	} else {
		c.follow(settings, seen, previous.Verdict(), allowed)
		c.judge(settings.Ladder, seen)
	}
	if c.Held = ""; c.silence.verdict != "" {
		held, ceiling := c.silence.bound(seen.Node)
		if c.Held = held; !c.Capped || ceiling < c.Ceiling {
			c.Capped, c.Ceiling = true, ceiling
		}
	}
	return c
}

// follow takes the step that the signal calls for, from the rung before.
func (c *feedbackState) follow(settings Settings, seen Observation, before stats.Rung, allowed units.Millicores) {
	signal, ladder := c.heard, settings.Ladder
	c.Rung = ladder.rungOf(signal.Slack, before)
	if plain := ladder.rungOf(signal.Slack, ""); c.Rung == plain {
		c.beyond = 0
	} else if c.beyond += seen.Elapsed; c.beyond >= steady+2*signal.Window {
		c.Rung = plain
	}
	if signal.Source == stats.Pressure { // It is only a hint, and so cuts in proportion at the worst.
		signal.Slack = max(signal.Slack, min(ladder.ResetBelow+ladder.Hysteresis, ladder.ShrinkBelow))
		if c.Rung.Below(stats.Shrinking) {
			c.Rung = stats.Shrinking
		}
	}
	use, minimums := beUse(settings, seen)
	c.noteMiss(signal, seen.Others+belowMiss.Of(use))
	if before == stats.Disabled && c.met < c.ban {
		c.Rung = stats.Disabled
	}

	// A measurement that began before the last step says nothing of that step.
	current := signal.Age+signal.Window <= c.settled+min(settings.Interval, seen.Elapsed)/2
	distance := float64(signal.Slack - ladder.ShrinkBelow)
	switch {
	case c.Rung.Below(stats.Shrinking):
		c.step(0)
	case before == stats.Disabled:
		c.settled, c.rose = 0, true // The minimums come back, which is a step of its own.
	case !c.Capped && c.Rung == stats.Growing, c.Capped && !current:
	case c.Rung == stats.Shrinking:
		from := min(use, allowed)
		if c.Capped {
			from = min(use, c.Ceiling)
		}
		to := min(units.Millicores(float64(from)*(1+ladder.ShrinkRatio*(distance-float64(ladder.Hysteresis)))), from-1)
		if to <= minimums {
			to = 0
		}
		c.step(to)
	case c.Rung == stats.Growing:
		from := max(c.Ceiling, min(use, minimums))
		to := from + max(units.Millicores(ladder.GrowthRatio*distance*float64(max(from, leastBase.Of(seen.Node)))), 1)
		if c.met < c.wait {
			to = max(min(to, c.safeLoad-seen.Others), c.Ceiling)
		}
		if c.step(to); to >= seen.Node {
			c.Capped, c.Ceiling = false, 0
		}
	case !c.Capped:
		c.Capped, c.Ceiling = true, allowed
	}
}

func (c *feedbackState) step(to units.Millicores) {
	if !c.Capped || to != c.Ceiling {
		c.settled, c.rose = 0, c.Capped && to > c.Ceiling
	}
	c.Capped, c.Ceiling = true, to
}

// noteMiss backs off further each time that a step up is followed by a miss. Without that, a service
// whose latency is flat up to some point would be run into that point again and again.
func (c *feedbackState) noteMiss(signal resource.Signal, safeLoad units.Millicores) {
	missing, atMinimum := signal.Slack < 0 || c.Rung.Below(stats.Shrinking), c.Capped && c.Ceiling == 0
	if c.met > calm {
		c.wait = 0
	}
	if missing && !c.missing {
		c.ban = leastWait
		if c.rose && c.settled <= 3*(signal.Age+signal.Window)+time.Second {
			c.safeLoad, c.wait = safeLoad, min(max(2*c.wait, leastWait), mostWait)
			if atMinimum {
				c.ban = c.wait
			}
		} else if c.met >= c.wait {
			c.safeLoad, c.wait = safeLoad, leastWait
		}
	}
	if c.missing = missing; c.Rung == stats.Disabled || missing && !atMinimum {
		c.met = 0
	}
}

// judge clears BE work once it has had nothing to give for long enough to show in the signal.
func (c *feedbackState) judge(ladder Ladder, seen Observation) {
	if c.atMinimum += seen.Elapsed; c.Ceiling > 0 || !c.Capped || c.heard.Slack >= ladder.ShrinkBelow {
		c.atMinimum = 0
	}
	if seen.Signal.Source == stats.Pressure {
		if c.NotTheCause = c.atMinimum >= clearedAfter+2*seen.Signal.Window; c.NotTheCause {
			c.ignoreFor = pressureIgnoredFor
		}
		return
	}
	if c.atMinimum > 0 && rebase(ladder, seen.Signal, c.atMinimum, c.apps) {
		c.atMinimum = 0
	}
	app := c.apps[seen.Signal.App]
	c.NotTheCause, c.NeverMet = app.cleared, !app.met
}

// beUse returns what BE work uses, and what its minimums come to.
func beUse(settings Settings, seen Observation) (use, minimums units.Millicores) {
	containers := 0
	for _, pod := range seen.Pods {
		use, containers = use+pod.Use, containers+len(pod.Containers)
	}
	// Sleepers leave their minimums unused, so only what is used of each counts.
	minimum := Minimum(settings, seen.Node, containers)
	for _, pod := range seen.Pods {
		for _, c := range pod.Containers {
			minimums += min(c.Use, minimum)
		}
	}
	return use, minimums
}
