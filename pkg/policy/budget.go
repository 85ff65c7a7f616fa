package policy

import "gleaner.dev/gleaner/pkg/cpu"

const (
	// growthStep and deadBand are shares of the pool.
	growthStep cpu.Percent = 20
	deadBand   cpu.Percent = 2
	// maxBlindTicks is how long the budget stands without a measured load.
	maxBlindTicks = 5
	// An observation that spans more than stallFactor intervals is too old to grow on.
	stallFactor = 3
)

// decideBudget cuts at once, grows in steps, and ignores what is inside the dead band.
func decideBudget(settings Settings, seen Observation, previous State) Plan {
	admittedQuota, admittedUse := admitted(seen)
	budget := previous.budget
	if !previous.started {
		budget = min(admittedQuota, seen.Node) // Carry on from what an earlier agent left.
	}
	room := max(settings.Target.Of(seen.Pool)-seen.Others, 0)
	step, band := growthStep.Of(seen.Pool), deadBand.Of(seen.Pool)

	plan := Plan{Action: None, State: State{started: true, suppressed: settings.Suppress}}
	if !seen.Measured {
		plan.State.blindTicks = previous.blindTicks + 1
	}
	switch {
	case settings.Suppress:
		budget, plan.Reason = 0, "suppress mode"
		if !previous.suppressed {
			plan.Action = Disable
		}
	case previous.suppressed:
		plan.Action, plan.Reason = Enable, "suppress mode ended"
	case plan.State.blindTicks > maxBlindTicks:
		plan.Reason = "node load unknown for too long"
		if budget > 0 {
			budget, plan.Action = 0, Reset
		}
	case !seen.Measured:
		plan.Reason = "node load unknown"
	case room < budget-band:
		budget, plan.Action, plan.Reason = room, Shrink, "other work needs the CPU"
	case room <= budget+band:
		plan.Reason = "budget matches the room"
	case seen.Elapsed > stallFactor*settings.Interval:
		plan.Reason = "the tick was late"
	default:
		budget, plan.Action, plan.Reason = min(room, budget+step), Grow, "room below the target"
	}
	plan.Budget, plan.State.budget = budget, budget
	// Starting a pod can fill a small node for one tick, which must not cut that pod's own delay short.
	plan.Cutting = settings.Suppress || seen.Measured && (room == 0 && previous.budget == 0 || admittedUse > room+step)
	return plan
}

// allowance is what the quotas are cut from. Without leeway a full node lowers it tick by tick, which
// is how work that is being squeezed, and so uses less than it needs, gets its CPU back.
func allowance(settings Settings, seen Observation, plan Plan) cpu.Millicores {
	if seen.Unprotected || plan.Guard.Exposed {
		return plan.Budget
	}
	return max(plan.Budget, min(plan.Budget+settings.Leeway.Of(plan.Budget), settings.Target.Of(seen.Pool)))
}

// admitted adds up the containers that have a quota.
func admitted(seen Observation) (quota, use cpu.Millicores) {
	for _, pod := range seen.Pods {
		for _, c := range pod.Containers {
			if c.Quota > 0 {
				quota, use = quota+c.Quota, use+c.Use
			}
		}
	}
	return quota, use
}
