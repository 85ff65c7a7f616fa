package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// Event is what the API server keeps for an hour. Without the right to ask an agent, it is all that is known of one.
type Event struct{ corev1.Event }

// Events has the latest first.
type Events []Event

// ReadEvents returns those that a field selector chooses. An empty namespace means all.
func ReadEvents(ctx context.Context, api *kube.Reader, namespace, fields string) (Events, error) {
	const pageSize = 500 // Events are small.
	options := metav1.ListOptions{FieldSelector: fields, Limit: pageSize}
	events, err := kube.List[Event](ctx, api, kube.Path("v1", namespace, "events"), options)
	slices.SortStableFunc(events, func(a, b Event) int { return b.at().Compare(a.at()) })
	return events, err
}

func (e Event) at() time.Time {
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}

// Ago is such as "5m ago".
func (e Event) Ago() string { return duration.HumanDuration(max(time.Since(e.at()), 0)) + " ago" }

// ByAgent tells the agent's Events from those of the same reason by others.
func (e Event) ByAgent() bool { return e.Source.Component == cluster.Source }

// Topic is the question of a pod's owner that the Event answers. Only the agent's Events have one.
func (e Event) Topic() stats.Topic {
	if !e.ByAgent() {
		return ""
	}
	return stats.Topic(e.Annotations[cluster.TopicAnnotation])
}

// Detail says what has happened. That is the whole message, unless the agent gives it apart from its fix.
func (e Event) Detail() string { return cmp.Or(e.Annotations[cluster.DetailAnnotation], e.Message) }

// Fix is the agent's advice, and may be empty.
func (e Event) Fix() string { return e.Annotations[cluster.FixAnnotation] }

// Standing returns an object's Events. Of the agent's it keeps the latest of each reason, unless that has ended since.
func (all Events) Standing(about types.UID) (standing Events) {
	superseded := map[string]bool{}
	for _, e := range all {
		ended := e.Annotations[cluster.EndsAnnotation]
		switch {
		case e.InvolvedObject.UID != about:
		case !e.ByAgent():
			standing = append(standing, e)
		case ended != "":
			superseded[ended] = true
		case !superseded[e.Reason]:
			superseded[e.Reason] = true
			standing = append(standing, e)
		}
	}
	return standing
}

// IsAbout reports whether a condition is about a pod.
func IsAbout(c stats.Condition, pod podtracker.Pod) bool {
	return c.Pod.Namespace == pod.Namespace && c.Pod.Name == pod.Name && cmp.Or(c.Pod.UID, pod.UID) == pod.UID
}

// PodMistakes says what a pod has set in vain, such as an SLO. It goes by the node's agent if that has answered,
// and else by the pod, the settings and the agent's Events.
func PodMistakes(pod podtracker.Pod, status *stats.Status, settings slo.Settings, events Events) (found []Mistake) {
	if status != nil {
		for c := range status.AllConditions {
			if c.Topic == stats.TopicMistake && IsAbout(c, pod) {
				found = append(found, Mistake{Detail: c.Message, Fix: c.Fix})
			}
		}
		return found
	}
	if cause := settings.Mistake(pod); cause != "" {
		c := slo.Condition(stats.Problem{Namespace: pod.Namespace, Pod: pod.Name, Cause: cause})
		return []Mistake{{Detail: c.Message, Fix: c.Fix}}
	}
	for _, e := range events.Standing(pod.UID) {
		if e.Topic() == stats.TopicMistake {
			found = append(found, Mistake{Detail: e.Detail() + " (as the agent said " + e.Ago() + ")", Fix: e.Fix()})
		}
	}
	return found
}
