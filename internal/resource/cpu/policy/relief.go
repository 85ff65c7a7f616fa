package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// reliefRequest is enough for probes, heartbeats and shutdown.
	reliefRequest units.Millicores = 100
	// By default a probe comes every 10 s and has 1 s. With a tick's delay, the wait for relief must
	// leave less than that period without CPU, so that no two probes in a row fail.
	starvedAfter = 7 * time.Second
	reliefLasts  = 13 * time.Second
	// A pod that takes up its relief for longer than a probe would has shown that it had work waiting.
	provenAfter = 3 * time.Second
	// Below this load, a pod that does not run has nothing to do.
	saturated units.Percent = 90
)

// starvation is how long a pod has been starved, or how much of its relief is left.
type starvation struct {
	starved, relief time.Duration
	// Where starvation is a guess, use is the pod's before the relief, and busy for how long it has used far more.
	use  units.Millicores
	busy time.Duration
	// proven is set if it is no guess, or no longer one.
	proven bool
}

// decideRelief gives relief to pods that are terminating, or have been starved for a while.
func decideRelief(seen Observation, previous map[string]starvation, plans []PodPlan) map[string]starvation {
	busy, relievedBefore := seen.Others, 0
	for _, pod := range seen.Pods {
		if busy += pod.Use; pod.Terminating || previous[pod.ID].relief > 0 {
			relievedBefore++
		}
	}
	full := seen.Measured && busy >= saturated.Of(seen.Pool)

	next := map[string]starvation{}
	var relieved []*PodPlan
	for i, pod := range seen.Pods {
		h := previous[pod.ID]
		switch {
		case h.relief > 0:
			h = h.relieved(pod, seen.Elapsed, full, Relief(seen.Node, relievedBefore))
		case !full || !starving(pod):
			h = starvation{}
		case h.starved+seen.Elapsed >= starvedAfter:
			h = starvation{relief: reliefLasts, use: pod.Use, proven: !pod.Guessed}
		default:
			h.starved += seen.Elapsed
		}
		if h != (starvation{}) {
			next[pod.ID] = h
		}
		plans[i].Starved = h.proven
		if h.relief > 0 || pod.Terminating {
			relieved = append(relieved, &plans[i])
		}
	}
	for _, plan := range relieved {
		plan.Relief = Relief(seen.Node, len(relieved))
	}
	return next
}

// Relief returns the relief of each of so many pods on a node.
func Relief(node units.Millicores, pods int) units.Millicores {
	return max(min(reliefRequest, floorsShare.Of(node)/units.Millicores(max(pods, 1))), 1)
}

// relieved counts a relief down, and watches what the pod does with it.
func (h starvation) relieved(pod Pod, elapsed time.Duration, full bool, relief units.Millicores) starvation {
	if h.relief -= elapsed; h.relief <= 0 {
		return starvation{}
	}
	if h.busy += elapsed; !full || pod.Use <= max(relief/3, 2*h.use) {
		h.busy = 0
	}
	h.proven = h.proven || h.busy >= provenAfter
	return h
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
