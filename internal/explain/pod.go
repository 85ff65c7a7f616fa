package explain

import (
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

func (x *explainer) explainPod(in *corev1.Pod) {
	state := string(in.Status.Phase)
	if in.DeletionTimestamp != nil {
		state = "Terminating"
	}
	if x.Subject.Kind == "Pod" && in.Spec.NodeName != "" {
		state += " on " + in.Spec.NodeName
	}
	x.add(in.Name, State, state, "")

	pod := x.rules().Describe(in)
	status := x.statuses[in.Spec.NodeName]
	if audit.Finished(in) {
		status = nil
	}
	class := x.explainClass(pod, status)
	if why, fix, borrows := audit.BorrowsWeight(in); borrows {
		x.add(pod.Name, Class, "it "+why, fix)
	}
	x.explainMistakes(in, pod, status)
	x.explainPending(in, class)
	x.explainEnds(in, class)
	x.explainConditions(in, pod, status)
	if in.Status.Phase == corev1.PodRunning && !x.has(pod.Name, Slow) {
		_, live := measured(pod, status)
		x.explainSpeed(pod, class, live)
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
func (x *explainer) explainClass(pod podtracker.Pod, status *stats.Status) podtracker.Class {
	if m, live := measured(pod, status); live {
		x.add(pod.Name, Class, describeClass(m.Class, m.Rule), "")
		return m.Class
	}
	if pod.ClassIsFixed() || x.Config != nil {
		x.add(pod.Name, Class, describeClass(pod.Class, pod.Rule), "")
		return pod.Class
	}
	for _, e := range x.events {
		class := podtracker.Class(e.Annotations[cluster.ClassAnnotation])
		rule := e.Annotations[cluster.RuleAnnotation]
		outdated := rule == podtracker.ByLabel // The pod has lost that label since.
		if e.InvolvedObject.UID == pod.UID && e.ByAgent() && class != "" && !outdated {
			x.add(pod.Name, Class, describeClass(class, rule)+", as the agent said "+e.Ago(), "")
			return class
		}
	}
	const unknown = "unknown: it has no label " + podtracker.ClassLabel +
		", so the operator's rules decide, and those cannot be read"
	x.add(pod.Name, Class, unknown, "label the pod's template BE or HP, which wins over any rule")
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

func (x *explainer) explainMistakes(in *corev1.Pod, pod podtracker.Pod, status *stats.Status) {
	if pod.Rule == podtracker.UnknownLabel {
		x.add(pod.Name, Mistake, audit.UnknownClass(in), audit.UnknownClassFix)
	}
	settings := slo.Permissive()
	if x.Config != nil {
		settings = x.Config.SLO
	}
	if audit.Finished(in) {
		return
	}
	for _, m := range audit.PodMistakes(pod, status, settings, x.events) {
		x.add(pod.Name, Mistake, m.Detail, m.Fix)
	}
}
