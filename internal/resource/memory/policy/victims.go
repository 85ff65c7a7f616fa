package policy

import (
	"cmp"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// Negligible is less memory than a pod is killed for.
	Negligible = 4 * units.MiB
	// shortestExit is the least time that victims are given to free their memory. More victims would not begin sooner.
	shortestExit = 200 * time.Millisecond
	// timeForAKill is time enough for a kill. A removal that has begun is waited for until only this much is left.
	timeForAKill = time.Second
	// A pod that has restarted is killed again only for a tenth of what the last kill could not free, or more.
	rekillDivisor = 10
	// No two pods hold exactly the same, so those within a tenth of each other count as equally far over their requests.
	equallyOverDivisor = 10
)

// freedByRemoval returns the memory that is freed only when the kubelet removes the pod, such as a tmpfs.
func (p Pod) freedByRemoval() units.Bytes {
	outlivesProcesses := max(p.Use.Shmem, p.Pinned)
	return min(outlivesProcesses, p.Use.Held())
}

// freedByKill returns the memory that is freed when the pod's processes exit.
func (p Pod) freedByKill() units.Bytes { return p.Use.Held() - p.freedByRemoval() }

// beyondRequest returns what the pod holds beyond its request for ordinary memory.
func (p Pod) beyondRequest() units.Bytes { return max(p.Use.Held()-p.Reserved, 0) }

// beyondAsked returns what the pod holds beyond its request for either kind of memory.
func (p Pod) beyondAsked() units.Bytes { return max(p.Use.Held()-p.Asked, 0) }

// mayBeTakenFor reports whether the pod may be killed or evicted for a shortfall.
func (p Pod) mayBeTakenFor(short shortfall) bool {
	return short.forServices > 0 || p.beyondRequest() > 0
}

// worthKilling is false of a pod that is exiting, or that holds little more than the last kill had to leave.
func (p Pod) worthKilling() bool {
	leftByLastKill := max(p.Pinned, p.Residue)
	gainedSince := p.Use.Held() - leftByLastKill
	return p.Exit == nil && gainedSince >= max(Negligible, p.Pinned/rekillDivisor)
}

// workLostPerByte returns how much work a kill would lose for the memory that it frees. Start times are in whole
// seconds. The added second lets size decide among pods that are all new.
func (p Pod) workLostPerByte() float64 {
	return (p.Ran.Seconds() + 1) / float64(max(p.Use.Held(), 1))
}

// deadline says which memory is freed soon enough to count against a shortfall.
type deadline struct {
	now time.Time
	// forExits is the time that processes have to free their memory, or 0 if that memory is of no use.
	forExits time.Duration
	// newRemovals is set if there is time for the kubelet to remove a pod that is killed now.
	newRemovals bool
	// begunRemovals is set if there is time to wait for the pods that it is removing already.
	begunRemovals bool
}

// freedIfKilled returns what a kill of the pod would add to the memory that is freed in time.
func (d deadline) freedIfKilled(p Pod) (freed units.Bytes) {
	if p.Exit == nil {
		freed = min(p.freedByKill(), assumedExitRate.Times(d.forExits.Seconds()))
	}
	if d.newRemovals {
		freed += max(p.freedByRemoval()-p.Pinned, 0)
	}
	return freed
}

// freedAnyway returns what the pod will free in time, because it has been killed already.
func (d deadline) freedAnyway(p Pod) (freed units.Bytes) {
	if p.Exit != nil {
		freed = p.Exit.willFree(d.now, d.forExits)
	}
	if p.Awaited && (d.newRemovals || d.begunRemovals) {
		freed += p.Pinned
	}
	return freed
}

