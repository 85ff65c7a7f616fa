package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// A starved pod is reported as such only during relief, which comes with gaps.
	reliefGap = 30 * time.Second
	// useMemory is how far back a pod's use counts. It has to reach before the cut to the minimum.
	useMemory = 5 * time.Minute
	// Differences in use of less than useStep millicores are noise.
	useStep = 5
	// After maxFruitless evictions that did not help, there are no more until the trouble has passed.
	maxFruitless               = 3
	improvement    stats.Slack = 0.1
	starvationEnds             = 10 * time.Minute
	// nextTry spaces the requests while pods are refused.
	nextTry = 5 * time.Second
	// leaveWithin is how long a pod that is being ended counts as about to go. It is twice the default grace period.
	leaveWithin = time.Minute
	// evictionsKept is how many the status names.
	evictionsKept = 5
)

// evictor picks the pods to evict. The zero value has seen nothing.
type evictor struct {
	pods map[types.UID]history
	// leaving holds when each pod began to end, by anyone's doing.
	leaving map[types.UID]time.Time
	// refusedUntil keeps a pod that could not be evicted from standing in the way of the others.
	refusedUntil map[types.UID]time.Time
	lastEvicted  types.UID
	// notBefore is when the next pod may be evicted singly, and shortfallNotBefore for a part's shortfall.
	notBefore, shortfallNotBefore time.Time

	violated, met, overbooked evidence
	// violatedSince is when violated was last nothing.
	violatedSince time.Time
	// forSLO counts the evictions since slack last rose above best, the most at any eviction before.
	forSLO int
	best   stats.Slack

	// replacementsEvicted counts the starved pods evicted that had come since the first was.
	replacementsEvicted       int
	firstStarved, lastStarved time.Time
}

// history is what is kept of a pod that may be evicted.
type history struct {
	came time.Time
	// use is a moving average, in millicores.
	use                       float64
	starvedSince, lastStarved time.Time
}

// Verdict is a pod to evict.
type Verdict struct {
	Pod podtracker.Pod
	// Why is a clause that gives the reason.
	Why   string
	cause cause
	// shortfall is set if a part has asked for the eviction.
	shortfall *stats.Shortfall
}

// ForShortfall reports whether a part has asked for the eviction.
func (v Verdict) ForShortfall() bool { return v.shortfall != nil }

type cause int

const (
	forStarvation cause = iota
	forViolation
	forShortfall
	// afterKill is for a pod that was killed, and still holds what a part is short of.
	afterKill
	forRoom
)

func (s Eviction) permits(pod podtracker.Pod) bool {
	return pod.Expendable() && slices.Contains(s.Namespaces, pod.Namespace) && !pod.Terminating
}

// next takes note of a tick.
func (e evictor) next(s Eviction, t tick, pods []podtracker.Pod) evictor {
	if e.violated == 0 {
		e.violatedSince = t.Time.Add(-t.elapsed)
	}
	// The cap lets a long violation be forgotten as soon as a short one.
	if t.mayHaveCausedMiss() {
		e.violated, e.met = min(e.violated.add(t.elapsed), evidence(s.AfterViolation)), e.met.add(-t.elapsed)
	} else {
		e.violated = e.violated.add(-setback * t.elapsed)
		if t.Verdict.Known() && !t.Verdict.Violated() {
			e.met = e.met.add(t.elapsed)
		}
	}
	e.followDepartures(t.Time, pods)
	if _, is := t.overbooked(pods); is {
		e.overbooked = min(e.overbooked.add(t.elapsed), evidence(s.AfterStarvation))
	} else {
		e.overbooked = e.overbooked.add(-setback * t.elapsed)
	}
	if e.met.reaches(s.AfterViolation) {
		e.forSLO, e.met = 0, 0
	}
	if t.Time.Sub(e.lastStarved) > starvationEnds {
		e.replacementsEvicted, e.firstStarved = 0, time.Time{}
	}

	reported := make(map[types.NamespacedName]int, len(t.Room.Running))
	for i, pod := range t.Room.Running {
		reported[pod.Name] = i
	}
	before := e.pods
	e.pods = make(map[types.UID]history, len(before))
	for _, pod := range pods {
		i, ok := reported[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}]
		if !ok || !s.permits(pod) {
			continue
		}
		h, known := before[pod.UID]
		if !known {
			h.came = t.Time
		}
		if t.elapsed > 0 {
			span := min(t.Time.Sub(h.came)+t.elapsed, useMemory)
			h.use += (float64(t.Room.Running[i].Use) - h.use) * t.elapsed.Seconds() / span.Seconds()
		}
		if t.Room.Running[i].Starved {
			if t.Time.Sub(h.lastStarved) > reliefGap+2*t.elapsed {
				h.starvedSince = t.Time
			}
			h.lastStarved, e.lastStarved = t.Time, t.Time
		}
		e.pods[pod.UID] = h
	}
	return e
}

