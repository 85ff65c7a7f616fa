package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/stats"
)

// endedFor returns the type of the condition on a pod that the agent has ended for a part's reason.
func endedFor(reason string) corev1.PodConditionType {
	return corev1.PodConditionType(ConditionPrefix + reason)
}

// evict asks for the evictions that are due.
func (a *Actor) evict(ctx context.Context, s Eviction) {
	// A pod is among the report's victims for a moment after its kill.
	for len(a.killed) > 0 {
		a.plan.Killed(<-a.killed)
	}
	for len(a.removed) > 0 {
		a.tellOfRemoval(<-a.removed)
	}
	if len(s.Namespaces) == 0 {
		return
	}
	for _, v := range a.plan.Evictions(s, a.pods.Snapshot().Pods) {
		goOn := a.evictOne(ctx, s, v)
		if !goOn {
			return
		}
	}
}

// evictOne reports whether to go on to the next pod.
func (a *Actor) evictOne(ctx context.Context, s Eviction, v Verdict) bool {
	t := a.plan.last
	err := a.postEviction(ctx, podNamed(v.Pod.Namespace, v.Pod.Name, v.Pod.UID), nil)
	switch {
	case err == nil:
		a.plan.Evicted(s, v)
		a.tellOfEviction(ctx, v)
		return true
	case blocked(err):
		a.plan.evictor.refused(s, t, v, nextTry)
		n := notice{reason: EvictionBlocked, message: "A disruption budget keeps the pod, although " + v.Why}.on(v.Pod)
		told := a.events.hold(t.Time, n, 0)
		if told {
			a.log.Info("a disruption budget keeps a best-effort pod", "pod", v.Pod.Namespace+"/"+v.Pod.Name, "reason", v.Why)
		}
		return true
	case answered(err):
		a.plan.evictor.refused(s, t, v, nextTry)
	default:
		// Without an answer, the pod may have been evicted after all.
		a.plan.evictor.refused(s, t, v, max(s.Cooldown, nextTry))
	}
	a.plan.evictor.shortfallNotBefore = t.Time.Add(nextTry)
	return subjectGone(err)
}

// tellOfRemoval says why a pod has gone that was killed before. Its death has been counted.
func (a *Actor) tellOfRemoval(pod corev1.ObjectReference) {
	const message = "evicted after its kill, so that it frees its volumes and does not restart on this node"
	removal := notice{about: pod, reason: Evicted, message: message, topic: stats.TopicEvicted}
	a.events.add(a.plan.last.Time, removal, a.events.kills)
}

// tellOfEviction counts it, and gives its reason.
func (a *Actor) tellOfEviction(ctx context.Context, v Verdict) {
	if v.cause == afterKill {
		a.tellOfRemoval(podNamed(v.Pod.Namespace, v.Pod.Name, v.Pod.UID))
		return
	}
	now := a.plan.last.Time
	name := v.Pod.Namespace + "/" + v.Pod.Name
	a.count(stats.Eviction{Namespace: v.Pod.Namespace, Name: v.Pod.Name, Time: now, Why: v.Why})
	a.log.Info("evicted a best-effort pod", "pod", name, "reason", v.Why)
	a.events.act(now, notice{reason: "EvictedBEPod", message: "Evicted " + name + " because " + v.Why})
	toOwner := notice{reason: Evicted, message: "evicted because " + v.Why, topic: stats.TopicEvicted}.on(v.Pod)
	if v.cause != forShortfall {
		a.events.act(now, toOwner)
		return
	}
	toOwner.fix = v.shortfall.Fix
	a.events.add(now, toOwner, a.events.kills) // Many pods can go at once.
	// A failure has been logged and counted.
	_ = a.setConditions(ctx, toOwner.about, podCondition(endedFor(v.shortfall.Reason), Evicted, toOwner.text(), now))
}

func (a *Actor) count(eviction stats.Eviction) {
	last := a.state.LastEvictions
	a.state.LastEvictions = append(slices.Clone(last[max(len(last)+1-evictionsKept, 0):]), eviction)
	a.state.Evictions++
	trySend(a.evicted, eviction.Namespace) // It is full only if nobody reports.
}

// blocked tells a disruption budget from an API server that is too busy. Both answer 429.
func blocked(err error) bool { return apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) }

// postEviction leaves the pod its own grace period if graceSeconds is nil.
func (a *Actor) postEviction(ctx context.Context, pod corev1.ObjectReference, graceSeconds *int64) error {
	body, err := json.Marshal(policyv1.Eviction{
		TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		// A StatefulSet's next pod has the same name, and may be on another node.
		DeleteOptions: &metav1.DeleteOptions{
			GracePeriodSeconds: graceSeconds, Preconditions: &metav1.Preconditions{UID: &pod.UID},
		},
	})
	if err != nil {
		return err
	}
	return a.request(ctx, evictingIn+pod.Namespace, func(ctx context.Context) error {
		return a.core.Post().Throttle(nil).Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
			SubResource("eviction").
			SetHeader("Content-Type", runtime.ContentTypeJSON).MaxRetries(0).Body(body).Do(ctx).Error()
	})
}

func podCondition(kind corev1.PodConditionType, reason, message string, since time.Time) corev1.PodCondition {
	return corev1.PodCondition{
		Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message,
		LastTransitionTime: metav1.NewTime(since),
	}
}

// conditionPatch is a strategic merge patch, which merges conditions by their type.
type conditionPatch struct {
	Metadata struct {
		// UID cannot be changed, and so is a precondition.
		UID types.UID `json:"uid"`
	} `json:"metadata"`
	Status corev1.PodStatus `json:"status"`
}

func (a *Actor) setConditions(ctx context.Context, pod corev1.ObjectReference, set ...corev1.PodCondition) error {
	var patch conditionPatch
	patch.Metadata.UID = pod.UID
	patch.Status.Conditions = set
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return a.request(ctx, markingIn+pod.Namespace, func(ctx context.Context) error {
		return a.core.Patch(types.StrategicMergePatchType).Throttle(nil).
			Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("status").
			MaxRetries(0).Body(body).Do(ctx).Error()
	})
}

// replaced is true of the answer to a patch whose pod has given way to another of the same name.
func replaced(err error) bool {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) || answer.Status().Details == nil {
		return false
	}
	isUID := func(cause metav1.StatusCause) bool { return cause.Field == "metadata.uid" }
	return slices.ContainsFunc(answer.Status().Details.Causes, isUID)
}
