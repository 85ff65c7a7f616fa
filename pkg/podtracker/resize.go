package podtracker

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"

	"gleaner.dev/gleaner/pkg/units"
)

// Resize is how far the kubelet is with the resources in a pod's spec.
type Resize string

// The stages of an in-place resize.
const (
	ResizeNone       Resize = ""           // the kubelet has granted the spec
	ResizeUnseen     Resize = "unseen"     // the kubelet has yet to answer the latest spec
	ResizePending    Resize = "pending"    // the kubelet has deferred or refused it
	ResizeInProgress Resize = "inProgress" // the kubelet is applying what it has granted
)

// Granted returns the CPU request that the kubelet has granted, and weighs the pod by. It differs
// from Request while a resize waits.
func (p *Pod) Granted() units.Millicores {
	if p.Resize == ResizeNone {
		return p.Request
	}
	return p.Allocated
}

// resizeOf also returns the CPU request that the kubelet has allocated. The conditions alone are not
// to be believed: a restarted kubelet shows none for a while.
func resizeOf(pod *corev1.Pod, requests corev1.ResourceList) (Resize, units.Millicores) {
	allocated, outstanding := allocatedTo(pod, requests)
	// Before Kubernetes 1.33 the stage is in status.resize, and no condition.
	legacy := pod.Status.Resize
	switch {
	case holds(pod, corev1.PodResizeInProgress), legacy == corev1.PodResizeStatusInProgress:
		return ResizeInProgress, allocated
	case pod.Status.ObservedGeneration > 0 && pod.Status.ObservedGeneration < pod.Generation:
		return ResizeUnseen, allocated
	case holds(pod, corev1.PodResizePending), legacy != "", outstanding:
		return ResizePending, allocated
	}
	return ResizeNone, allocated
}

// allocatedTo adds up the requests that the status shows as allocated, and reports whether the spec
// asks for others. Where the status says nothing, the spec counts.
func allocatedTo(pod *corev1.Pod, requests corev1.ResourceList) (allocated units.Millicores, outstanding bool) {
	withAllocated := func(containers []corev1.Container, statuses []corev1.ContainerStatus) []corev1.Container {
		containers = slices.Clone(containers)
		for i := range containers {
			asked := &containers[i].Resources.Requests
			status := statusOf(containers[i].Name, statuses)
			granted := status.AllocatedResources
			if granted == nil && status.Resources != nil { // Nothing is allocated, or the kubelet is older than 1.33.
				granted = status.Resources.Requests
			} else if granted == nil {
				continue
			}
			outstanding = outstanding || differ(*asked, granted)
			*asked = granted
		}
		return containers
	}
	granted := &corev1.Pod{Spec: corev1.PodSpec{
		Containers:     withAllocated(pod.Spec.Containers, pod.Status.ContainerStatuses),
		InitContainers: withAllocated(pod.Spec.InitContainers, pod.Status.InitContainerStatuses),
		Resources:      pod.Spec.Resources, Overhead: pod.Spec.Overhead,
	}}
	if whole := pod.Status.AllocatedResources; whole != nil && resource.IsPodLevelRequestsSet(pod) {
		return cpuOf(whole), outstanding || differ(requests, whole)
	}
	return cpuOf(resource.PodRequests(granted, resource.PodResourcesOptions{})), outstanding
}

// differ compares the resources that can be resized.
func differ(a, b corev1.ResourceList) bool {
	return !a.Cpu().Equal(*b.Cpu()) || !a.Memory().Equal(*b.Memory())
}

func statusOf(name string, statuses []corev1.ContainerStatus) corev1.ContainerStatus {
	for _, status := range statuses {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func holds(pod *corev1.Pod, condition corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}
