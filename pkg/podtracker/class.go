package podtracker

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// ClassLabel is the pod label that sets the workload class: BE or best-effort, or HP, in any case.
const ClassLabel = "hyperpilot.io/wclass"

// Class is a pod's workload class.
type Class string

// The workload classes.
const (
	HP Class = "HP"
	BE Class = "BE"
)

// Rules make pods BE that do not carry [ClassLabel]. A pod is BE if any rule matches and no
// exclusion does. The label overrides rules and exclusions alike, and only the label makes a
// DaemonSet's pod BE.
type Rules struct {
	Selectors       []labels.Selector
	Namespaces      []string
	PriorityClasses []string
	// QoSBestEffort matches every pod of Kubernetes' BestEffort QoS class.
	QoSBestEffort     bool
	ExcludeNamespaces []string
	ExcludeSelectors  []labels.Selector
}

// unknownLabel is the rule of a pod whose class label has a value that means nothing.
const unknownLabel = "unknown label value"

// classify returns the pod's class and the rule that decided it.
func (r Rules) classify(pod *corev1.Pod) (Class, string) {
	if value, ok := pod.Labels[ClassLabel]; ok {
		switch strings.ToLower(value) {
		case "be", "best-effort":
			return BE, "label"
		case "hp":
			return HP, "label"
		}
		return HP, unknownLabel
	}
	rule := r.match(pod)
	switch {
	case rule == "":
		return HP, "default"
	case ownerOf(pod).Kind == "DaemonSet":
		return HP, "DaemonSet"
	case slices.Contains(r.ExcludeNamespaces, pod.Namespace):
		return HP, "excluded namespace"
	case firstMatch(r.ExcludeSelectors, pod) != nil:
		return HP, "excluded selector"
	}
	return BE, rule
}

func (r Rules) match(pod *corev1.Pod) string {
	switch selector := firstMatch(r.Selectors, pod); {
	case selector != nil:
		return "selector " + selector.String()
	case slices.Contains(r.Namespaces, pod.Namespace):
		return "namespace"
	case slices.Contains(r.PriorityClasses, pod.Spec.PriorityClassName):
		return "priority class"
	case r.QoSBestEffort && pod.Status.QOSClass == corev1.PodQOSBestEffort:
		return "QoS class"
	}
	return ""
}

func firstMatch(selectors []labels.Selector, pod *corev1.Pod) labels.Selector {
	for _, selector := range selectors {
		if selector.Matches(labels.Set(pod.Labels)) {
			return selector
		}
	}
	return nil
}
