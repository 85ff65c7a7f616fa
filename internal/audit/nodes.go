package audit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"gleaner.dev/gleaner/pkg/stats"
)

// Node is what is known of a node that pods may be placed on.
type Node struct {
	corev1.Node
	// Agent is the answer of its agent, or nil if there is none.
	Agent *stats.Status
	// HasNoAgent is set if it is known that no agent's pod is on the node.
	HasNoAgent bool
}

// NodeOf keeps only what placement goes by, since a cluster can have thousands of nodes.
func NodeOf(in *corev1.Node) Node {
	return Node{Node: corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: in.Name, Labels: in.Labels},
		Spec:       corev1.NodeSpec{Unschedulable: in.Spec.Unschedulable, Taints: in.Spec.Taints},
		Status:     corev1.NodeStatus{Allocatable: in.Status.Allocatable},
	}}
}

// Amount returns how much of a resource the node has for pods. For a batch resource, that is its offer.
func (n *Node) Amount(name corev1.ResourceName) int64 {
	amount := n.Status.Allocatable[name]
	if name == corev1.ResourceCPU {
		return amount.MilliValue()
	}
	return amount.Value()
}

// Suits reports whether the node matches the pod's selector and affinity, and has no taint that keeps the pod away.
// A cordon does not count, since it passes.
func (n *Node) Suits(pod *corev1.Pod) bool {
	if matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&n.Node); err != nil || !matches {
		return false
	}
	return !slices.ContainsFunc(n.Spec.Taints, func(taint corev1.Taint) bool {
		repels := taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable
		return repels && !schedulinghelpers.TolerationsTolerateTaint(klog.Background(), pod.Spec.Tolerations, &taint, true)
	})
}
