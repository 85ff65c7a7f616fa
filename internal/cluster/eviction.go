package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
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
	maxFruitless             = 3
	improvement  stats.Slack = 0.1
	famineEnds               = 10 * time.Minute
	// nextTry spaces the requests while pods are refused.
	nextTry = 5 * time.Second
	// evictionsKept is how many the status names.
	evictionsKept = 5
)

// evictor picks the pods to evict. The zero value has seen nothing.
type evictor struct {
	pods map[types.UID]history
	// leaving is the last pod evicted, and notBefore when the next may be.
	leaving   types.UID
	notBefore time.Time

	violated, met, short, overbooked evidence
	// violatedSince is when violated was last nothing.
	violatedSince time.Time
	// forSLO counts the evictions since slack last rose above best, the most at any eviction before.
	forSLO int
	best   stats.Slack

	// comebacks counts the starved pods evicted that had come since the first was.
	comebacks                 int
	firstStarved, lastStarved time.Time
}

// history is what is kept of a pod that may be evicted.
type history struct {
	came time.Time
	// use is a moving average, in millicores.
	use                       float64
	starvedSince, lastStarved time.Time
	// refusedUntil keeps a pod that could not be evicted from standing in the way of the others.
	refusedUntil time.Time
}

// verdict is a pod to evict.
type verdict struct {
	pod   podtracker.Pod
	why   string
	cause cause
}

type cause int

const (
	forStarvation cause = iota
	forViolation
	forMemory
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
	if t.blamed() {
		e.violated, e.met = min(e.violated.add(t.elapsed), evidence(s.AfterViolation)), e.met.add(-t.elapsed)
	} else {
		e.violated = e.violated.add(-setback * t.elapsed)
		if t.Feedback.Rung != "" && !t.Feedback.Violated() {
			e.met = e.met.add(t.elapsed)
		}
	}
	if e.short = min(e.short.add(t.elapsed), evidence(evictAfterShort)); t.memoryUse().Shortfall == 0 {
		e.short = 0
	}
	if _, is := t.overbooked(pods); is {
		e.overbooked = min(e.overbooked.add(t.elapsed), evidence(s.AfterStarvation))
	} else {
		e.overbooked = e.overbooked.add(-setback * t.elapsed)
	}
	if e.met.reaches(s.AfterViolation) {
		e.forSLO, e.met = 0, 0
	}
	if t.Time.Sub(e.lastStarved) > famineEnds {
		e.comebacks, e.firstStarved = 0, time.Time{}
	}

	reported := make(map[types.NamespacedName]int, len(t.Pods))
	for i, pod := range t.Pods {
		reported[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = i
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
			h.use += (float64(t.Pods[i].Use) - h.use) * t.elapsed.Seconds() / span.Seconds()
		}
		if t.Pods[i].Starved {
			if t.Time.Sub(h.lastStarved) > reliefGap+2*t.elapsed {
				h.starvedSince = t.Time
			}
			h.lastStarved, e.lastStarved = t.Time, t.Time
		}
		e.pods[pod.UID] = h
	}
	return e
}

// blamed is true while an SLO that can be met is missed, and BE work may be the cause.
func (t tick) blamed() bool {
	return t.Feedback.Violated() && !t.Feedback.NotTheCause && !t.Feedback.NeverMet
}

// overbooked returns the batch CPU that the pods which stay ask for. It is true if services leave less than half of
// that, and BE work uses all they leave. Short of half, a pod that starts anew elsewhere is unlikely to end sooner.
func (t tick) overbooked(pods []podtracker.Pod) (asked units.Millicores, is bool) {
	for i := range pods {
		if !pods[i].Terminating {
			asked += pods[i].BatchCPU
		}
	}
	return asked, t.Room.Measured && asked > 2*t.Room.Reclaimable && t.Room.Left < closeBelow
}

// gaveUp reports whether the SLO is missed although evictions were tried.
func (e evictor) gaveUp(t tick) bool {
	return t.blamed() && e.forSLO >= maxFruitless && t.Feedback.Slack < e.best+improvement && !t.Time.Before(e.notBefore)
}

// pick returns the pod to evict now, if there is one. t is the last tick that next saw.
func (e evictor) pick(s Eviction, t tick, pods []podtracker.Pod) (verdict, bool) {
	if t.Time.Before(e.notBefore) || slices.ContainsFunc(pods, func(pod podtracker.Pod) bool { return pod.UID == e.leaving }) {
		return verdict{}, false
	}
	if v, ok := e.pickForMemory(s, t, pods); ok {
		return v, true
	}
	forSLO := t.blamed() && e.violated.reaches(s.AfterViolation) && !e.gaveUp(t)
	asked, overbooked := t.overbooked(pods)
	overbooked = overbooked && e.overbooked.reaches(s.AfterStarvation)
	var candidates []podtracker.Pod
	for _, pod := range pods {
		h, known := e.pods[pod.UID]
		starved := h.lastStarved.Equal(t.Time) && t.Time.Sub(h.starvedSince) >= s.AfterStarvation && e.comebacks < maxFruitless
		if known && (forSLO || starved || overbooked && pod.BatchCPU > 0) && s.permits(pod) && !t.Time.Before(h.refusedUntil) && len(pod.Running()) > 0 {
			candidates = append(candidates, pod)
		}
	}
	if len(candidates) == 0 {
		return verdict{}, false
	}
	v := verdict{pod: slices.MinFunc(candidates, e.order)}
	v.why = fmt.Sprintf("it has been starved of CPU for %v", t.Time.Sub(e.pods[v.pod.UID].starvedSince).Round(time.Second))
	if overbooked && v.pod.BatchCPU > 0 {
		v.cause = forRoom
		v.why = fmt.Sprintf("services need the CPU back: they leave %v, and the node's pods ask for %v of batch CPU", t.Room.Reclaimable, asked)
	}
	if forSLO {
		v.cause = forViolation
		v.why = fmt.Sprintf("%s has missed its SLO for %v", t.Feedback.App, t.Time.Sub(e.violatedSince).Round(time.Second))
	}
	return v, true
}

