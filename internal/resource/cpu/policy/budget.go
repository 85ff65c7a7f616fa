package policy

import (
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// growthStep is the most that the budget grows by at one tick, as a share of the pool.
	growthStep units.Percent = 20
	// deadBand is how far the room may be from the budget, as a share of the pool, before the budget follows it.
	deadBand units.Percent = 2
	// maxUnmeasuredTicks is how long the budget stands without a measured load.
	maxUnmeasuredTicks = 5
	// An observation that spans more than lateAfterIntervals is too old to grow on.
	lateAfterIntervals = 3
)

// budgetStep is what happens to the budget at one tick.
type budgetStep struct {
	action stats.Action
	budget units.Millicores
	reason string
}

// decideBudget cuts the budget at once, grows it in steps, and ignores what is inside the dead band.
func (p *Plan) decideBudget(settings Settings, seen Observation, previous State) {
	step, stopped := p.stopOrResume(settings, previous)
	if !stopped {
		step = p.followRoom(settings, seen, previous.budget)
	}
	p.Action = step.action
	p.Budget = step.budget
	p.Reason = step.reason + p.noteOnFeedback(seen)
	p.Cutting = settings.Suppress || p.Feedback.Capped || loadCutsHard(settings, seen, previous)
}

// stopOrResume returns the step while BE work is held at its minimum, or has just been. Otherwise it returns false.
func (p *Plan) stopOrResume(settings Settings, previous State) (budgetStep, bool) {
	// The action is reported only at the tick at which the stop begins.
	stop := func(action stats.Action, alreadyStopped bool, reason string) budgetStep {
		if alreadyStopped {
			action = stats.None
		}
		return budgetStep{action: action, budget: 0, reason: reason}
	}
	resume := func(reason string) budgetStep {
		return budgetStep{action: stats.Enable, budget: previous.budget, reason: reason}
	}
	verdict := p.Feedback.Verdict()
	lastVerdict := previous.feedback.Verdict()
	switch {
	case settings.Suppress:
		return stop(stats.Disable, previous.suppressed, "the node is in suppress mode"), true
	case previous.suppressed:
		return resume("suppress mode has ended"), true
	case verdict == stats.Disabled:
		return stop(stats.Disable, lastVerdict == stats.Disabled, "the SLO was missed by far"), true
	case lastVerdict == stats.Disabled:
		return resume("the SLO is no longer known to be missed by far"), true
	case verdict == stats.AtMinimum:
		return stop(stats.Reset, lastVerdict == stats.AtMinimum, "the SLO is missed"), true
	}
	return budgetStep{}, false
}

// followRoom moves the budget towards the room, or towards the feedback's ceiling if that is lower.
func (p *Plan) followRoom(settings Settings, seen Observation, budget units.Millicores) budgetStep {
	room := roomIn(settings, seen)
	band := deadBand.Of(seen.Pool)
	ceiling := seen.Node
	if p.Feedback.Capped {
		ceiling = p.Feedback.Ceiling
	}
	aboveCeiling := p.Feedback.Capped && budget > ceiling
	ceilingIsTighter := ceiling <= room || !seen.Measured
	hold := func(reason string) budgetStep { return budgetStep{action: stats.None, budget: budget, reason: reason} }

	switch {
	case aboveCeiling && ceilingIsTighter:
		return budgetStep{action: stats.Shrink, budget: ceiling, reason: lackOfSlack(seen.Verdict.Source)}
	case p.State.unmeasuredTicks > maxUnmeasuredTicks:
		step := hold("the node's load has been unknown for too long")
		if budget > 0 {
			step.action = stats.Reset
			step.budget = 0
		}
		return step
	case !seen.Measured:
		return hold("the node's load is unknown")
	case aboveCeiling, room < budget-band:
		return budgetStep{action: stats.Shrink, budget: room, reason: "other work needs the CPU"}
	case p.Feedback.Capped && budget == ceiling:
		return hold("the services have too little slack for more")
	case room <= budget+band && room <= ceiling:
		return hold("the budget matches what other work leaves")
	case tooBusyToGrow(settings, seen):
		return hold("the load is above cpu.growBelow")
	case seen.Elapsed > lateAfterIntervals*settings.Interval:
		return hold("the measurement is too old to allow more")
	}
	grown := min(budget+growthStep.Of(seen.Pool), room, ceiling)
	return budgetStep{action: stats.Grow, budget: grown, reason: "there is room for more"}
}

// roomIn returns what other work leaves of the pool, below the target utilization.
func roomIn(settings Settings, seen Observation) units.Millicores {
	return max(settings.Target.Of(seen.Pool)-seen.Others, 0)
}

func tooBusyToGrow(settings Settings, seen Observation) bool {
	if settings.GrowBelow <= 0 {
		return false
	}
	_, use := admitted(seen)
	return seen.Others+use >= settings.GrowBelow.Of(seen.Pool)
}

func lackOfSlack(source stats.Source) string {
	switch source {
	case stats.SLO:
		return "the SLO has little slack"
	case stats.Pressure:
		return "an HP pod waits for a CPU"
	}
	return ""
}

// noteOnFeedback returns what to add to the reason if the feedback is not simply that of a fresh measurement.
func (p *Plan) noteOnFeedback(seen Observation) string {
	switch {
	case p.Feedback.Held != "":
		return "; a QoS application is silent, so its last verdict counts"
	case p.Feedback.NotTheCause:
		return "; BE work's CPU is not the cause"
	case seen.Verdict.Source == stats.SLO && !seen.Verdict.Known():
		return "; no SLO is measured, so the budget follows the load alone"
	}
	return ""
}

// loadCutsHard reports whether other work leaves BE work nothing, or much less than it uses.
func loadCutsHard(settings Settings, seen Observation, previous State) bool {
	if !seen.Measured {
		return false
	}
	room := roomIn(settings, seen)
	// The start of a pod can fill a small node for one tick, which must not cut that pod's own admission delay short.
	hadNoRoom := previous.budget == 0 || !previous.started
	stillFull := room == 0 && hadNoRoom

	_, use := admitted(seen)
	farAboveRoom := use > room+growthStep.Of(seen.Pool)
	return stillFull || farAboveRoom
}

// budgetWithLeeway returns what the quotas may add up to. The leeway is a share of the budget, so a node that fills up
// lowers it tick by tick. That is how other work gets its CPU back while it is held up, and so uses less than it needs.
func (p *Plan) budgetWithLeeway(settings Settings, seen Observation) units.Millicores {
	if p.priorityFails(seen) {
		return p.Budget
	}
	withLeeway := p.Budget + settings.Leeway.Of(p.Budget)
	withLeeway = min(withLeeway, settings.Target.Of(seen.Pool))
	if p.Feedback.Capped {
		withLeeway = min(withLeeway, p.Feedback.Ceiling)
	}
	return max(withLeeway, p.Budget)
}

// admitted adds up the containers that have a quota.
func admitted(seen Observation) (quota, use units.Millicores) {
	for _, pod := range seen.Pods {
		for _, c := range pod.Containers {
			if c.Quota > 0 {
				quota += c.Quota
				use += c.Use
			}
		}
	}
	return quota, use
}