// victims returns the pods to kill. It chooses first for the memory that takes longest to free, since the processes of
// those pods go too, and may make other kills needless.
func (p *Plan) victims(seen Observation) []int {
	f := p.figures
	removed := chooseVictims(seen.Pods, p.short[remove], f, deadline{now: seen.Now, newRemovals: true})

	left := f.signals[headroom]
	timeLeft := p.growth.timeLeft(left)
	growthInARemoval := p.growth.allInASecond.sum.Times(removalTime.Seconds())
	killed := chooseVictims(p.asIfKilled(seen, removed), p.short[kill], f, deadline{
		now:           seen.Now,
		forExits:      max(timeLeft, shortestExit),
		newRemovals:   growthInARemoval < max(left, Negligible),
		begunRemovals: timeLeft > timeForAKill,
	})
	return append(removed, killed...)
}

// asIfKilled returns the observation's pods as they will be once some of them have been killed.
func (p *Plan) asIfKilled(seen Observation, victims []int) []Pod {
	if len(victims) == 0 {
		return seen.Pods
	}
	pods := slices.Clone(seen.Pods)
	for _, i := range victims {
		pod := &pods[i]
		pod.Exit = p.NewExit(seen.Now, pod.freedByKill())
		pod.Pinned = pod.freedByRemoval()
		pod.Awaited = true
	}
	return pods
}

// chooseVictims returns as few pods as cover a shortfall, given the kills that are under way.
func chooseVictims(pods []Pod, short shortfall, f figures, by deadline) (chosen []int) {
	need := short.owed(f)
	if need <= 0 {
		return nil
	}
	for _, pod := range pods {
		freed := by.freedAnyway(pod)
		need -= freed
		short.forServices -= freed
	}
	if need <= 0 {
		return nil
	}

	for _, i := range rank(pods) {
		freed := by.freedIfKilled(pods[i])
		eligible := freed >= Negligible && pods[i].worthKilling() && pods[i].mayBeTakenFor(short)
		if need > 0 && eligible {
			chosen = append(chosen, i)
			need -= freed
		}
	}

	// The last victim may free much more than was needed, and so make some of the earlier ones needless.
	surplus := -need
	for at := len(chosen) - 2; at >= 0; at-- {
		freed := by.freedIfKilled(pods[chosen[at]])
		if freed <= surplus {
			chosen = slices.Delete(chosen, at, at+1)
			surplus -= freed
		}
	}
	return chosen
}

// EvictionOrder returns the indexes of the pods that may be evicted for the plan's shortfall. The pods with memory that
// only an eviction can free come first.
func (p Plan) EvictionOrder(pods []Pod) []int {
	order := slices.DeleteFunc(rank(pods), func(i int) bool {
		return pods[i].Use.Held() < Negligible || !pods[i].mayBeTakenFor(p.short[closeNode])
	})
	roughlyPinned := func(i int) units.Bytes { return pods[i].Pinned / Negligible }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(roughlyPinned(b), roughlyPinned(a)) })
	return order
}

// rank returns the indexes of the pods in the order in which they are taken. The lowest priority comes first, then the
// pod that is furthest over what it asked for, and then the one that loses the least work.
func rank(pods []Pod) []int {
	order := make([]int, len(pods))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(
			cmp.Compare(pods[a].Priority, pods[b].Priority),
			cmp.Compare(pods[b].beyondAsked(), pods[a].beyondAsked()),
			cmp.Compare(a, b),
		)
	})
	for rest := order; len(rest) > 0; {
		tied := countTiedWithFirst(pods, rest)
		slices.SortStableFunc(rest[:tied], func(a, b int) int {
			return cmp.Compare(pods[a].workLostPerByte(), pods[b].workLostPerByte())
		})
		rest = rest[tied:]
	}
	return order
}

// countTiedWithFirst returns how many pods at the head of an order have the priority of the first, and are about as far
// over what they asked for.
func countTiedWithFirst(pods []Pod, order []int) int {
	first := pods[order[0]]
	margin := max(first.beyondAsked()/equallyOverDivisor, Negligible)
	for count, i := range order {
		if pods[i].Priority != first.Priority || pods[i].beyondAsked() < first.beyondAsked()-margin {
			return count
		}
	}
	return len(order)
}
