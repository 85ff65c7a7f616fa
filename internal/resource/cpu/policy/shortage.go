package policy

import (
	"math"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// A pod is short of CPU while it gets less than shortBelow of its demand. A few pods that share an idle node are not.
	shortBelow units.Percent = 25
	// shortageLasts outlasts a service's start and a new container's climb from the minimum quota.
	shortageLasts = 30 * time.Second
	// Starvation shows only during relief, which is as little as half of the time. So its time counts this many times.
	starvedWeight = 3
	// nodeBusyFrom is the share of the pool from which other work counts as the cause of a shortage.
	nodeBusyFrom units.Percent = 50
)

// Shortage follows whether a pod gets far less CPU than it wants. The zero value has seen nothing.
type Shortage struct {
	// Lasting is set from when the evidence reaches shortageLasts until it is gone.
	Lasting bool
	// evidence rises with the time in which the pod is short, up to shortageLasts, and falls with the time in which it is
	// not.
	evidence time.Duration
	// use and demand are moving averages over the ticks at which it was short. The kernel counts a wait when that ends, so
	// one tick can be far off.
	use, demand float64
	// span is the time that those averages cover.
	span time.Duration
}

// Report returns the shortage's figures, with a cause.
func (s Shortage) Report(cause stats.Cause) *stats.Shortage {
	return &stats.Shortage{
		Use:    units.Millicores(math.Round(s.use)),
		Demand: units.Millicores(math.Round(s.demand)),
		Cause:  cause,
	}
}

// Next takes in a tick.
func (s Shortage) Next(elapsed time.Duration, use, demand units.Millicores, starved bool) Shortage {
	short := demand >= Noticeable && use < shortBelow.Of(demand)
	if short && elapsed > 0 {
		s.span = max(min(s.span+elapsed, shortageLasts), elapsed)
		weight := elapsed.Seconds() / s.span.Seconds()
		s.use += weight * (float64(use) - s.use)
		s.demand += weight * (float64(demand) - s.demand)
	}
	switch {
	case starved:
		s.evidence += starvedWeight * elapsed
	case short:
		s.evidence += elapsed
	default:
		s.evidence -= elapsed
	}
	if s.evidence <= 0 {
		return Shortage{}
	}
	if s.evidence >= shortageLasts {
		s.evidence = shortageLasts
		s.Lasting = true
	}
	return s
}

// CauseOfShortage says what keeps a pod with these containers from getting more.
func CauseOfShortage(settings Settings, seen Observation, plan Plan, containers []stats.Container) stats.Cause {
	heldByCeiling := plan.Feedback.Capped && plan.Feedback.Ceiling <= plan.Budget
	sloIsMissed := plan.Feedback.Verdict().Below(stats.Shrinking)
	throttledAtMaximum := func(c stats.Container) bool {
		return c.Throttled && c.Quota >= settings.MaxQuota.On(seen.Node)
	}
	switch {
	case settings.Suppress:
		return stats.Suppressed
	case heldByCeiling, sloIsMissed:
		return stats.ServiceSuffers
	case !seen.Measured:
		return stats.LoadUnknown
	case seen.Others >= nodeBusyFrom.Of(seen.Pool):
		return stats.NodeBusy
	case slices.ContainsFunc(containers, throttledAtMaximum):
		return stats.AtMaximum
	}
	return stats.BudgetShared
}
