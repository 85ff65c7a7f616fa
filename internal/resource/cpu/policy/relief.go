package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// reliefRequest is enough for probes, heartbeats and shutdown.
	reliefRequest units.Millicores = 100
	// A pod that waits for a CPU is starving if it gets less than starvingBelow.
	starvingBelow = reliefRequest / 2
	// Below the load saturated, a pod that does not run has nothing to do.
	saturated units.Percent = 90
	// A container that uses more than this share of its quota is held back by that, and not by other work.
	heldByQuotaAbove = 3.0 / 4
)

// By default a probe comes every 10 s and has 1 s. With a tick's delay, the wait for relief must leave less than that
// period without CPU, so that no two probes in a row fail.
const (
	starvedAfter = 7 * time.Second
	reliefLasts  = 13 * time.Second
)

// Where starvation is only a guess, a pod proves it by taking up its relief for longer than a probe would. It must use
// a third of the relief, and twice as much as before.
const (
	provenAfter           = 3 * time.Second
	provenByReliefDivisor = 3
	provenByGrowthFactor  = 2
)

// starvation follows a pod that is starving, or has relief. It is zero for any other.
type starvation struct {
	// starvingFor is how long it has waited for relief.
	starvingFor time.Duration
	// reliefLeft is how long its relief will last.
	reliefLeft time.Duration
	// useBefore is its use when the relief began, and usedReliefFor is how long it has now used far more.
	useBefore     units.Millicores
	usedReliefFor time.Duration
	// proven is set if the starvation was measured, or has been proven since.
	proven bool
}

func (s starvation) hasRelief(pod Pod) bool { return s.reliefLeft > 0 || pod.Terminating }

// decideRelief gives relief to pods that are terminating, or have been starved for a while. It sets that in the pods'
// plans, and returns what the next decision needs.
func decideRelief(seen Observation, previous map[string]starvation, plans []PodPlan) map[string]starvation {
	load := seen.Others + sumUse(seen.Pods)
	nodeIsFull := seen.Measured && load >= saturated.Of(seen.Pool)
	lastRelief := reliefOfEach(seen, previous)

	next := map[string]starvation{}
	for _, pod := range seen.Pods {
		s := previous[pod.ID]
		if s.reliefLeft > 0 {
			s = s.duringRelief(pod, seen.Elapsed, nodeIsFull, lastRelief)
		} else {
			s = s.beforeRelief(pod, seen.Elapsed, nodeIsFull)
		}
		if s != (starvation{}) {
			next[pod.ID] = s
		}
	}

	relief := reliefOfEach(seen, next)
	for i, pod := range seen.Pods {
		s := next[pod.ID]
		plans[i].Starved = s.proven
		if s.hasRelief(pod) {
			plans[i].Relief = relief
		}
	}
	return next
}

// reliefOfEach returns the relief of each pod that has any.
func reliefOfEach(seen Observation, byPod map[string]starvation) units.Millicores {
	count := 0
	for _, pod := range seen.Pods {
		if byPod[pod.ID].hasRelief(pod) {
			count++
		}
	}
	return Relief(seen.Node, count)
}

// Relief returns the relief of each of so many pods on a node.
func Relief(node units.Millicores, pods int) units.Millicores {
	affordable := mostForMinimums.Of(node) / units.Millicores(max(pods, 1))
	return max(min(reliefRequest, affordable), 1)
}

// beforeRelief counts the time for which a pod is starving, and begins its relief once that is long enough.
func (s starvation) beforeRelief(pod Pod, elapsed time.Duration, nodeIsFull bool) starvation {
	if !nodeIsFull || !isStarving(pod) {
		return starvation{}
	}
	s.starvingFor += elapsed
	if s.starvingFor >= starvedAfter {
		return starvation{reliefLeft: reliefLasts, useBefore: pod.Use, proven: !pod.Guessed}
	}
	return s
}

// duringRelief counts a relief down, and watches what the pod does with it.
func (s starvation) duringRelief(pod Pod, elapsed time.Duration, nodeIsFull bool, relief units.Millicores) starvation {
	s.reliefLeft -= elapsed
	if s.reliefLeft <= 0 {
		return starvation{}
	}
	usesRelief := pod.Use > relief/provenByReliefDivisor && pod.Use > provenByGrowthFactor*s.useBefore
	if nodeIsFull && usesRelief {
		s.usedReliefFor += elapsed
	} else {
		s.usedReliefFor = 0
	}
	s.proven = s.proven || s.usedReliefFor >= provenAfter
	return s
}

// isStarving reports whether a pod waits for a CPU and gets little, for another reason than a quota.
func isStarving(pod Pod) bool {
	for _, c := range pod.Containers {
		heldByQuota := c.Quota > 0 && float64(c.Use) > heldByQuotaAbove*float64(c.Quota)
		if heldByQuota {
			return false
		}
	}
	return pod.Runnable && pod.Use < starvingBelow
}
