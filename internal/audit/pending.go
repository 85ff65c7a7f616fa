package audit

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/pkg/podtracker"
)

const (
	// ReclaimLabel opts a namespace in to the rewrite, which leaves originalRequests on each pod.
	ReclaimLabel     = "gleaner.dev/reclaim"
	originalRequests = "gleaner.dev/original-requests"
)

// Reclaims reports whether the rewrite takes a value of [ReclaimLabel] for a yes.
func Reclaims(value string) bool { return value == "true" || value == "True" || value == "TRUE" }

// Rewritten reports whether the API server has turned a pod's requests into batch resources.
func Rewritten(pod *corev1.Pod) bool { return pod.Annotations[originalRequests] != "" }

// Placement is what is known of a pod's way to reclaimed room. Nil stands for unknown.
type Placement struct {
	// OptedIn is of the pod's namespace, and Installed of the rewrite.
	OptedIn, Installed *bool
	// Largest holds the most of each batch resource that any node offers. It lacks one that no node has.
	Largest corev1.ResourceList
}

// Unscheduled says why a pod has no node, in the scheduler's words, and what to do. A cluster's nodes can fail for several
// reasons at once. class is empty if it is unknown.
func Unscheduled(in *corev1.Pod, class podtracker.Class, p Placement) (why, fix string, is bool) {
	i := slices.IndexFunc(in.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
	})
	if i < 0 {
		return "", "", false
	}
	c, pod := in.Status.Conditions[i], podtracker.Rules{}.Describe(in)
	var fixes []string
	add := func(holds bool, fix string) {
		if holds {
			fixes = append(fixes, fix)
		}
	}
	lacks := func(name corev1.ResourceName) bool { return strings.Contains(c.Message, "Insufficient "+string(name)) }
	add(lacks(podtracker.BatchCPU), p.fixForBatch(podtracker.BatchCPU, int64(pod.BatchCPU)))
	add(lacks(podtracker.BatchMemory), p.fixForBatch(podtracker.BatchMemory, int64(pod.BatchMemory)))
	if (lacks(corev1.ResourceCPU) || lacks(corev1.ResourceMemory)) && class == podtracker.BE {
		fixes = append(fixes, p.fixForRequests(in, pod))
	} else {
		add(lacks(corev1.ResourceCPU), "lower its CPU request, or wait for room")
		add(lacks(corev1.ResourceMemory), "lower its memory request, or wait for room")
	}
	add(strings.Contains(c.Message, "affinity/selector") && requiresLabel(in), "prefer the label "+cluster.EnabledLabel+", and do not require it: busy nodes lose it")
	add(c.Reason == corev1.PodReasonSchedulingGated, "wait for the controller that owns its scheduling gate")
	add(len(fixes) == 0, "correct that: it is not Gleaner's doing")
	why, _, _ = strings.Cut(c.Message, " preemption:")
	return strings.TrimSuffix(why, " no new claims to deallocate,"), strings.Join(fixes, "; "), true
}

func (p Placement) fixForBatch(name corev1.ResourceName, asked int64) string {
	switch largest, offered := p.Largest[name]; {
	case p.Largest == nil:
		return "wait until a node has " + string(name) + " to spare, or ask for less. None ever has unless the operator has switched the offer on"
	case !offered:
		return "no node offers " + string(name) + " now: see the placement check, and `gleaner status`"
	case asked > largest.Value():
		return "ask for less, or wait until services use less: no node offers as much " + string(name)
	}
	return "wait: other best-effort pods have taken the " + string(name) + " on offer"
}

// fixForRequests is for a BE pod whose ordinary requests fit nowhere.
func (p Placement) fixForRequests(in *corev1.Pod, pod podtracker.Pod) string {
	const anew = ", and create the pod anew"
	switch {
	case Rewritten(in):
		return "it keeps a request for a LimitRange's minimum or ratio, or a RuntimeClass's overhead: lower that, or wait for room"
	case !pod.Expendable() && pod.Class == podtracker.BE:
		return "lower its requests: a pod that may not be killed is not placed on reclaimed room"
	case pod.Rule != podtracker.ByLabel:
		return "lower its requests or, to place it on reclaimed room, label its template " + podtracker.ClassLabel + "=BE: a rule is not enough for that"
	case p.Installed != nil && !*p.Installed:
		return "lower its requests, or switch placement on with the Helm value placement.enabled" + anew
	case p.OptedIn == nil || !*p.OptedIn:
		return "lower its requests, or have its namespace labelled " + ReclaimLabel + "=true" + anew
	}
	return "create the pod anew: it is older than its label, its namespace's or the rewrite. If that does not help, placement is off"
}

func requiresLabel(pod *corev1.Pod) bool {
	_, required := pod.Spec.NodeSelector[cluster.EnabledLabel]
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			required = required || slices.ContainsFunc(term.MatchExpressions, func(e corev1.NodeSelectorRequirement) bool { return e.Key == cluster.EnabledLabel })
		}
	}
	return required
}