// order puts the lowest priority first, then the pod that uses most, then the one with least work to lose.
func (e evictor) order(a, b podtracker.Pod) int {
	use := func(pod podtracker.Pod) int { return int(e.pods[pod.UID].use / useStep) }
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(use(b), use(a)), b.Created.Compare(a.Created))
}

// evicted starts the cooldown.
func (e *evictor) evicted(s Eviction, t tick, v verdict) {
	e.leaving, e.notBefore = v.pod.UID, t.Time.Add(s.Cooldown)
	switch {
	case v.cause == forMemory || v.cause == forRoom: // The offer keeps these pods from coming back.
	case v.cause == forViolation && (e.forSLO == 0 || t.Feedback.Slack >= e.best+improvement):
		e.forSLO, e.best = 1, t.Feedback.Slack
	case v.cause == forViolation:
		e.forSLO++
	case e.firstStarved.IsZero():
		e.firstStarved = t.Time
	case e.pods[v.pod.UID].came.After(e.firstStarved):
		e.comebacks++
	}
}

// refused passes over a pod for a cooldown, and tries no other before pause is over.
func (e *evictor) refused(s Eviction, t tick, v verdict, pause time.Duration) {
	h := e.pods[v.pod.UID]
	h.refusedUntil = t.Time.Add(max(s.Cooldown, 2*nextTry))
	e.pods[v.pod.UID], e.notBefore = h, t.Time.Add(pause)
}

// evict asks for one eviction, if one is due.
func (a *Actor) evict(ctx context.Context, s Eviction, pods []podtracker.Pod) {
	v, ok := a.evictor.pick(s, a.last, pods)
	if !ok {
		return
	}
	name := v.pod.Namespace + "/" + v.pod.Name
	err := a.request(ctx, evictingIn+v.pod.Namespace, func(ctx context.Context) error { return a.postEviction(ctx, v.pod) })
	var answer apierrors.APIStatus
	switch {
	case err == nil:
		a.evictor.evicted(s, a.last, v)
		a.count(stats.Eviction{Namespace: v.pod.Namespace, Name: v.pod.Name, Time: a.last.Time, Why: v.why})
		a.log.Info("evicted a best-effort pod", "pod", name, "reason", v.why)
		a.events.act(a.last.Time, notice{reason: Evicted, message: "Evicted because " + v.why}.on(v.pod))
		a.events.act(a.last.Time, notice{reason: "EvictedBEPod", message: "Evicted " + name + " because " + v.why})
	case blocked(err):
		a.evictor.refused(s, a.last, v, nextTry)
		n := notice{reason: EvictionBlocked, message: "A disruption budget keeps the pod, although " + v.why}.on(v.pod)
		if a.events.hold(a.last.Time, n, 0) {
			a.log.Info("a disruption budget keeps a best-effort pod", "pod", name, "reason", v.why)
		}
	case errors.As(err, &answer) && !apierrors.IsTimeout(err) && !apierrors.IsServerTimeout(err):
		a.evictor.refused(s, a.last, v, nextTry)
	default:
		// Without an answer, the pod may have been evicted after all.
		a.evictor.refused(s, a.last, v, max(s.Cooldown, nextTry))
	}
}

func (a *Actor) count(eviction stats.Eviction) {
	last := a.state.LastEvictions
	a.state.LastEvictions = append(slices.Clone(last[max(len(last)+1-evictionsKept, 0):]), eviction)
	a.state.Evictions++
	select {
	case a.evicted <- eviction.Namespace:
	default: // There is at most one for each record, so this is only if nobody reports.
	}
}

// blocked tells a disruption budget from an API server that is too busy. Both answer 429.
func blocked(err error) bool { return apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) }

func (a *Actor) postEviction(ctx context.Context, pod podtracker.Pod) error {
	body, err := json.Marshal(policyv1.Eviction{
		TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// A StatefulSet's next pod has the same name, and may be on another node.
		DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}},
	})
	if err != nil {
		return err
	}
	return a.core.Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		SetHeader("Content-Type", runtime.ContentTypeJSON).MaxRetries(0).Body(body).Do(ctx).Error()
}
