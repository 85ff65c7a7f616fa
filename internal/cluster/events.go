package cluster

import (
	"cmp"
	"context"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// What a reader of the agent's Events goes by.
const (
	Source = "gleaner"
	// An Event about a pod has its class and the rule behind that, which its owner may have no other way to learn.
	ClassAnnotation, RuleAnnotation = "gleaner.dev/class", "gleaner.dev/rule"

	// TopicAnnotation is the question of a pod's owner that the Event answers, as a [stats.Topic].
	TopicAnnotation = "gleaner.dev/topic"
	// DetailAnnotation and FixAnnotation are the two halves of the message: what is so, and what to do about it.
	DetailAnnotation, FixAnnotation = "gleaner.dev/detail", "gleaner.dev/fix"
	// EndsAnnotation is on an Event that says that a condition has passed. It holds that condition's reason.
	EndsAnnotation = "gleaner.dev/ends"

	// ConditionPrefix starts the type of the condition on a pod that the agent has ended for a part. Its message says
	// why. DisruptionTarget cannot keep that, since the Eviction API overwrites it.
	ConditionPrefix = "gleaner.dev/"

	Evicted, EvictionBlocked = "Evicted", "EvictionBlocked"
)

// maxMessage is the most bytes that the events API takes in a note.
const maxMessage = 1024

// writeEvents writes the next Event, if one waits. One that fails is tried again, unless it was refused.
func (a *Actor) writeEvents(ctx context.Context, node *corev1.Node) {
	if !a.eventPace.ready(a.now(), len(a.events.queue) > 0, false) {
		return
	}
	for len(a.events.queue) > 0 {
		event := eventFor(a.events.queue[0], node)
		err := a.request(ctx, creatingEvents, func(ctx context.Context) error {
			return a.core.Post().Namespace(event.Namespace).Resource("events").MaxRetries(0).Body(event).Do(ctx).Error()
		})
		if err == nil || denied(err) || apierrors.IsInvalid(err) || subjectGone(err) {
			a.events.queue = a.events.queue[1:]
		}
		if err != nil && !subjectGone(err) {
			a.eventPace.tried(a.now(), err)
			return
		}
	}
}

func eventFor(n notice, node *corev1.Node) *corev1.Event {
	about := cmp.Or(n.about, corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID})
	meta := metav1.ObjectMeta{Namespace: cmp.Or(about.Namespace, metav1.NamespaceDefault), GenerateName: "gleaner-"}
	meta.Annotations = map[string]string{
		ClassAnnotation: string(n.class), RuleAnnotation: n.rule, EndsAnnotation: n.ends,
		TopicAnnotation: string(n.topic), DetailAnnotation: shortened(n.message), FixAnnotation: n.fix,
	}
	maps.DeleteFunc(meta.Annotations, func(_, value string) bool { return value == "" })
	kind := corev1.EventTypeWarning
	if n.normal {
		kind = corev1.EventTypeNormal
	}
	return &corev1.Event{
		ObjectMeta:     meta,
		InvolvedObject: about, Type: kind, Reason: n.reason,
		Message:        shortened(n.text()),
		FirstTimestamp: metav1.NewTime(n.at), LastTimestamp: metav1.NewTime(n.at), Count: 1,
		Source:              corev1.EventSource{Component: Source, Host: node.Name},
		ReportingController: Source, ReportingInstance: node.Name,
	}
}

func shortened(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxMessage)], "") }
