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
	// Differences in use of less than useStep millicores are noise.
	useStep = 5
	// After maxFruitless evictions that did not help, there are no more until the trouble has passed.
	maxFruitless = 3
	// An eviction has helped if slack has since risen by improvement.
	improvement stats.Slack = 0.1
	// Starvation has passed once no pod has starved for starvationEnds.
	starvationEnds = 10 * time.Minute
	// nextTry spaces the requests while pods are refused.
	nextTry = 5 * time.Second
	// leaveWithin is how long a pod that is being ended counts as about to go. It is twice the default grace period.
	leaveWithin = time.Minute
	// evictionsKept is how many the status names.
	evictionsKept = 5
	// Pods are evicted for room once they ask for this many times what the node would offer now.
	// Short of that, a pod that starts anew elsewhere is unlikely to end sooner.
	overbookedBy = 2
)

// evictor picks the pods to evict. The zero value has seen nothing.
type evictor struct {
	pods map[types.UID]history
	// leaving holds when each pod began to end, by anyone's doing.
	leaving map[types.UID]time.Time
	// refusedUntil keeps a pod that could not be evicted from standing in the way of the others.
	refusedUntil map[types.UID]time.Time
	lastEvicted  types.UID
	// notBefore is when the next single pod may be evicted, and shortfallNotBefore when some may be for a part.
	notBefore, shortfallNotBefore time.Time

	violated, met, overbooked evidence
	// violatedSince is when violated was last nothing.
	violatedSince time.Time
	// forSLO counts the evictions since slack last rose above best, the most at any eviction before.
	forSLO int
	best   stats.Slack

	// replacementsEvicted counts the starved pods that were evicted, and had come after the first such eviction.
	replacementsEvicted       int
	firstStarved, lastStarved time.Time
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
	e.followSLO(s, t)
	e.followDepartures(t.Time, pods)
	_, overbooked := t.overbooked(pods)
	e.overbooked = e.overbooked.follow(overbooked, t.elapsed, s.AfterStarvation)
	if t.Time.Sub(e.lastStarved) > starvationEnds {
		e.replacementsEvicted = 0
		e.firstStarved = time.Time{}
	}
	e.followPods(s, t, pods)
	return e
}

// follow takes in a tick. The cap lets something that lasted long be forgotten as soon as something brief.
func (e evidence) follow(holds bool, elapsed, most time.Duration) evidence {
	if holds {
		return min(e.add(elapsed), evidence(most))
	}
	return e.add(-setback * elapsed)
}

func (e *evictor) followSLO(s Eviction, t tick) {
	if e.violated == 0 {
		e.violatedSince = t.Time.Add(-t.elapsed)
	}
	missed := t.mayHaveCausedMiss()
	e.violated = e.violated.follow(missed, t.elapsed, s.AfterViolation)
	switch {
	case missed:
		e.met = e.met.add(-t.elapsed)
	case t.Verdict.Known() && !t.Verdict.Violated():
		e.met = e.met.add(t.elapsed)
	}
	if e.met.reaches(s.AfterViolation) {
		e.forSLO = 0
		e.met = 0
	}
}

// mayHaveCausedMiss is true while an SLO that can be met is missed, and BE work may be the cause.
func (t tick) mayHaveCausedMiss() bool {
	return t.Verdict.Violated() && !t.Verdict.NotTheCause && !t.Verdict.NeverMet
}

// overbooked returns the batch CPU that the pods which stay ask for.
// It is true if that is far more than the node would offer now, and BE work uses all that services leave.
func (t tick) overbooked(pods []podtracker.Pod) (asked units.Millicores, is bool) {
	for i := range pods {
		if !pods[i].Terminating {
			asked += pods[i].BatchCPU
		}
	}
	wouldOffer := cpuOverbooking.Of(t.Room.BatchCPU.Reclaimable)
	full := t.Room.Measured && t.Room.Left < closeBelow
	return asked, full && asked > overbookedBy*wouldOffer
}

// gaveUp reports whether the SLO is missed although evictions were tried.
func (e evictor) gaveUp(t tick) bool {
	fruitless := e.forSLO >= maxFruitless && !e.improved(t)
	return t.mayHaveCausedMiss() && fruitless && !t.Time.Before(e.notBefore)
}

func (e evictor) improved(t tick) bool { return t.Verdict.Slack >= e.best+improvement }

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
		starved := h.starvedFor(s.AfterStarvation, t.Time) && e.replacementsEvicted < maxFruitless
		hasCause := forSLO || starved || overbooked && pod.BatchCPU > 0
		if known && hasCause && e.mayEvict(s, pod, t.Time) && len(pod.Running()) > 0 {
			candidates = append(candidates, pod)
		}
	}
	if len(candidates) == 0 {
		return Verdict{}, false
	}

	v := Verdict{Pod: slices.MinFunc(candidates, e.order)}
	since := func(then time.Time) time.Duration { return t.Time.Sub(then).Round(time.Second) }
	switch {
	case forSLO:
		v.cause = forViolation
		v.Why = fmt.Sprintf("%s has missed its SLO for %v", t.Verdict.App, since(e.violatedSince))
	case overbooked && v.Pod.BatchCPU > 0:
		v.cause = forRoom
		v.Why = fmt.Sprintf("services need the CPU back: they leave %v, and the node's pods ask for %v of batch CPU",
			t.Room.BatchCPU.Reclaimable, asked)
	default:
		v.cause = forStarvation
		v.Why = fmt.Sprintf("it has been starved of CPU for %v", since(e.pods[v.Pod.UID].starvedSince))
	}
	return v, true
}

// order puts the lowest priority first, then the pod that uses most, then the one with least work to lose.
func (e evictor) order(a, b podtracker.Pod) int {
	use := func(pod podtracker.Pod) int { return int(e.pods[pod.UID].use / useStep) }
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(use(b), use(a)), b.Created.Compare(a.Created))
}

// evicted starts the cooldown, which a shortfall does not wait for.
func (e *evictor) evicted(s Eviction, t tick, v Verdict) {
	e.leaves(v.Pod.UID, t.Time)
	e.lastEvicted = v.Pod.UID
	e.notBefore = t.Time.Add(s.Cooldown)
	switch {
	case v.ForShortfall() || v.cause == forRoom: // The offer keeps these pods from coming back.
	case v.cause == forViolation && (e.forSLO == 0 || e.improved(t)):
		e.forSLO = 1
		e.best = t.Verdict.Slack
	case v.cause == forViolation:
		e.forSLO++
	case e.firstStarved.IsZero():
		e.firstStarved = t.Time
	case e.pods[v.Pod.UID].came.After(e.firstStarved):
		e.replacementsEvicted++
	}
}
