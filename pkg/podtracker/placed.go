package podtracker

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// The names by which a placed pod is known. The rewrite in deploy/chart writes them.
const (
	// BatchCPU is the extended resource for reclaimable CPU, in millicores.
	BatchCPU corev1.ResourceName = "gleaner.dev/batch-cpu"
	// BatchMemory is the one for reclaimable memory, in bytes.
	BatchMemory corev1.ResourceName = "gleaner.dev/batch-memory"
	// BatchPods is the one for the pod slots that services can spare. A placed pod asks for one.
	BatchPods corev1.ResourceName = "gleaner.dev/batch-pods"

	// QoSContainer is the init container without limits that keeps a placed pod in the BestEffort QoS class.
	// It ends at once.
	QoSContainer = "gleaner-qos"

	// PlacedPriorityClass is below that of every service.
	PlacedPriorityClass = "gleaner-best-effort"
	// OriginalPriorityAnnotation holds, in decimal, the priority that a pod had before it was given that class.
	OriginalPriorityAnnotation = "gleaner.dev/original-priority"
)

// AsksForBatch reports whether the pod lives on batch CPU or batch memory, through the rewrite or by hand.
func (p Pod) AsksForBatch() bool { return p.BatchCPU > 0 || p.BatchMemory > 0 }

// priorityOf returns the priority that the pod's owner gave it. Whoever may edit a pod can write the annotation,
// so it counts only on a pod of the placed class, and never makes one critical.
func priorityOf(pod *corev1.Pod) int32 {
	if pod.Spec.PriorityClassName == PlacedPriorityClass {
		original, err := strconv.ParseInt(pod.Annotations[OriginalPriorityAnnotation], 10, 32)
		if err == nil {
			return min(int32(original), criticalPriority-1)
		}
	}
	if pod.Spec.Priority == nil {
		return 0
	}
	return *pod.Spec.Priority
}
