package cluster

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
)

// followDepartures notes the pods that have begun to terminate.
// It forgets those that have gone, or have stayed after all.
func (e *evictor) followDepartures(now time.Time, pods []podtracker.Pod) {
	before := *e
	e.leaving = nil
	for i := range pods {
		since, known := before.leaving[pods[i].UID]
		if !known {
			since = now
		}
		if pods[i].Terminating || before.isLeaving(pods[i].UID, now) {
			e.leaves(pods[i].UID, since)
		}
	}
	maps.DeleteFunc(e.refusedUntil, func(_ types.UID, until time.Time) bool { return !now.Before(until) })
}

func (e *evictor) leaves(uid types.UID, since time.Time) {
	if e.leaving == nil {
		e.leaving = map[types.UID]time.Time{}
	}
	e.leaving[uid] = since
}

// isLeaving turns false after leaveWithin, so that a pod that is stuck blocks nothing.
func (e evictor) isLeaving(uid types.UID, now time.Time) bool {
	since, known := e.leaving[uid]
	return known && now.Sub(since) < leaveWithin
}

func (e evictor) mayEvict(s Eviction, pod podtracker.Pod, now time.Time) bool {
	return s.permits(pod) && !e.isLeaving(pod.UID, now) && !now.Before(e.refusedUntil[pod.UID])
}

// refused passes over a pod for a cooldown, and tries no other single one before pause is over.
func (e *evictor) refused(s Eviction, t tick, v Verdict, pause time.Duration) {
	if e.refusedUntil == nil {
		e.refusedUntil = map[types.UID]time.Time{}
	}
	e.refusedUntil[v.Pod.UID] = t.Time.Add(max(s.Cooldown, 2*nextTry))
	e.notBefore = t.Time.Add(pause)
}
