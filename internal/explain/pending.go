package explain

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// readPlacement leaves unknown what it cannot read.
func (q *inquiry) readPlacement(ctx context.Context) {
	if namespace, err := kube.Get[metav1.PartialObjectMetadata](ctx, q.API, kube.Path("v1", "", "namespaces/"+q.Namespace)); err == nil {
		q.placement.OptedIn = new(audit.Reclaims(namespace.Labels[audit.ReclaimLabel]))
	}
}

func (q *inquiry) explainPending(pod *corev1.Pod, class podtracker.Class) {
	if why, fix, is := audit.Unscheduled(pod, class, q.placement); is {
		q.add(pod.Name, Pending, why, fix)
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if w := c.State.Waiting; w != nil && w.Message != "" && w.Reason != "CrashLoopBackOff" {
			q.add(pod.Name, Pending, "container "+c.Name+" waits: "+w.Reason+": "+w.Message, "correct that: it is not Gleaner's doing")
		}
	}
}
