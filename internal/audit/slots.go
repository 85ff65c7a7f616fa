package audit

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
)

// SlotHolders counts the BE pods on the nodes that have no free pod slot.
type SlotHolders struct {
	// Placed pods have a priority below that of every service. Others have the one that their owners gave them.
	Placed, Others int
}

// Count takes in one pod of such a node.
func (h *SlotHolders) Count(pod *corev1.Pod, rules podtracker.Rules) {
	switch {
	case pod.Spec.PriorityClassName == podtracker.PlacedPriorityClass:
		h.Placed++
	case rules.Describe(pod).Class == podtracker.BE:
		h.Others++
	}
}

// WaitsForSlot reports whether the scheduler has found a node on which all pod slots are taken.
func WaitsForSlot(pod *corev1.Pod) bool {
	condition, found := unscheduled(pod)
	return found && strings.Contains(condition.Message, "Too many pods")
}

// fixForSlot is for a pod that is not placed. holders is nil if they are not known.
func fixForSlot(pod *corev1.Pod, holders *SlotHolders) string {
	const moreSlots = "the operator can add nodes, or raise the kubelet's maxPods"
	const neverPreempts = "and its preemptionPolicy Never keeps it from taking one. " +
		"Give it a priority class that may preempt"
	mayPreempt := pod.Spec.PreemptionPolicy == nil || *pod.Spec.PreemptionPolicy != corev1.PreemptNever
	switch {
	case holders == nil && mayPreempt:
		return "best-effort pods may hold the pod slots. The scheduler preempts those that Gleaner has placed, " +
			"but no others of this pod's priority. " +
			"Give it a higher priority, or ask the operator to run this command, which then shows what holds them"
	case holders == nil:
		return "best-effort pods may hold the pod slots, " + neverPreempts
	case holders.Placed > 0 && !mayPreempt:
		return holders.placedHold() + ", " + neverPreempts + ", or wait until one of them ends"
	case holders.Placed > 0:
		return holders.placedHold() + ". The scheduler preempts one as soon as that makes this pod fit, " +
			"if its priority is above that of " + podtracker.PlacedPriorityClass
	case holders.Others > 0:
		return fmt.Sprintf("best-effort pods hold %d of the pod slots, ", holders.Others) +
			"and give way only to a priority above their owners'. Give it a higher one, " +
			"or give them the class " + podtracker.PlacedPriorityClass + ", as placement does"
	}
	return "no best-effort pod holds a pod slot on the full nodes: " + moreSlots
}

func (h *SlotHolders) placedHold() string {
	return fmt.Sprintf("placed best-effort pods hold %d of the pod slots", h.Placed)
}
