package explain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// explainLive passes on what the node's agent says of a pod just now, unless an Event has told of it.
// Its mistakes are left to explainMistakes.
func (x *explainer) explainLive(pod podtracker.Pod, status *stats.Status, told map[string]bool) {
	conditions := slices.Collect(status.AllConditions)
	for _, part := range status.Parts {
		conditions = append(conditions, part.PodNotes...)
	}
	for _, c := range conditions {
		if audit.IsAbout(c, pod) && c.Topic != Mistake && !told[c.Reason] {
			x.add(pod.Name, c.Topic, c.Message, c.Fix)
		}
	}
}

// explainConditions tells what slows a pod down or makes it fail. The status is nil if no agent has answered.
func (x *explainer) explainConditions(in *corev1.Pod, pod podtracker.Pod, status *stats.Status) {
	_, live := measured(pod, status)
	told := map[string]bool{}
	for _, e := range x.events.Standing(pod.UID) {
		switch topic := e.Topic(); {
		case topic == Killed, topic == Evicted: // explainEnds has told of it.
			told[e.Reason] = true
		case topic == "", topic == Mistake: // explainMistakes tells of those.
		case topic == Failed, !live && in.Status.Phase == corev1.PodRunning:
			told[e.Reason] = true
			x.add(pod.Name, topic, e.Ago()+": "+e.Detail(), e.Fix())
		}
	}
	if live {
		x.explainLive(pod, status, told)
	}
}

// explainSpeed is for a running pod of which nothing says that it is slow.
func (x *explainer) explainSpeed(pod podtracker.Pod, class podtracker.Class, live bool) {
	var detail string
	switch neighbour, found := x.slowNeighbour(pod); {
	case class == podtracker.HP:
		detail = "Gleaner never slows an HP pod down"
	case live:
		detail = "the agent reports nothing that slows the pod down"
	case found:
		const format = "the pod has no Event of its own, but %s on the same node had one %s: %s"
		detail = fmt.Sprintf(format, neighbour.InvolvedObject.Name, neighbour.Ago(), neighbour.Detail())
		x.add(pod.Name, Slow, detail, neighbour.Fix())
		return
	case x.noEvents:
		return
	default:
		detail = "no Event says that Gleaner is slowing the pod down"
	}
	if pod.Limit > 0 {
		detail += fmt.Sprintf(". Its own CPU limit, which a LimitRange may have set, is %v", pod.Limit)
	}
	x.add(pod.Name, State, detail, "")
}

// slowNeighbour returns an Event of another pod on the node that is still slow. The agent writes only so many
// Events, so that may stand for a pod that has never had one.
func (x *explainer) slowNeighbour(pod podtracker.Pod) (audit.Event, bool) {
	isSlow := func(e audit.Event) bool { return e.Topic() == Slow }
	isOwn := func(e audit.Event) bool { return isSlow(e) && e.InvolvedObject.UID == pod.UID }
	if slices.ContainsFunc(x.events, isOwn) {
		return audit.Event{}, false
	}
	for _, e := range x.events {
		if !isSlow(e) || e.Source.Host != pod.Node {
			continue
		}
		standing := x.events.Standing(e.InvolvedObject.UID)
		if i := slices.IndexFunc(standing, isSlow); i >= 0 {
			return standing[i], true
		}
	}
	return audit.Event{}, false
}
