package cluster

import (
	"context"
	"encoding/json"
	"errors"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner.dev/gleaner/pkg/podtracker"
)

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
		a.state.Evictions++
		a.log.Info("evicted a best-effort pod", "pod", name, "reason", v.why)
		a.events.act(a.last.Time, notice{pod: nameOf(v.pod), uid: v.pod.UID, reason: "Evicted", message: "Evicted because " + v.why})
		a.events.act(a.last.Time, notice{reason: "EvictedBEPod", message: "Evicted " + name + " because " + v.why})
	case blocked(err):
		a.evictor.refused(s, a.last, v, nextTry)
		n := notice{pod: nameOf(v.pod), uid: v.pod.UID, reason: "EvictionBlocked", message: "A disruption budget keeps the pod, although " + v.why}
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
