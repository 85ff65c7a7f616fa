package cluster

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxMessage is the most bytes that the events API takes in a note.
const maxMessage = 1024

// writeEvents writes the next Event, if one waits. One that fails is tried again, unless it was refused.
func (a *Actor) writeEvents(ctx context.Context, node *corev1.Node) {
	if !a.eventPace.ready(a.now(), len(a.events.queue) > 0, false) {
		return
	}
	for len(a.events.queue) > 0 {
		var err error
		if event := a.eventFor(a.events.queue[0], node); event != nil {
			err = a.request(ctx, creatingEvents, func(ctx context.Context) error {
				return a.core.Post().Namespace(event.Namespace).Resource("events").MaxRetries(0).Body(event).Do(ctx).Error()
			})
		}
		if err == nil || denied(err) || apierrors.IsInvalid(err) || subjectGone(err) {
			a.events.queue = a.events.queue[1:]
		}
		if err != nil && !subjectGone(err) {
			a.eventPace.tried(a.now(), err)
			return
		}
	}
}

// eventFor returns nil for a pod that is gone.
func (a *Actor) eventFor(n notice, node *corev1.Node) *corev1.Event {
	about := corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}
	namespace := metav1.NamespaceDefault
	if n.pod.Name != "" {
		about = corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: n.pod.Namespace, Name: n.pod.Name, UID: n.uid}
		namespace = n.pod.Namespace
		for _, pod := range a.pods.Snapshot().Pods {
			if about.UID == "" && nameOf(pod) == n.pod {
				about.UID = pod.UID
			}
		}
		if about.UID == "" {
			return nil
		}
	}
	kind := corev1.EventTypeWarning
	if n.normal {
		kind = corev1.EventTypeNormal
	}
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: namespace, GenerateName: "gleaner-"},
		InvolvedObject: about, Type: kind, Reason: n.reason,
		Message:        strings.ToValidUTF8(n.message[:min(len(n.message), maxMessage)], ""),
		FirstTimestamp: metav1.NewTime(n.at), LastTimestamp: metav1.NewTime(n.at), Count: 1,
		Source:              corev1.EventSource{Component: "gleaner", Host: node.Name},
		ReportingController: "gleaner", ReportingInstance: node.Name,
	}
}
