package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/cpu"
)

const (
	// reliefRequest is enough for probes, heartbeats and shutdown.
	reliefRequest cpu.Millicores = 100
	starvedAfter                 = 10 * time.Second
	reliefLasts                  = 10 * time.Second
	// Below this load, a pod that does not run has nothing to do.
	saturated cpu.Percent = 90
)

// hunger is how long a pod has been starved, or how much of its relief is left.
type hunger struct {
	starved, relief time.Duration
}

// decideRelief gives relief to pods that are terminating, or have been starved for a while.
func decideRelief(seen Observation, previous map[string]hunger, plans []PodPlan) map[string]hunger {
	busy := seen.Others
	for _, pod := range seen.Pods {
		busy += pod.Use
	}
	full := seen.Measured && busy >= saturated.Of(seen.Pool)

	next := map[string]hunger{}
	var relieved []*PodPlan
	for i, pod := range seen.Pods {
		h := previous[pod.ID]
		switch {
		case h.relief > 0:
			h = hunger{relief: max(h.relief-seen.Elapsed, 0)}
		case !full || !starving(pod):
			h = hunger{}
		case h.starved+seen.Elapsed >= starvedAfter:
			h = hunger{relief: reliefLasts}
		default:
			h.starved += seen.Elapsed
		}
		if h != (hunger{}) {
			next[pod.ID] = h
		}
		plans[i].Starved = h.relief > 0
		if plans[i].Starved || pod.Terminating {
			relieved = append(relieved, &plans[i])
		}
	}
	for _, plan := range relieved {
		plan.Relief = max(min(reliefRequest, floorsShare.Of(seen.Node)/cpu.Millicores(len(relieved))), 1)
	}
	return next
}

// starving is true of a pod that waits for a CPU and gets little, unless a quota is the reason.
func starving(pod Pod) bool {
	for _, c := range pod.Containers {
		if c.Quota > 0 && c.Use > c.Quota*3/4 {
			return false
		}
	}
	return pod.Runnable && pod.Use < reliefRequest/2
}
