package policy

import (
	"cmp"
	"slices"

	"gleaner.dev/gleaner/pkg/units"
)

// Negligible is less than a pod is killed for. A sandbox alone holds less.
const Negligible = 4 * units.MiB

// wins returns what a kill of the pod is sure to free in time. What is in a tmpfs goes only when the
// kubelet removes the pod's volumes, seconds later, if at all.
func (p Pod) wins(patient bool) units.Bytes {
	if patient {
		return p.Use.Held() - p.Pinned
	}
	return p.Use.Anon
}

// worthKilling is false of a pod that has come back to little more than what the last kill had to leave.
func (p Pod) worthKilling() bool {
	return !p.Dying && p.Use.Anon+p.Use.Shmem-p.Pinned >= max(Negligible, p.Pinned/10)
}

// victims returns as few pods as cover a need, given the kills that are under way.
func victims(pods []Pod, need units.Bytes, patient bool) (chosen []int) {
	for _, pod := range pods {
		if need -= pod.Freeing; patient && pod.Awaited {
			need -= pod.Pinned
		}
	}
	if need <= 0 {
		return nil
	}
	for _, i := range rank(pods, func(p Pod) units.Bytes { return p.wins(patient) }) {
		if pod := pods[i]; need > 0 && pod.worthKilling() {
			chosen, need = append(chosen, i), need-pod.wins(patient)
		}
	}
	// A large pod that has to go anyway can make smaller ones before it needless.
	for at := len(chosen) - 2; at >= 0; at-- {
		if wins := pods[chosen[at]].wins(patient); need+wins <= 0 {
			chosen, need = slices.Delete(chosen, at, at+1), need+wins
		}
	}
	return chosen
}

// EvictionOrder returns the indexes of the pods that are worth evicting. Those come first that only an eviction can free.
func EvictionOrder(pods []Pod) []int {
	order := slices.DeleteFunc(rank(pods, func(p Pod) units.Bytes { return p.Use.Held() }), func(i int) bool {
		return pods[i].Dying && pods[i].Pinned < Negligible || pods[i].Use.Held() < Negligible
	})
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(pods[b].Pinned/Negligible, pods[a].Pinned/Negligible) })
	return order
}

// rank puts the lowest priority first, and then the least work lost for the memory won.
func rank(pods []Pod, wins func(Pod) units.Bytes) []int {
	order := make([]int, len(pods))
	for i := range order {
		order[i] = i
	}
	// Start times are in whole seconds, and the added one lets size decide among pods that are all new.
	cost := func(p Pod) float64 { return (p.Ran.Seconds() + 1) / float64(max(wins(p), 1)) }
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(pods[a].Priority, pods[b].Priority), cmp.Compare(cost(pods[a]), cost(pods[b])), cmp.Compare(a, b))
	})
	return order
}
