package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

func (q *inquiry) explainPod(in *corev1.Pod) {
	state := string(in.Status.Phase)
	if in.DeletionTimestamp != nil {
		state = "Terminating"
	}
	if q.Subject.Kind == "Pod" && in.Spec.NodeName != "" {
		state += " on " + in.Spec.NodeName
	}
	q.add(in.Name, State, state, "")

	pod, status := q.rules().Describe(in), q.statuses[in.Spec.NodeName]
	if audit.Finished(in) {
		status = nil
	}
	class := q.explainClass(pod, status)
	if why, fix, borrows := audit.BorrowsWeight(in); borrows {
		q.add(pod.Name, Class, "it "+why, fix)
	}
	q.explainMistakes(in, pod, status)
	q.explainPending(in, class)
	q.explainEnds(in, class)
	q.explainPIDs(in)
	if in.Status.Phase == corev1.PodRunning {
		q.explainDisks(pod, status)
		q.explainSpeed(pod, class, status)
	}
}

func measured(pod podtracker.Pod, status *stats.Status) (stats.MeasuredPod, bool) {
	if status != nil {
		for _, m := range status.AllPods {
			if m.Namespace == pod.Namespace && m.Name == pod.Name {
				return m, true
			}
		}
	}
	return stats.MeasuredPod{}, false
}

// explainClass returns "" if the class cannot be known.
func (q *inquiry) explainClass(pod podtracker.Pod, status *stats.Status) podtracker.Class {
	said := slices.IndexFunc(q.events, func(e audit.Event) bool {
		return e.InvolvedObject.UID == pod.UID && e.ByAgent() && e.Annotations[cluster.ClassAnnotation] != "" &&
			e.Annotations[cluster.RuleAnnotation] != podtracker.ByLabel // It has lost that label since.
	})
	m, live := measured(pod, status)
	switch {
	case live && m.Rule != "":
		q.add(pod.Name, Class, describeClass(m.Class, m.Rule), "")
		return m.Class
	case pod.ClassIsFixed() || q.Config != nil:
		q.add(pod.Name, Class, describeClass(pod.Class, pod.Rule), "")
		return pod.Class
	case said >= 0:
		e := q.events[said]
		class := podtracker.Class(e.Annotations[cluster.ClassAnnotation])
		q.add(pod.Name, Class, describeClass(class, e.Annotations[cluster.RuleAnnotation])+", as the agent said "+e.Ago(), "")
		return class
	}
	q.add(pod.Name, Class, "unknown: it has no label "+podtracker.ClassLabel+", so the operator's rules decide, and those cannot be read",
		"label the pod's template BE or HP, which wins over any rule")
	return ""
}

func describeClass(class podtracker.Class, rule string) string {
	switch rule {
	case podtracker.ByLabel:
		return string(class) + ", by its label " + podtracker.ClassLabel
	case podtracker.ByBatchResource:
		return string(class) + ", since it asks for a batch resource. No label changes that"
	case podtracker.ByDefault:
		return string(class) + ", by default"
	case podtracker.UnknownLabel:
		return string(class) + ", since its label " + podtracker.ClassLabel + " names no class"
	}
	return string(class) + ", by the operator's rule: " + rule
}

func (q *inquiry) explainMistakes(in *corev1.Pod, pod podtracker.Pod, status *stats.Status) {
	if pod.Rule == podtracker.UnknownLabel {
		q.add(pod.Name, Mistake, audit.UnknownClass(in), audit.UnknownClassFix)
	}
	settings := slo.Permissive()
	if q.Config != nil {
		settings = q.Config.SLO
	}
	if cause := audit.SLO(pod, status, settings, q.events); cause != "" && !audit.Finished(in) {
		q.add(pod.Name, Mistake, "its SLO has no effect: "+cause, stats.SLOFix)
	}
}

