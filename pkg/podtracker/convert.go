package podtracker

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/resource"

	"gleaner.dev/gleaner/pkg/units"
)

const configHashAnnotation = "kubernetes.io/config.hash"

// convert leaves the class to the tracker.
func convert(in *corev1.Pod) *Pod {
	requests := resource.PodRequests(in, resource.PodResourcesOptions{})
	batch, batchMemory, batchPods := requests[BatchCPU], requests[BatchMemory], requests[BatchPods]
	pod := &Pod{
		Name: in.Name, Namespace: in.Namespace, UID: in.UID, CgroupID: string(in.UID),
		Node: in.Spec.NodeName, IP: in.Status.PodIP, Owner: ownerOf(in), QoS: in.Status.QOSClass,
		Terminating: in.DeletionTimestamp != nil,
		Request:     cpuOf(requests),
		BatchCPU:    units.Millicores(batch.Value()),
		BatchMemory: units.Bytes(batchMemory.Value()),
		BatchPods:   units.Pods(batchPods.Value()),
		Priority:    priorityOf(in),
		Limit:       units.Millicores(limitOf(in, corev1.ResourceCPU).MilliValue()),
		MemoryLimit: units.Bytes(limitOf(in, corev1.ResourceMemory).Value()),
		Watched:     strings.EqualFold(in.Labels[QoSLabel], "true"),
		Created:     in.CreationTimestamp.Time,
		HostNetwork: in.Spec.HostNetwork,
		Devices:     len(in.Spec.ResourceClaims) > 0,
	}
	if pod.MemoryRequest = units.Bytes(requests.Memory().Value()); in.Status.StartTime != nil {
		pod.Placed = in.Status.StartTime.Time
	}
	pod.PodLevelRequests = resource.IsPodLevelRequestsSet(in)
	pod.Resize, pod.Allocated = resizeOf(in, requests)
	for _, c := range in.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && !pod.Terminating {
			pod.Ready, pod.ReadySince = true, c.LastTransitionTime.Time
		}
		if c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue {
			pod.Disrupted = true
		}
	}
	if pod.IP != "" {
		pod.IPs = []string{pod.IP}
	}
	for _, address := range in.Status.PodIPs {
		if address.IP != pod.IP {
			pod.IPs = append(pod.IPs, address.IP)
		}
	}
	// Any pod can carry the annotations. Only a mirror pod, which its Node owns, is believed.
	if hash := in.Annotations[configHashAnnotation]; hash != "" && pod.Owner.Kind == "Node" &&
		hash == in.Annotations[corev1.MirrorPodAnnotationKey] {
		pod.CgroupID = hash
	}
	if in.Spec.RuntimeClassName != nil {
		pod.RuntimeClass = *in.Spec.RuntimeClassName
	}
	for key, value := range in.Annotations {
		pod.Devices = pod.Devices || strings.HasPrefix(key, "cdi.k8s.io/")
		if name, ok := strings.CutPrefix(key, SLOPrefix); ok && pod.Watched {
			if pod.SLO == nil {
				pod.SLO = map[string]string{}
			}
			pod.SLO[name] = value
		} else if ok {
			pod.LacksQoSLabel = !strings.EqualFold(in.Labels[QoSLabel], "false")
		}
	}

	for _, c := range in.Spec.InitContainers {
		kind := Init
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			kind = Sidecar
		}
		pod.add(c, kind, in.Status.InitContainerStatuses)
	}
	for _, c := range in.Spec.Containers {
		pod.add(c, Regular, in.Status.ContainerStatuses)
	}
	for _, c := range in.Spec.EphemeralContainers {
		pod.add(corev1.Container(c.EphemeralContainerCommon), Ephemeral, in.Status.EphemeralContainerStatuses)
	}
	return pod
}

func (p *Pod) add(spec corev1.Container, kind ContainerKind, statuses []corev1.ContainerStatus) {
	c := Container{Name: spec.Name, Kind: kind, Request: cpuOf(spec.Resources.Requests), Limit: cpuOf(spec.Resources.Limits)}
	if status := statusOf(spec.Name, statuses); status.State.Running != nil {
		c.Runtime, c.ID, _ = strings.Cut(status.ContainerID, "://")
		c.Started = status.State.Running.StartedAt.Time
		if status.Resources != nil && p.Resize != ResizeNone {
			c.Applied = cpuOf(status.Resources.Limits)
		}
	}
	p.Containers = append(p.Containers, c)
	for _, port := range spec.Ports {
		if p.Watched && kind != Init && (port.Protocol == "" || port.Protocol == corev1.ProtocolTCP) {
			p.Ports = append(p.Ports, Port{Name: port.Name, Number: port.ContainerPort})
		}
	}
	p.Devices = p.Devices || asksForDevices(spec)
	if security := spec.SecurityContext; security != nil && security.Privileged != nil && *security.Privileged {
		p.Privileged = true
	}
}

// asksForDevices takes every extended resource but Gleaner's own for a device.
func asksForDevices(c corev1.Container) bool {
	for name := range c.Resources.Limits {
		if domain, _, extended := strings.Cut(string(name), "/"); extended && domain != "gleaner.dev" {
			return true
		}
	}
	return len(c.VolumeDevices) > 0 || slices.ContainsFunc(c.Env, func(env corev1.EnvVar) bool {
		return strings.HasSuffix(env.Name, "_VISIBLE_DEVICES")
	})
}

// limitOf returns the limit of the whole pod, or 0 if one of its owner's containers can run without one.
func limitOf(pod *corev1.Pod, name corev1.ResourceName) *apiresource.Quantity {
	unlimited := func(c corev1.Container) bool {
		return c.Name != QoSContainer && c.Resources.Limits.Name(name, "").IsZero()
	}
	podLevel := pod.Spec.Resources != nil && !pod.Spec.Resources.Limits.Name(name, "").IsZero()
	if !podLevel && (slices.ContainsFunc(pod.Spec.Containers, unlimited) || slices.ContainsFunc(pod.Spec.InitContainers, unlimited)) {
		return new(apiresource.Quantity)
	}
	limits := resource.PodLimits(pod, resource.PodResourcesOptions{})
	return limits.Name(name, "")
}

func ownerOf(pod *corev1.Pod) Owner {
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		return Owner{Kind: ref.Kind, Name: ref.Name, UID: ref.UID}
	}
	return Owner{}
}

func cpuOf(list corev1.ResourceList) units.Millicores {
	return units.Millicores(list.Cpu().MilliValue())
}
