package audit

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// kueueGate keeps a pod from the scheduler until Kueue has admitted it.
const kueueGate = "kueue.x-k8s.io/admission"

// Placement is what is known of a pod's way to a node. Nil stands for unknown.
type Placement struct {
	// OptedIn is of the pod's namespace, and Installed of the rewrite.
	OptedIn, Installed *bool
	Nodes              []Node
	// SlotHolders is of the nodes that suit the pod.
	SlotHolders *SlotHolders
}

// Suiting returns the nodes that the pod could run on, if they had room.
func (p Placement) Suiting(pod *corev1.Pod) (nodes []*Node) {
	for i := range p.Nodes {
		if p.Nodes[i].Suits(pod) {
			nodes = append(nodes, &p.Nodes[i])
		}
	}
	return nodes
}

func unscheduled(pod *corev1.Pod) (corev1.PodCondition, bool) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c, true
		}
	}
	return corev1.PodCondition{}, false
}

// Unscheduled says why a pod has no node, first in the scheduler's words, and what to do. A cluster's nodes can fail
// for several reasons at once. class is empty if it is unknown.
func Unscheduled(in *corev1.Pod, class podtracker.Class, p Placement) (why, fix string, is bool) {
	c, found := unscheduled(in)
	if !found {
		return "", "", false
	}
	why, _, _ = strings.Cut(c.Message, " preemption:")
	why = strings.TrimSuffix(why, " no new claims to deallocate,")
	if node := in.Status.NominatedNodeName; node != "" {
		return why, "wait: the scheduler has preempted pods of lower priority on " + node + " for it, " +
			"placed best-effort pods first. It starts when they have ended, which can take their grace period", true
	}

	var fixes []string
	add := func(holds bool, fix string) {
		if holds {
			fixes = append(fixes, fix)
		}
	}
	says := func(words string) bool { return strings.Contains(c.Message, words) }
	lacks := func(name corev1.ResourceName) bool { return says("Insufficient " + string(name)) }
	// The scheduler says no more of a cordoned node than that it is.
	cordoned := says("were unschedulable") || says(corev1.TaintNodeUnschedulable)
	switch {
	case Placed(in) && (slices.ContainsFunc(BatchResources, lacks) || WaitsForSlot(in) || cordoned):
		facts, fix := p.placed(in).explain()
		why += " " + facts
		fixes = append(fixes, fix)
	case WaitsForSlot(in):
		fixes = append(fixes, fixForSlot(in, p.SlotHolders))
	}
	if (lacks(corev1.ResourceCPU) || lacks(corev1.ResourceMemory)) && class == podtracker.BE {
		fixes = append(fixes, p.fixForRequests(in))
	} else {
		add(lacks(corev1.ResourceCPU), "lower its CPU request, or wait for room")
		add(lacks(corev1.ResourceMemory), "lower its memory request, or wait for room")
	}
	add(says("affinity/selector") && requiresLabel(in),
		"prefer the label "+cluster.EnabledLabel+", and do not require it: busy nodes lose it")
	add(c.Reason == corev1.PodReasonSchedulingGated, fixForGate(in))
	add(len(fixes) == 0, "correct what the scheduler names. Gleaner is not the cause")
	return why, strings.Join(fixes, "; "), true
}

func fixForGate(pod *corev1.Pod) string {
	if Rewritten(pod) && slices.Contains(pod.Spec.SchedulingGates, corev1.PodSchedulingGate{Name: kueueGate}) {
		return "wait for Kueue: `kubectl describe workloads` says why it has not admitted the pod. " +
			"If a gleaner.dev resource is unavailable in the ClusterQueue, it never will: " +
			"have the operator follow docs/queues.md, or " + OptOut
	}
	return "wait for the controller that owns its scheduling gate"
}

// fixForRequests is for a BE pod whose ordinary requests fit nowhere.
func (p Placement) fixForRequests(in *corev1.Pod) string {
	const anew = ", and create the pod anew"
	pod := podtracker.Rules{}.Describe(in)
	switch {
	case Rewritten(in):
		return "it keeps a request for a LimitRange's minimum or ratio, or a RuntimeClass's overhead: " +
			"lower that, or wait for room"
	case optedOut(in):
		return "lower its requests, or wait for room. " +
			"To place it on reclaimed room, take the label " + ReclaimLabel + " off its template" + anew
	case !pod.Expendable() && pod.Class == podtracker.BE:
		return "lower its requests: a pod that may not be killed is not placed on reclaimed room"
	case pod.Rule != podtracker.ByLabel:
		return "lower its requests or, to place it on reclaimed room, label its template " +
			podtracker.ClassLabel + "=BE: a rule is not enough for that"
	case p.Installed != nil && !*p.Installed:
		return "lower its requests, or switch placement on with the Helm value placement.enabled" + anew
	case p.OptedIn == nil || !*p.OptedIn:
		return "lower its requests, or have its namespace labelled " + ReclaimLabel + "=true" + anew
	}
	return "create the pod anew: it is older than its label, its namespace's or the rewrite. " +
		"If that does not help, placement is off"
}

func requiresLabel(pod *corev1.Pod) bool {
	if _, selected := pod.Spec.NodeSelector[cluster.EnabledLabel]; selected {
		return true
	}
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.NodeAffinity == nil {
		return false
	}
	required := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	isLabel := func(e corev1.NodeSelectorRequirement) bool { return e.Key == cluster.EnabledLabel }
	hasLabel := func(term corev1.NodeSelectorTerm) bool { return slices.ContainsFunc(term.MatchExpressions, isLabel) }
	return required != nil && slices.ContainsFunc(required.NodeSelectorTerms, hasLabel)
}
