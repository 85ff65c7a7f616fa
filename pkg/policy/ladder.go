package policy

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/cpu"
)

const (
	// disabledQuota is each container's minimum while BE work is disabled.
	disabledQuota cpu.Millicores = 10
	// A step up from nothing is reckoned from this share of the pool.
	leastBase cpu.Percent = 2
	// After a miss, the ceiling waits below this share of the use that caused it.
	belowWall cpu.Percent = 80
	// That wait doubles with each miss that follows a step up, and is forgotten after a time of calm.
	leastWait, mostWait = 5 * time.Second, 10 * time.Minute
	calm                = 2 * mostWait
	// blameless is how long BE work must be at its minimum to be cleared.
	blameless = 20 * time.Second
	// Pressure that BE work was cleared of is not heeded again for a while: HP pods cause it themselves.
	unheeded = 10 * time.Minute
)

// Feedback is where the ladder stands. The zero value leaves the budget to the load.
type Feedback struct {
	Rung Rung
	// Capped is set while Ceiling bounds the budget.
	Capped  bool
	Ceiling cpu.Millicores
	// NotTheCause is set while BE work is at its minimum, and slack has not recovered.
	NotTheCause bool
}

// climb is what the ladder remembers.
type climb struct {
	Feedback
	// settled is the time since the last step, and rose is set if that was upwards.
	settled time.Duration
	rose    bool
	// met is the time since a miss last took something from BE work. missing is set during a miss.
	met     time.Duration
	missing bool
	// Until met reaches wait, the ceiling and other work together stay below wall. Until it reaches
	// ban, disabled work stays so.
	wall      cpu.Millicores
	wait, ban time.Duration
	// atMinimum is how long BE work has had nothing more to give. deaf is what is left of unheeded.
	atMinimum, deaf time.Duration
}

var upwards = []Rung{Disabled, AtMinimum, Shrinking, Holding, Growing}

func (r Rung) below(other Rung) bool {
	return r != "" && slices.Index(upwards, r) < slices.Index(upwards, other)
}

// rungOf goes down at a threshold, and up only beyond the hysteresis.
func (l Ladder) rungOf(slack Slack, from Rung) Rung {
	for i, threshold := range []Slack{l.DisableBelow, l.ResetBelow, l.ShrinkBelow, l.GrowAbove} {
		if from.below(upwards[i+1]) {
			threshold += l.Hysteresis
		}
		if slack < threshold {
			return upwards[i]
		}
	}
	return Growing
}

// decideFeedback moves the ceiling by the signal. allowed is what the last quotas were cut from.
func decideFeedback(settings Settings, seen Observation, previous climb, allowed cpu.Millicores) climb {
	c, signal, ladder := previous, seen.Signal, settings.Ladder
	c.settled, c.met, c.deaf = c.settled+seen.Elapsed, c.met+seen.Elapsed, max(c.deaf-seen.Elapsed, 0)
	if deaf := signal.Source == Pressure && c.deaf > 0; deaf || !signal.Known {
		c.Feedback, c.atMinimum, c.missing = Feedback{NotTheCause: deaf}, 0, false
		return c
	}
	if signal.Source == Pressure { // It is only a hint, and so cuts in proportion at the worst.
		signal.Slack = max(signal.Slack, ladder.ResetBelow+ladder.Hysteresis)
	}
	use, minimums := beUse(settings, seen)
	c.Rung = ladder.rungOf(signal.Slack, previous.Rung)
	c.noteMiss(signal, seen.Others+belowWall.Of(use))
	if previous.Rung == Disabled && c.met < c.ban {
		c.Rung = Disabled
	}

	// A measurement that began before the last step says nothing of that step.
	current := signal.Age+signal.Window <= c.settled+settings.Interval/2
	distance := float64(signal.Slack - ladder.ShrinkBelow)
	switch {
	case c.Rung.below(Shrinking):
		c.step(0)
	case previous.Rung == Disabled:
		c.settled, c.rose = 0, true // The minimums come back, which is a step of its own.
	case !c.Capped && c.Rung == Growing, c.Capped && !current:
	case c.Rung == Shrinking:
		from := min(use, allowed)
		if c.Capped {
			from = min(use, c.Ceiling)
		}
		to := cpu.Millicores(float64(from) * (1 + ladder.ShrinkRatio*(distance-float64(ladder.Hysteresis))))
		if to <= minimums {
			to = 0
		}
		c.step(to)
	case c.Rung == Growing:
		from := max(c.Ceiling, min(use, minimums))
		to := from + max(cpu.Millicores(ladder.GrowthRatio*distance*float64(max(from, leastBase.Of(seen.Node)))), 1)
		if c.met < c.wait {
			to = max(min(to, c.wall-seen.Others), c.Ceiling)
		}
		if c.step(to); to >= seen.Node {
			c.Capped, c.Ceiling = false, 0
		}
	case !c.Capped:
		c.Capped, c.Ceiling = true, allowed
	}
	c.judge(seen)
	return c
}

func (c *climb) step(to cpu.Millicores) {
	if !c.Capped || to != c.Ceiling {
		c.settled, c.rose = 0, c.Capped && to > c.Ceiling
	}
	c.Capped, c.Ceiling = true, to
}

// noteMiss backs off further each time that a step up is followed by a miss. Without that, a service
// whose latency is flat up to some point would be run into that point again and again.
func (c *climb) noteMiss(signal Signal, wall cpu.Millicores) {
	missing, atMinimum := signal.Slack < 0 || c.Rung.below(Shrinking), c.Capped && c.Ceiling == 0
	if c.met > calm {
		c.wait = 0
	}
	if missing && !c.missing {
		c.ban = leastWait
		if c.rose && c.settled <= 3*(signal.Age+signal.Window)+time.Second {
			c.wall, c.wait = wall, min(max(2*c.wait, leastWait), mostWait)
			if atMinimum {
				c.ban = c.wait
			}
		} else if c.met >= c.wait {
			c.wall, c.wait = wall, leastWait
		}
	}
	if c.missing = missing; c.Rung == Disabled || missing && !atMinimum {
		c.met = 0
	}
}

// judge clears BE work once it has had nothing to give for long enough to show in the signal.
func (c *climb) judge(seen Observation) {
	if c.atMinimum += seen.Elapsed; c.Ceiling > 0 || !c.Rung.below(Holding) || seen.Signal.Slack >= 0 && c.Rung == Disabled {
		c.atMinimum = 0
	}
	c.NotTheCause = c.atMinimum >= blameless+2*seen.Signal.Window
	if c.NotTheCause && seen.Signal.Source == Pressure {
		c.deaf = unheeded
	}
}

// beUse returns what BE work uses, and what its minimums come to.
func beUse(settings Settings, seen Observation) (use, minimums cpu.Millicores) {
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
