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
	survive = "A best-effort pod can be killed at any time, so let a Job retry exit code 137, with a backoffLimit such as 10"
	retry   = "let its controller make another, and have a Job's podFailurePolicy ignore DisruptionTarget"
	orLabel = ". If it cannot be moved, label it HP"
	// goLater follows the order of victims.
	goLater = "pods go by lowest priority, then by how far they are over the memory that they asked for, then by least work lost. " +
		"To go later, request the memory that it uses, or raise its priority. If it must not be lost, label it HP"
	killedCode = 137
)

// endOf returns the topic and the fix of an Event that tells of a pod's or a container's end, or no topic.
func endOf(e audit.Event, placed bool) (Topic, string) {
	switch {
	case e.Reason == cluster.KilledForMemory:
		return Killed, goLater + ". " + survive
	case e.Reason == cluster.MemoryNotFreed:
		return Killed, "delete the pod"
	case e.Reason == "Killing" && strings.Contains(e.Message, "probe"):
		return Killed, "if it is best-effort, give the probe a long timeout or remove it: on a busy node the pod answers late"
	case e.Reason == cluster.Evicted && e.ByAgent():
		return Evicted, retry + orLabel
	case e.Reason == cluster.Evicted:
		return Evicted, fixForKubelet(e.Message, placed)
	case e.Reason == "Preempted" || e.Reason == "Preempting": // The second is the kubelet's, for a critical pod.
		return Evicted, fixForPreemption(placed)
	}
	return "", ""
}

// explainEvents reports the latest Event of each such reason, and which topics it found.
func (q *inquiry) explainEvents(name string, uid types.UID, placed bool) map[Topic]bool {
	found, seen := map[Topic]bool{}, map[string]bool{}
	for _, e := range q.events {
		if topic, fix := endOf(e, placed); topic != "" && e.InvolvedObject.UID == uid && !seen[e.Reason] {
			found[topic], seen[e.Reason] = true, true
			q.add(name, topic, fmt.Sprintf("%s, by %s: %s", e.Ago(), cmp.Or(e.Source.Component, e.ReportingController), e.Message), fix)
		}
	}
	return found
}

// explainGone tells of the subject's pods that only Events remember, and of those that could not be made. It reports
// whether there is any such Event.
func (q *inquiry) explainGone(ctx context.Context) (some bool) {
	names, seen := q.Subject.podNames(), map[types.UID]bool{}
	for _, pod := range q.pods {
		seen[pod.UID] = true
	}
	for _, e := range q.events {
		switch about := e.InvolvedObject; {
		case seen[about.UID]:
		case about.Kind == "Pod" && names.MatchString(about.Name):
			some, seen[about.UID] = true, true
			q.explainEvents(about.Name, about.UID, q.placesPods())
		case e.Reason == audit.FailedCreate && audit.Workload(q.Subject).Owns(podtracker.Owner{Kind: about.Kind, Name: about.Name}):
			some, seen[about.UID] = true, true
			q.explainRefusal(ctx, e)
		}
	}
	return some
}

// explainCondition tells of an end for memory whose Event has expired. It reports whether the pod has the agent's condition.
func (q *inquiry) explainCondition(pod *corev1.Pod, told map[Topic]bool) bool {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == cluster.KilledCondition && c.Status == corev1.ConditionTrue
	})
	if i < 0 {
		return false
	}
	condition := pod.Status.Conditions[i]
	topic, fix := Killed, goLater+". "+survive
	if condition.Reason == cluster.Evicted {
		topic, fix = Evicted, retry+orLabel
	}
	if !told[topic] {
		told[topic] = true
		q.add(pod.Name, topic, "by "+cluster.Source+": "+condition.Message, fix)
	}
	return true
}

// explainEnds goes by the pod's status where no Event says more.
func (q *inquiry) explainEnds(pod *corev1.Pod, class podtracker.Class) {
	placed := pod.Spec.PriorityClassName == podtracker.PlacedPriorityClass
	told := q.explainEvents(pod.Name, pod.UID, placed)
	// The eviction that follows a kill is the same death.
	endedForMemory := q.explainCondition(pod, told)
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue && !told[Evicted] && !endedForMemory {
			told[Evicted] = true
			q.add(pod.Name, Evicted, c.Reason+": "+c.Message, fixForDisruption(c, placed))
		}
	}
	// The kubelet sets no condition on a pod that it evicts for its own limit, or turns away.
	if pod.Status.Reason == cluster.Evicted && !told[Evicted] {
		told[Evicted] = true
		q.add(pod.Name, Evicted, "by kubelet: "+pod.Status.Message, fixForKubelet(pod.Status.Message, placed))
	}
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" && !told[Evicted] {
		q.add(pod.Name, Failed, pod.Status.Reason+": "+pod.Status.Message, "let its controller make another")
		return
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch end := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); {
		case end == nil || end.ExitCode == 0 || told[Evicted]:
		case end.Reason == "OOMKilled":
			q.explainOOM(pod, c.Name)
		case end.ExitCode != killedCode:
			q.add(pod.Name, Failed, fmt.Sprintf("container %s exited with %d", c.Name, end.ExitCode), "see its log: Gleaner's kills end with 137")
		case told[Killed]:
		case class == podtracker.HP:
			q.add(pod.Name, Killed, "container "+c.Name+" got SIGKILL. Gleaner kills no HP pod", "look at its probes and its grace period")
		default:
			q.add(pod.Name, Killed, "container "+c.Name+" got SIGKILL, and no Event says why. Events last an hour, so it may have been for a service's memory", survive)
		}
	}
}

func (q *inquiry) explainOOM(pod *corev1.Pod, container string) {
	detail, fix := "the kernel killed container "+container+" for lack of memory", "request the memory that it uses"
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if limit := c.Resources.Limits.Memory(); c.Name == container && !limit.IsZero() {
			detail, fix = detail+"; its own limit is "+limit.String(), "raise its memory limit, or use less"
		}
	}
	q.add(pod.Name, Killed, detail, fix)
}
