package policy

import (
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// growthStep and deadBand are shares of the pool.
	growthStep units.Percent = 20
	deadBand   units.Percent = 2
	// maxUnmeasuredTicks is how long the budget stands without a measured load.
	maxUnmeasuredTicks = 5
	// An observation that spans more than stallFactor intervals is too old to grow on.
	stallFactor = 3
)

var shortOfSlack = map[stats.Source]string{stats.SLO: "the SLO has little slack", stats.Pressure: "an HP pod waits for a CPU"}

// decideBudget cuts at once, grows in steps, and ignores what is inside the dead band.
func decideBudget(settings Settings, seen Observation, previous State, feedback stats.Feedback) Plan {
	_, admittedUse := admitted(seen)
	budget, ceiling := previous.budget, seen.Node
	if feedback.Capped {
		ceiling = feedback.Ceiling
	}
	room := max(settings.Target.Of(seen.Pool)-seen.Others, 0)
	step, band := growthStep.Of(seen.Pool), deadBand.Of(seen.Pool)
	verdict, before := feedback.Verdict(), previous.feedback.Verdict()

	plan := Plan{Action: stats.None, Feedback: feedback, State: State{started: true, suppressed: settings.Suppress}}
	if !seen.Measured {
		plan.State.unmeasuredTicks = previous.unmeasuredTicks + 1
	}
	switch {
	case settings.Suppress:
		budget, plan.Reason = 0, "suppress mode"
		if !previous.suppressed {
			plan.Action = stats.Disable
		}
	case previous.suppressed:
		plan.Action, plan.Reason = stats.Enable, "suppress mode ended"
	case verdict == stats.Disabled:
		budget, plan.Reason = 0, "the SLO was missed by far"
		if before != stats.Disabled {
			plan.Action = stats.Disable
		}
	case before == stats.Disabled:
		plan.Action, plan.Reason = stats.Enable, "the SLO is no longer known to be missed by far"
	case verdict == stats.AtMinimum:
		budget, plan.Reason = 0, "the SLO is missed"
		if before != stats.AtMinimum {
			plan.Action = stats.Reset
		}
	case feedback.Capped && ceiling < budget && (ceiling <= room || !seen.Measured):
		budget, plan.Action, plan.Reason = ceiling, stats.Shrink, shortOfSlack[seen.Verdict.Source]
	case plan.State.unmeasuredTicks > maxUnmeasuredTicks:
		plan.Reason = "node load unknown for too long"
		if budget > 0 {
			budget, plan.Action = 0, stats.Reset
		}
	case !seen.Measured:
		plan.Reason = "node load unknown"
	case room < budget-band, feedback.Capped && ceiling < budget:
		budget, plan.Action, plan.Reason = room, stats.Shrink, "other work needs the CPU"
	case feedback.Capped && ceiling == budget:
		plan.Reason = "feedback holds the budget"
	case room <= budget+band && room <= ceiling:
		plan.Reason = "budget matches the room"
	case settings.GrowBelow > 0 && seen.Others+admittedUse >= settings.GrowBelow.Of(seen.Pool):
		plan.Reason = "the load is too high to grow"
	case seen.Elapsed > stallFactor*settings.Interval:
		plan.Reason = "the tick was late"
	default:
		budget, plan.Action, plan.Reason = min(room, budget+step, ceiling), stats.Grow, "room below the target"
	}
	switch {
	case feedback.Held != "":
		plan.Reason += "; a QoS application is silent, so its last verdict counts"
	case feedback.NotTheCause:
		plan.Reason += "; BE work's CPU is not the cause"
	case seen.Verdict.Source == stats.SLO && !seen.Verdict.Known():
		plan.Reason += "; no SLO signal, so by load alone"
	}
	plan.Budget, plan.State.budget = budget, budget
	// Starting a pod can fill a small node for one tick, which must not cut that pod's own delay short.
	plan.Cutting = settings.Suppress || feedback.Capped ||
		seen.Measured && (room == 0 && (previous.budget == 0 || !previous.started) || admittedUse > room+step)
	return plan
}

// allowance is what the quotas are cut from. Without leeway a full node lowers it tick by tick, which
// is how work that is being squeezed, and so uses less than it needs, gets its CPU back.
func allowance(settings Settings, seen Observation, plan Plan) units.Millicores {
	if seen.Unprotected || plan.Guard.Exposed {
		return plan.Budget
	}
	most := settings.Target.Of(seen.Pool)
	if plan.Feedback.Capped {
		most = min(most, plan.Feedback.Ceiling)
	}
	return max(plan.Budget, min(plan.Budget+settings.Leeway.Of(plan.Budget), most))
}

// admitted adds up the containers that have a quota.
func admitted(seen Observation) (quota, use units.Millicores) {
	for _, pod := range seen.Pods {
		for _, c := range pod.Containers {
			if c.Quota > 0 {
				quota, use = quota+c.Quota, use+c.Use
			}
		}
	}
	return quota, use
}
