package policy

import (
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// Settings are the operator's choices.
type Settings struct {
	// Target is how busy BE work may make the CPUs that it runs on.
	Target units.Percent
	// Leeway is how far the quotas may add up beyond the budget, as a share of it, while priority
	// protects all other work. The kernel then holds BE work to what is left, and no quota binds.
	Leeway units.Percent
	// GrowBelow, if not 0, is the load of the pool above which the budget does not grow.
	GrowBelow units.Percent
	// A step of the ceiling is one of these ratios times the slack that a verdict has to spare, or lacks.
	GrowthRatio, ShrinkRatio float64
	// MinQuota and MaxQuota bound each container's quota.
	MinQuota, MaxQuota units.Amount
	Period             units.Microseconds
	// Interval is the intended time between observations.
	Interval time.Duration
	// Suppress holds all BE work at the minimum.
	Suppress bool
}

// Under returns the settings that apply beside some feedback: disabled work has a lower minimum.
func (s Settings) Under(feedback stats.Feedback) Settings {
	if feedback.Verdict() == stats.Disabled {
		s.MinQuota = units.Amount{Fixed: disabledQuota}
	}
	return s
}

// Observation is what happened on the node since the last one.
type Observation struct {
	Elapsed time.Duration
	// Node is the size of the whole node.
	Node units.Millicores
	// Measured is false if the node's load is unknown. Pool and Others then mean nothing.
	Measured bool
	// Pool is the size of the CPUs that BE work may run on.
	Pool units.Millicores
	// Others is what everything but BE work took of the pool, a hypervisor included.
	Others units.Millicores
	// Unprotected is set if some of that work may be held up by BE work, priority or not.
	Unprotected bool
	Pods        []Pod
	// Services is needed only where Burstable BE pods sit beside Guaranteed HP pods.
	Services []Service
	// Verdict is that of the SLOs, or where there is none, that of HP pods' pressure.
	Verdict verdict.Verdict
}

// Pod is a BE pod.
type Pod struct {
	ID  string
	Use units.Millicores
	// Runnable is set if the pod seems to have work waiting for a CPU.
	Runnable bool
	// Guessed is set if nothing measures that. A guess makes the pod Runnable only where other work crowds the node.
	Guessed bool
	// Awake is set if it may have such work.
	Awake       bool
	Terminating bool
	// Priority is the scheduler's.
	Priority int32
	// Request is the greater of its requests for CPU and for batch CPU.
	Request units.Millicores
	// Burstable is set for a pod of that QoS class.
	Burstable  bool
	Containers []Container
}

// Container is a container of a BE pod that runs in the pool.
type Container struct {
	ID  string
	Use units.Millicores
	// Throttled is set if it ran out of quota.
	Throttled bool
	// Limit is the lower of its own limit and its pod's, or 0 for none.
	Limit units.Millicores
	// Quota is what it has now, or 0 before its admission.
	Quota units.Millicores
	// Fresh is set if it has not yet run a whole interval since its admission.
	Fresh bool
}

// Plan is a decision.
type Plan struct {
	Action   stats.Action
	Reason   string
	Guard    Guard
	Feedback stats.Feedback
	// Budget is what BE work may use in all. The minimums hold even if they come to more.
	Budget units.Millicores
	// Cutting is set while BE work is capped or being cut hard, when no new container should run unchecked.
	Cutting bool
	// QuotasBind is set while quotas must bind: in suppress mode, under a ceiling from feedback, without
	// leeway, or with the load unknown. Otherwise priority alone holds BE work back.
	QuotasBind bool
	// Waking is the quota that a sleeping container is left with, up to its limits, or 0 for its share.
	Waking units.Millicores
	// Pods has a decision for each of Observation.Pods, in the same order.
	Pods []PodPlan
	// Starving is set while a pod starves or has relief, so that the next decision should come within a second.
	Starving bool
	// State goes into the next decision.
	State State
}

// PodPlan is the decision for one pod.
type PodPlan struct {
	// Relief, if not 0, takes the pod out of the idle class with the weight of that request.
	Relief units.Millicores
	// Starved is set if the relief is for starvation, and that is more than a guess.
	Starved bool
	// Quotas has one for each of Pod.Containers, in the same order. It is 0 for those not yet admitted.
	Quotas []units.Millicores
}

// State is what one decision hands to the next. The zero value starts afresh.
type State struct {
	// started is false before the first decision.
	started    bool
	suppressed bool
	budget     units.Millicores
	// allowed is the budget with its leeway, which is what the quotas add up to.
	allowed  units.Millicores
	feedback feedbackState
	// unmeasuredTicks is how many observations in a row had no load.
	unmeasuredTicks int
	recent          recentUse
	// starvation is by pod.
	starvation map[string]starvation
	// postponedCuts counts, by container, the ticks for which a cut of its quota has been put off.
	postponedCuts map[string]int
}

// Decide returns the plan for an observation. It changes none of its arguments.
func Decide(settings Settings, seen Observation, previous State) Plan {
	if !previous.started { // Carry on from the quotas that an earlier agent left.
		quotas, _ := admitted(seen)
		previous.budget = min(quotas, seen.Node)
		previous.allowed = previous.budget
	}
	plan := Plan{
		Pods:  make([]PodPlan, len(seen.Pods)),
		State: State{started: true, suppressed: settings.Suppress},
	}
	next := &plan.State
	if !seen.Measured {
		next.unmeasuredTicks = previous.unmeasuredTicks + 1
	}

	plan.Guard, next.recent = decideGuard(seen, previous.recent)

	next.feedback = decideFeedback(settings, seen, previous.feedback, previous.allowed)
	plan.Feedback = next.feedback.Feedback
	settings = settings.Under(plan.Feedback)

	plan.decideBudget(settings, seen, previous)
	next.budget = plan.Budget
	next.allowed = plan.budgetWithLeeway(settings, seen)

	next.starvation = decideRelief(seen, previous.starvation, plan.Pods)
	plan.Starving = len(next.starvation) > 0

	plan.QuotasBind = plan.quotasMustBind(settings, seen)
	if !plan.QuotasBind {
		plan.Waking = min(next.allowed, settings.MaxQuota.On(seen.Node))
	}
	next.postponedCuts = decideQuotas(settings, seen, previous.postponedCuts, plan)
	return plan
}

// priorityFails reports whether the kernel's priority leaves some other work without protection from BE work.
func (p *Plan) priorityFails(seen Observation) bool { return seen.Unprotected || p.Guard.Exposed }

func (p *Plan) quotasMustBind(settings Settings, seen Observation) bool {
	byChoice := settings.Suppress || settings.Leeway == 0 || settings.GrowBelow > 0
	return byChoice || p.Feedback.Capped || !seen.Measured || p.priorityFails(seen)
}
