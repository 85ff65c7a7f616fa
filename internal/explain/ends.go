package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/pkg/podtracker"
)

const (
	killedCode = 137
	// agentsCondition starts the type of the condition that the agent leaves on a pod that it has ended.
	agentsCondition = "gleaner.dev/"
	// kubeletEvicted is the reason of the kubelet's Event, and of the pod's status.
	kubeletEvicted = "Evicted"
)

// endOf returns the topic and the fix of an Event by Kubernetes that tells of a pod's or a container's end.
// Any other Event has no topic.
func endOf(e audit.Event, advice recovery) (Topic, string) {
	switch {
	case e.ByAgent():
	case e.Reason == "Killing" && strings.Contains(e.Message, "probe"):
		return Killed, "if it is best-effort, give the probe a long timeout or remove it: " +
			"on a busy node the pod answers late"
	case e.Reason == kubeletEvicted:
		return Evicted, advice.forKubelet(e.Message)
	case e.Reason == "Preempted" || e.Reason == "Preempting": // The second is the kubelet's, for a critical pod.
		return Evicted, advice.forPreemption()
	}
	return "", ""
}

// explainEndEvents tells of the latest Event of each reason that is about an end, and returns their topics.
func (x *explainer) explainEndEvents(name string, uid types.UID, advice recovery) map[Topic]bool {
	told := map[Topic]bool{}
	tell := func(e audit.Event, topic Topic, fix string) {
		told[topic] = true
		by := cmp.Or(e.Source.Component, e.ReportingController)
		x.add(name, topic, fmt.Sprintf("%s, by %s: %s", e.Ago(), by, e.Detail()), fix)
	}
	seen := map[string]bool{}
	for _, e := range x.events.Standing(uid) {
		if topic := e.Topic(); topic == Killed || topic == Evicted {
			tell(e, topic, advice.forAgent(topic, e.Fix()))
		} else if topic, fix := endOf(e, advice); topic != "" && !seen[e.Reason] {
			seen[e.Reason] = true
			tell(e, topic, fix)
		}
	}
	return told
}

// explainGone tells of the subject's pods that only Events remember, and of those that could not be made. It reports
// whether there is any such Event.
func (x *explainer) explainGone(ctx context.Context) (some bool) {
	names := x.Subject.podNames()
	seen := map[types.UID]bool{}
	for _, pod := range x.pods {
		seen[pod.UID] = true
	}
	for _, e := range x.events {
		about := e.InvolvedObject
		asOwner := podtracker.Owner{Kind: about.Kind, Name: about.Name}
		switch {
		case seen[about.UID]:
			continue
		case about.Kind == "Pod" && names.MatchString(about.Name):
			x.explainEndEvents(about.Name, about.UID, recovery{owner: x.Subject.Kind, placed: x.placesPods()})
		case e.Reason == audit.FailedCreate && audit.Workload(x.Subject).Owns(asOwner):
			x.explainRefusal(ctx, e)
		default:
			continue
		}
		seen[about.UID] = true
		some = true
	}
	return some
}

// explainEnds goes by the pod's status where no Event says more.
func (x *explainer) explainEnds(pod *corev1.Pod, class podtracker.Class) {
	advice := recoveryOf(pod)
	told := x.explainEndEvents(pod.Name, pod.UID, advice)
	tell := func(topic Topic, detail, fix string) {
		if !told[topic] {
			told[topic] = true
			x.add(pod.Name, topic, detail, fix)
		}
	}
	// The eviction that follows the agent's kill is the same end.
	if c, found := trueCondition(pod, agentsCondition); found {
		topic := Killed
		if c.Reason == cluster.Evicted {
			topic = Evicted
		}
		tell(topic, "by "+cluster.Source+": "+c.Message, advice.forAgent(topic, ""))
	} else if c, found := trueCondition(pod, string(corev1.DisruptionTarget)); found {
		tell(Evicted, c.Reason+": "+c.Message, advice.forDisruption(c))
	}
	// The kubelet sets no condition on a pod that it evicts for its own limit, or turns away.
	if pod.Status.Reason == kubeletEvicted {
		tell(Evicted, "by kubelet: "+pod.Status.Message, advice.forKubelet(pod.Status.Message))
	}
	switch {
	case told[Evicted]:
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "":
		x.add(pod.Name, Failed, pod.Status.Reason+": "+pod.Status.Message, advice.replace())
	default:
		x.explainExits(pod, class, told[Killed])
	}
}

// trueCondition returns the first one whose type starts with a prefix.
func trueCondition(pod *corev1.Pod, prefix string) (corev1.PodCondition, bool) {
	for _, c := range pod.Status.Conditions {
		if strings.HasPrefix(string(c.Type), prefix) && c.Status == corev1.ConditionTrue {
			return c, true
		}
	}
	return corev1.PodCondition{}, false
}

// explainExits tells of each container whose last run has failed.
func (x *explainer) explainExits(pod *corev1.Pod, class podtracker.Class, killIsTold bool) {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		end := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		container := "container " + c.Name
		switch {
		case end == nil || end.ExitCode == 0:
		case end.Reason == "OOMKilled":
			x.explainOOM(pod, c.Name)
		case end.ExitCode != killedCode:
			detail := fmt.Sprintf("%s exited with %d", container, end.ExitCode)
			x.add(pod.Name, Failed, detail, "see its log. This was not Gleaner, whose kills end with 137")
		case killIsTold:
		case class == podtracker.HP:
			detail := container + " got SIGKILL. Gleaner kills no HP pod"
			x.add(pod.Name, Killed, detail, "look at its probes and its grace period")
		default:
			detail := container + " got SIGKILL, and no Event says why. " +
				"Events last an hour, so Gleaner may have killed it earlier to protect a service"
			x.add(pod.Name, Killed, detail, recoveryOf(pod).surviveKills())
		}
	}
}

func (x *explainer) explainOOM(pod *corev1.Pod, container string) {
	detail := "the kernel killed container " + container + " for lack of memory"
	fix := "request the memory that it uses"
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if limit := c.Resources.Limits.Memory(); c.Name == container && !limit.IsZero() {
			detail += "; its own limit is " + limit.String()
			fix = "raise its memory limit, or use less"
		}
	}
	x.add(pod.Name, Killed, detail, fix)
}
