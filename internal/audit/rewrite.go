package audit

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
)

const (
	// ReclaimLabel opts a namespace in to the rewrite, and a pod out of it.
	ReclaimLabel = "gleaner.dev/reclaim"
	// originalRequests is left on each pod that is rewritten.
	originalRequests = "gleaner.dev/original-requests"

	// OptOut is a placed pod's way to ordinary capacity.
	OptOut = `label its template ` + ReclaimLabel + `: "false", and create it anew`
)

// Reclaims reports whether the rewrite takes a namespace's value of [ReclaimLabel] for a yes.
func Reclaims(value string) bool { return value == "true" || value == "True" || value == "TRUE" }

// Rewritten reports whether the API server has turned a pod's requests into batch resources.
func Rewritten(pod *corev1.Pod) bool { return pod.Annotations[originalRequests] != "" }

// Placed reports whether a pod asks for a batch resource, through the rewrite or by hand.
func Placed(in *corev1.Pod) bool {
	return podtracker.Rules{}.Describe(in).AsksForBatch()
}

// Finished reports whether a pod has ended for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func optedOut(pod *corev1.Pod) bool { return strings.EqualFold(pod.Labels[ReclaimLabel], "false") }

// ForRewrite reports whether the rewrite takes the pods of a template, in a namespace that is opted in.
func ForRewrite(template *corev1.PodTemplateSpec) bool {
	in := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	byLabel := podtracker.Rules{}.Describe(&corev1.Pod{ObjectMeta: template.ObjectMeta})
	return byLabel.Expendable() && !optedOut(in) && in.Spec.NodeName == ""
}