// mayHaveCausedMiss is true while an SLO that can be met is missed, and BE work may be the cause.
func (t tick) mayHaveCausedMiss() bool {
	return t.Verdict.Violated() && !t.Verdict.NotTheCause && !t.Verdict.NeverMet
}

// overbooked returns the batch CPU that the pods which stay ask for. It is true if the node would now offer less than half of
// that, and BE work uses all that services leave. Short of half, a pod that starts anew elsewhere is unlikely to end sooner.
func (t tick) overbooked(pods []podtracker.Pod) (asked units.Millicores, is bool) {
	for i := range pods {
		if !pods[i].Terminating {
			asked += pods[i].BatchCPU
		}
	}
	return asked, t.Room.Measured && asked > 2*cpuOverbooking.Of(t.Room.BatchCPU.Reclaimable) && t.Room.Left < closeBelow
}

// gaveUp reports whether the SLO is missed although evictions were tried.
func (e evictor) gaveUp(t tick) bool {
	return t.mayHaveCausedMiss() && e.forSLO >= maxFruitless && t.Verdict.Slack < e.best+improvement && !t.Time.Before(e.notBefore)
}

// pick returns the pods to evict now. t is the last tick that next saw.
func (e evictor) pick(s Eviction, t tick, pods []podtracker.Pod) []Verdict {
	if verdicts := e.pickForShortfall(s, t, pods); len(verdicts) > 0 {
		return verdicts
	}
	if v, ok := e.pickOne(s, t, pods); ok {
		return []Verdict{v}
	}
	return nil
}

// pickOne takes one pod at a time, since only its end shows whether that has helped.
func (e evictor) pickOne(s Eviction, t tick, pods []podtracker.Pod) (Verdict, bool) {
	if t.Time.Before(e.notBefore) || e.isLeaving(e.lastEvicted, t.Time) {
		return Verdict{}, false
	}
	forSLO := t.mayHaveCausedMiss() && e.violated.reaches(s.AfterViolation) && !e.gaveUp(t)
	asked, overbooked := t.overbooked(pods)
	overbooked = overbooked && e.overbooked.reaches(s.AfterStarvation)
	var candidates []podtracker.Pod
	for _, pod := range pods {
		h, known := e.pods[pod.UID]
		starved := h.lastStarved.Equal(t.Time) && t.Time.Sub(h.starvedSince) >= s.AfterStarvation && e.replacementsEvicted < maxFruitless
		if known && (forSLO || starved || overbooked && pod.BatchCPU > 0) && e.mayEvict(s, pod, t.Time) && len(pod.Running()) > 0 {
			candidates = append(candidates, pod)
		}
	}
	if len(candidates) == 0 {
		return Verdict{}, false
	}
	v := Verdict{Pod: slices.MinFunc(candidates, e.order)}
	v.Why = fmt.Sprintf("it has been starved of CPU for %v", t.Time.Sub(e.pods[v.Pod.UID].starvedSince).Round(time.Second))
	if overbooked && v.Pod.BatchCPU > 0 {
		v.cause = forRoom
		v.Why = fmt.Sprintf("services need the CPU back: they leave %v, and the node's pods ask for %v of batch CPU", t.Room.BatchCPU.Reclaimable, asked)
	}
	if forSLO {
		v.cause = forViolation
		v.Why = fmt.Sprintf("%s has missed its SLO for %v", t.Verdict.App, t.Time.Sub(e.violatedSince).Round(time.Second))
	}
	return v, true
}

// order puts the lowest priority first, then the pod that uses most, then the one with least work to lose.
func (e evictor) order(a, b podtracker.Pod) int {
	use := func(pod podtracker.Pod) int { return int(e.pods[pod.UID].use / useStep) }
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(use(b), use(a)), b.Created.Compare(a.Created))
}

// evicted starts the cooldown, which only the causes of CPU wait for.
func (e *evictor) evicted(s Eviction, t tick, v Verdict) {
	e.leaves(v.Pod.UID, t.Time)
	e.lastEvicted = v.Pod.UID
	e.notBefore = t.Time.Add(s.Cooldown)
	switch {
	case v.ForShortfall() || v.cause == forRoom: // The offer keeps these pods from coming back.
	case v.cause == forViolation && (e.forSLO == 0 || t.Verdict.Slack >= e.best+improvement):
		e.forSLO, e.best = 1, t.Verdict.Slack
	case v.cause == forViolation:
		e.forSLO++
	case e.firstStarved.IsZero():
		e.firstStarved = t.Time
	case e.pods[v.Pod.UID].came.After(e.firstStarved):
		e.replacementsEvicted++
	}
}