func (q *inquiry) explainSpeed(pod podtracker.Pod, class podtracker.Class, status *stats.Status) {
	if m, live := measured(pod, status); live {
		q.explainLive(pod, m, status)
		return
	}
	e, told := q.events.Latest(pod.UID, cluster.Shortage, cluster.ShortageEnded)
	if detail, fix := e.Parts(); told {
		q.add(pod.Name, Slow, e.Ago()+": "+detail, fix)
	} else if e, told = q.events.Latest(pod.UID, cluster.Starved); told {
		q.add(pod.Name, Slow, e.Ago()+": "+e.Message, stats.Shortage{Cause: stats.NodeBusy}.Fix())
	} else if e, told = q.neighbour(pod); told && class != podtracker.HP {
		detail, fix := e.Parts()
		q.add(pod.Name, Slow, fmt.Sprintf("it has no Event of its own, but %s on the same node had one %s: %s", e.InvolvedObject.Name, e.Ago(), detail), fix)
	} else if class == podtracker.HP {
		q.add(pod.Name, Slow, "Gleaner holds no HP pod back"+ownLimit(pod), "")
	} else if !q.noEvents {
		q.add(pod.Name, Slow, "no Event says that it is held far below the CPU that it wants"+ownLimit(pod), "")
	}
}

// explainDisks says nothing of a pod that has not been held back on one.
func (q *inquiry) explainDisks(pod podtracker.Pod, status *stats.Status) {
	if status != nil && status.Disk != nil {
		for _, held := range status.Disk.HeldBack {
			if held.Namespace == pod.Namespace && held.Name == pod.Name {
				q.add(pod.Name, Slow, "it "+held.String(), stats.DiskPodFix)
			}
		}
	} else if e, told := q.events.Latest(pod.UID, cluster.DiskBounded, cluster.DiskFreed); told {
		detail, fix := e.Parts()
		q.add(pod.Name, Slow, e.Ago()+": "+detail, fix)
	}
}

// explainPIDs goes by the pod's name, since the agent's Event has no UID.
func (q *inquiry) explainPIDs(pod *corev1.Pod) {
	for _, e := range q.events {
		ofNamesake := e.LastTimestamp.Before(&pod.CreationTimestamp)
		if e.Reason == cluster.PIDsBounded && e.ByAgent() && e.InvolvedObject.Name == pod.Name && !ofNamesake {
			detail, fix := e.Parts()
			q.add(pod.Name, Failed, e.Ago()+": "+detail, fix)
			return
		}
	}
}

func ownLimit(pod podtracker.Pod) string {
	if pod.Limit == 0 {
		return ""
	}
	return fmt.Sprintf(". Its own CPU limit, which a LimitRange may have set, is %v", pod.Limit)
}

// neighbour returns a shortage that has not ended, of another pod on the node. The agent writes only so many Events.
func (q *inquiry) neighbour(pod podtracker.Pod) (audit.Event, bool) {
	for _, e := range q.events {
		if e.Reason == cluster.Shortage && e.Source.Host == pod.Node {
			if latest, _ := q.events.Latest(e.InvolvedObject.UID, cluster.Shortage, cluster.ShortageEnded); latest.Reason == cluster.Shortage {
				return latest, true
			}
		}
	}
	return audit.Event{}, false
}

func (q *inquiry) explainLive(pod podtracker.Pod, m stats.MeasuredPod, status *stats.Status) {
	var decided stats.Pod
	if i := slices.IndexFunc(status.Pods, func(p stats.Pod) bool { return p.Namespace == pod.Namespace && p.Name == pod.Name }); i >= 0 {
		decided = status.Pods[i]
	}
	switch {
	case decided.Shortage != nil:
		q.add(pod.Name, Slow, "it "+decided.Shortage.String(), decided.Shortage.Fix())
	case m.Class == podtracker.HP:
		q.add(pod.Name, Slow, "Gleaner holds no HP pod back"+ownLimit(pod), "")
	case !decided.Held:
		q.add(pod.Name, Slow, "it is not held back: "+cmp.Or(decided.NotEnforced, "its node is in "+status.Mode+" mode")+ownLimit(pod), "")
	default:
		q.add(pod.Name, Slow, "it has not been held far below the CPU that it wants for long"+ownLimit(pod), "")
	}
	var uses []string
	for _, c := range m.Containers {
		use := fmt.Sprintf("%s uses %v", c.Name, c.Use)
		if c.Quota > 0 {
			use += fmt.Sprintf(" of a quota of %v, and is throttled in %.0f%% of periods", c.Quota, c.Throttled)
		}
		uses = append(uses, use)
	}
	q.add(pod.Name, Live, strings.Join(append(uses, fmt.Sprintf("%s is in %s mode, and its %d BE pods may use %v of %v (%s)",
		status.Node, status.Mode, status.BEPods, status.Budget, status.Pool, status.Reason)), "; "), "")
}
