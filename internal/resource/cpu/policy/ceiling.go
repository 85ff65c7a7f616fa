package policy

import (
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// The verdict on the services says whether BE work may grow or must shrink. This file turns that into a ceiling
// on its CPU. There is no ceiling until a service lacks slack, and none again once it has risen to the node's size.

const (
	// disabledQuota is each container's minimum while BE work is disabled.
	disabledQuota units.Millicores = 10
	// A step up is reckoned from at least this share of the node, or a ceiling of 0 would never rise.
	leastGrowthBase units.Percent = 2
)

// feedbackState is the ceiling, and what its next step depends on.
type feedbackState struct {
	stats.Feedback
	// sinceStep is the time since the ceiling last moved, and steppedUp is set if that was upwards.
	sinceStep time.Duration
	steppedUp bool
	backoff   backoff
	silence   silentCeiling
}

// AtMinimum reports whether the verdict has left BE work no CPU to give.
func (p Plan) AtMinimum() bool { return p.Feedback.AtMinimum() }

// decideFeedback moves the ceiling by the verdict. allowed is what the last quotas were cut from.
func decideFeedback(
	settings Settings, seen Observation, previous feedbackState, allowed units.Millicores,
) feedbackState {
	s := previous
	s.sinceStep += seen.Elapsed
	s.backoff.sinceMiss += seen.Elapsed
	if seen.Verdict.Known() {
		s.follow(settings, seen, allowed)
	} else {
		s.Feedback = stats.Feedback{}
		s.backoff.missing = false
	}
	s.NotTheCause = seen.Verdict.NotTheCause
	s.NeverMet = seen.Verdict.NeverMet

	s.silence = previous.silence.next(seen, previous.Feedback)
	s.Feedback = s.silence.limit(seen, s.Feedback)
	return s
}

// follow takes the step that the verdict calls for.
func (s *feedbackState) follow(settings Settings, seen Observation, allowed units.Millicores) {
	wasDisabled := s.Verdict() == stats.Disabled
	use, minimums := beUse(settings, seen)
	s.backoff.note(seen, use, s.justSteppedUp(seen.Verdict), s.AtMinimum())
	s.Band = seen.Verdict.Band
	if wasDisabled && s.backoff.keepsDisabled() {
		s.Band = stats.Disabled
	}

	// A measurement that began before the last step says nothing of that step. Half a tick allows for jitter.
	halfTick := min(settings.Interval, seen.Elapsed) / 2
	showsLastStep := seen.Verdict.Lag <= s.sinceStep+halfTick
	switch {
	case s.Band.Below(stats.Shrinking):
		s.stepTo(0)
	case wasDisabled:
		// The containers get their usual minimums back, which is a step up though the ceiling stays at 0.
		s.sinceStep = 0
		s.steppedUp = true
	case s.Capped && !showsLastStep:
		// Wait for a newer measurement.
	case s.Band == stats.Shrinking:
		if s.Capped {
			allowed = s.Ceiling
		}
		s.shrink(settings, seen.Verdict, min(use, allowed), minimums)
	case s.Band == stats.Holding && !s.Capped:
		s.Capped = true
		s.Ceiling = allowed
	case s.Band == stats.Growing && s.Capped:
		s.grow(settings, seen, min(use, minimums))
	}
}

// shrink cuts in proportion to the slack that is lacking, and by at least 1m.
func (s *feedbackState) shrink(settings Settings, v verdict.Verdict, from, minimums units.Millicores) {
	shareKept := 1 - settings.ShrinkRatio*float64(v.Shortfall)
	to := min(units.Millicores(shareKept*float64(from)), from-1)
	if to <= minimums { // The minimums hold whatever the ceiling, so there is nothing more to take.
		to = 0
	}
	s.stepTo(to)
}

// grow raises the ceiling in proportion to the spare slack, and by at least 1m, as far as the back-off allows.
func (s *feedbackState) grow(settings Settings, seen Observation, usedOfMinimums units.Millicores) {
	from := max(s.Ceiling, usedOfMinimums)
	base := max(from, leastGrowthBase.Of(seen.Node))
	shareAdded := settings.GrowthRatio * float64(seen.Verdict.Surplus)
	to := from + max(units.Millicores(shareAdded*float64(base)), 1)
	if s.backoff.limitsGrowth() {
		safe := s.backoff.safeLoad - seen.Others
		to = max(min(to, safe), s.Ceiling)
	}
	s.stepTo(to)
	if to >= seen.Node {
		s.Capped = false
		s.Ceiling = 0
	}
}

func (s *feedbackState) stepTo(ceiling units.Millicores) {
	if s.Capped && ceiling == s.Ceiling {
		return
	}
	s.sinceStep = 0
	s.steppedUp = s.Capped && ceiling > s.Ceiling
	s.Capped = true
	s.Ceiling = ceiling
}

// justSteppedUp reports whether the last step was upwards, and so recent that a miss now is likely its doing.
func (s *feedbackState) justSteppedUp(v verdict.Verdict) bool {
	const measurementsToShow = 3
	return s.steppedUp && s.sinceStep <= measurementsToShow*v.Lag+time.Second
}

// beUse returns what BE work uses, and what its minimums come to.
func beUse(settings Settings, seen Observation) (use, minimums units.Millicores) {
	containers := 0
	for _, pod := range seen.Pods {
		use += pod.Use
		containers += len(pod.Containers)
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
