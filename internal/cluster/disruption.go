package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"gleaner.dev/gleaner/pkg/stats"
)

const (
	// killBacklog has room for every pod of a full node.
	killBacklog = 256
	// killedGrace is in seconds. With 0 the pod would leave the API server before the kubelet had freed its memory.
	killedGrace int64 = 1
)

// disruptionRetries last for about 100 s, which outlasts a restart of the API server.
var disruptionRetries = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 11}

// Disrupt ends a pod whose processes were just killed, if eviction is granted in its namespace. That frees its tmpfs,
// keeps it from restarting, and tells its controller that the end was not its fault.
// It may be called from any goroutine, and never blocks. The requests are made while Run runs.
func (a *Actor) Disrupt(kill stats.Disruption) {
	trySend(a.killed, kill.Pod.UID)
	if slices.Contains(a.settings.Load().Eviction.Namespaces, kill.Pod.Namespace) {
		trySend(a.kills, kill)
	}
}

// trySend drops the value if the channel is full.
func trySend[T comparable](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

// runDisruptions gives each kill a goroutine: the kubelet reports a death within a second, and a Job then judges it.
func (a *Actor) runDisruptions(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case kill := <-a.kills:
			running.Go(func() { a.disrupt(ctx, kill) })
		}
	}
}

// disrupt sets the pod's conditions and then evicts it. Neither write depends on the other's success.
func (a *Actor) disrupt(ctx context.Context, kill stats.Disruption) {
	death := noticeOf(kill.Condition)
	pod := death.about
	conditions := []corev1.PodCondition{
		podCondition(corev1.DisruptionTarget, kill.Reason, death.text(), kill.Time),
		podCondition(endedFor(kill.Reason), kill.Reason, death.text(), kill.Time),
	}
	var marked, evicted bool
	// Each failure has been logged and counted.
	_ = wait.ExponentialBackoffWithContext(ctx, disruptionRetries, func(ctx context.Context) (bool, error) {
		if !marked {
			marked = isFinal(a.setConditions(ctx, pod, conditions...))
		}
		if !evicted {
			err := a.postEviction(ctx, pod, new(killedGrace))
			evicted = isFinal(err)
			if err == nil {
				trySend(a.removed, pod)
			} else if blocked(err) {
				a.log.Info("a disruption budget keeps a killed pod", "pod", kill.Pod.String())
			}
		}
		return marked && evicted, nil
	})
}

// answered is false if the server may or may not have carried a request out.
func answered(err error) bool {
	var answer apierrors.APIStatus
	return errors.As(err, &answer) && !apierrors.IsTimeout(err) && !apierrors.IsServerTimeout(err)
}

// isFinal is true if to repeat a request would change nothing.
func isFinal(err error) bool {
	return err == nil || blocked(err) || denied(err) || subjectGone(err) || apierrors.IsInvalid(err)
}
