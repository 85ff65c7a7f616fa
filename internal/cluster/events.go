package cluster

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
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

const (
	// Actions and conditions each get a burst of Events, and then one for each refill.
	eventBurst  = 10
	eventRefill = time.Minute
	// Kills have a burst of their own, so that each owner on a full node is told.
	killBurst, killRefill = 250, 10 * time.Second
	// A condition is news again once it has been away for forgetAfter.
	forgetAfter = 10 * time.Minute
	// A pod that starts or ends can be out of reach for a moment.
	unenforcedFor = 5 * time.Second
)

// notice is an Event to be written.
type notice struct {
	// pod is empty for the node. uid is filled in later if it is empty.
	pod             types.NamespacedName
	uid             types.UID
	reason, message string
	normal          bool
	at              time.Time
}

func nameOf(pod podtracker.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

// notices decides what is worth an Event.
type notices struct {
	queue                      []notice
	actions, conditions, kills *rate.Limiter
	standing                   map[subject]condition
}

func newNotices() notices {
	return notices{
		actions: rate.NewLimiter(rate.Every(eventRefill), eventBurst), conditions: rate.NewLimiter(rate.Every(eventRefill), eventBurst),
		kills: rate.NewLimiter(rate.Every(killRefill), killBurst), standing: map[subject]condition{},
	}
}

type subject struct {
	pod    types.NamespacedName
	reason string
}

type condition struct {
	since, last time.Time
	reported    bool
}

// act tells of something that the agent did.
func (n *notices) act(now time.Time, what notice) { n.add(now, what, n.actions) }

// hold tells of a condition once, when it has lasted. It reports whether it did so now.
func (n *notices) hold(now time.Time, what notice, lasted time.Duration) bool {
	key := subject{what.pod, what.reason}
	c, known := n.standing[key]
	if !known {
		c.since = now
	}
	news := !c.reported && now.Sub(c.since) >= lasted && n.add(now, what, n.conditions)
	c.last, c.reported = now, c.reported || news
	n.standing[key] = c
	return news
}

func (n *notices) add(now time.Time, what notice, from *rate.Limiter) bool {
	if !from.AllowN(now, 1) {
		return false
	}
	what.at = now
	n.queue = append(n.queue[max(len(n.queue)+1-2*eventBurst-killBurst, 0):], what)
	return true
}

// read tells of the conditions in a record. In observe mode it tells only of what the operator has
// set in vain, which may be why the node is in that mode.
func (n *notices) read(t tick) {
	if t.Config.LabelRefused != "" {
		n.hold(t.Time, notice{reason: "ModeLabelRefused", message: fmt.Sprintf(
			"The node's label is ignored, and the mode is %s: %s", t.Mode, t.Config.LabelRefused)}, 0)
	}
	if t.Config.Refused != "" {
		n.hold(t.Time, notice{reason: "ConfigRefused", message: fmt.Sprintf(
			"The config is refused, and %s: %s", t.Config.Fallback(), t.Config.Refused)}, 0)
	}
	if t.observing() {
		return
	}
	n.readMemory(t)
	if t.Feedback.NotTheCause {
		n.hold(t.Time, notice{reason: "BENotTheCause", message: fmt.Sprintf(
			"%s did not recover with best-effort pods at their minimum, so they get their CPU back: its slack is %.2f", t.Feedback.App, t.Feedback.Slack)}, 0)
	}
	for _, pod := range t.Pods {
		name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		if pod.NotEnforced != "" {
			n.hold(t.Time, notice{pod: name, reason: "NotEnforced", message: "The pod is not held back: " + pod.NotEnforced}, unenforcedFor)
		}
		if pod.Starved {
			n.hold(t.Time, notice{pod: name, reason: "Starved", message: "The node is full, and the pod gets only enough CPU for its probes"}, 0)
		}
	}
}

// forget drops the conditions that have ended.
func (n *notices) forget(now time.Time) {
	maps.DeleteFunc(n.standing, func(_ subject, c condition) bool {
		away := now.Sub(c.last)
		return away > forgetAfter || away > 0 && !c.reported
	})
}
