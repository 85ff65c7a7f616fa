package policy

import (
	"cmp"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// Negligible is less than a pod is killed for.
const Negligible = 4 * units.MiB

// inProcesses returns what a kill is expected to free, and lasting what goes only with the pod.
func (p Pod) inProcesses() units.Bytes { return p.Use.Held() - p.lasting() }
func (p Pod) lasting() units.Bytes     { return min(max(p.Use.Shmem, p.Pinned), p.Use.Held()) }

func (p Pod) unreserved() units.Bytes { return max(p.Use.Held()-p.Reserved, 0) }

// mayLose reports whether a pod may be taken for a shortfall.
func (p Pod) mayLose(short shortfall) bool { return short.claimed > 0 || p.unreserved() > 0 }

// worthKilling is false of a pod that has come back to little more than what the last kill had to leave.
func (p Pod) worthKilling() bool {
	return p.Exit == nil && p.Use.Held()-max(p.Pinned, p.Residue) >= max(Negligible, p.Pinned/10)
}

// horizon says what memory counts as freed in time.
type horizon struct {
	now time.Time
	// exits is the time that processes have to free theirs, or 0 if that is of no use.
	exits time.Duration
	// removals is set if there is time for the kubelet to remove a pod, and begun if to wait for those that it is removing.
	removals, begun bool
}

// expected returns what a pod will free in time: if it is killed now, or because it has been.
func (h horizon) expected(p Pod) (ifKilled, already units.Bytes) {
	if p.Exit == nil {
		ifKilled = min(p.inProcesses(), exitRate.Times(h.exits.Seconds()))
	} else {
		already = p.Exit.frees(h.now, h.exits)
	}
	if h.removals {
		ifKilled += p.lasting() - min(p.Pinned, p.lasting())
	}
	if (h.removals || h.begun) && p.Awaited {
		already += p.Pinned
	}
	return ifKilled, already
}

// victims returns as few pods as cover a shortfall, given the kills that are under way.
func victims(pods []Pod, short shortfall, f figures, h horizon) (chosen []int) {
	need := short.owed(f)
	if need <= 0 {
		return nil
	}
	wins := make([]units.Bytes, len(pods))
	for i, pod := range pods {
		ifKilled, already := h.expected(pod)
		wins[i] = ifKilled
		need -= already
		short.claimed -= already
	}
	if need <= 0 {
		return nil
	}
	for _, i := range rank(pods) {
		if need > 0 && wins[i] >= Negligible && pods[i].worthKilling() && pods[i].mayLose(short) {
			chosen = append(chosen, i)
			need -= wins[i]
		}
	}
	// A large pod that has to go anyway can make smaller ones before it needless.
	for at := len(chosen) - 2; at >= 0; at-- {
		if won := wins[chosen[at]]; need+won <= 0 {
			chosen = slices.Delete(chosen, at, at+1)
			need += won
		}
	}
	return chosen
}

// EvictionOrder returns the indexes of the pods that may be evicted for the plan's shortfall. Those come
// first that only an eviction can free.
func (p Plan) EvictionOrder(pods []Pod) []int {
	order := slices.DeleteFunc(rank(pods), func(i int) bool {
		pod := pods[i]
		return pod.Use.Held() < Negligible || !pod.mayLose(p.short[closeNode])
	})
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(pods[b].Pinned/Negligible, pods[a].Pinned/Negligible) })
	return order
}

// rank puts the lowest priority first, then the pod that is furthest over what it asked for, then the least work lost.
func rank(pods []Pod) []int {
	order := make([]int, len(pods))
	for i := range order {
		order[i] = i
	}
	over := func(i int) units.Bytes { return max(pods[i].Use.Held()-pods[i].Asked, 0) }
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(pods[a].Priority, pods[b].Priority), cmp.Compare(over(b), over(a)), cmp.Compare(a, b))
	})
	// Start times are in whole seconds, and the added one lets size decide among pods that are all new.
	workLost := func(i int) float64 { return (pods[i].Ran.Seconds() + 1) / float64(max(pods[i].Use.Held(), 1)) }
	for rest := order; len(rest) > 0; {
		// No two pods hold exactly the same, so those within a tenth of the first count as equally far over.
		first := rest[0]
		least := over(first) - max(over(first)/10, Negligible)
		equals := slices.IndexFunc(rest, func(i int) bool { return pods[i].Priority != pods[first].Priority || over(i) < least })
		if equals < 0 {
			equals = len(rest)
		}
		slices.SortStableFunc(rest[:equals], func(a, b int) int { return cmp.Compare(workLost(a), workLost(b)) })
		rest = rest[equals:]
	}
	return order
}
