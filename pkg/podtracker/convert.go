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
	pod := &Pod{
		Name:        in.Name,
		Namespace:   in.Namespace,
		UID:         in.UID,
		CgroupID:    cgroupIDOf(in),
		Node:        in.Spec.NodeName,
		IP:          in.Status.PodIP,
		IPs:         addressesOf(in),
		Owner:       ownerOf(in),
		QoS:         in.Status.QOSClass,
		Terminating: in.DeletionTimestamp != nil,
		Disrupted:   holds(in, corev1.DisruptionTarget),
		Priority:    priorityOf(in),
		Watched:     strings.EqualFold(in.Labels[QoSLabel], "true"),
		Created:     in.CreationTimestamp.Time,
		HostNetwork: in.Spec.HostNetwork,
		Devices:     len(in.Spec.ResourceClaims) > 0,
	}
	if in.Status.StartTime != nil {
		pod.Placed = in.Status.StartTime.Time
	}
	if in.Spec.RuntimeClassName != nil {
		pod.RuntimeClass = *in.Spec.RuntimeClassName
	}
	for _, c := range in.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && !pod.Terminating {
			pod.Ready = true
			pod.ReadySince = c.LastTransitionTime.Time
		}
	}
	pod.readResources(in)
	pod.readAnnotations(in)
	pod.readContainers(in)
	return pod
}

// cgroupIDOf believes the annotations only on a mirror pod, which its Node owns. Any pod can carry them.
func cgroupIDOf(in *corev1.Pod) string {
	hash := in.Annotations[configHashAnnotation]
	isMirror := ownerOf(in).Kind == "Node" && hash == in.Annotations[corev1.MirrorPodAnnotationKey]
	if isMirror && hash != "" {
		return hash
	}
	return string(in.UID)
}

func addressesOf(in *corev1.Pod) (addresses []string) {
	if in.Status.PodIP != "" {
		addresses = append(addresses, in.Status.PodIP)
	}
	for _, address := range in.Status.PodIPs {
		if address.IP != in.Status.PodIP {
			addresses = append(addresses, address.IP)
		}
	}
	return addresses
}

func (p *Pod) readResources(in *corev1.Pod) {
	requests := resource.PodRequests(in, resource.PodResourcesOptions{})
	p.Request = cpuOf(requests)
	p.MemoryRequest = units.Bytes(requests.Memory().Value())
	p.BatchCPU = units.Millicores(requests.Name(BatchCPU, "").Value())
	p.BatchMemory = units.Bytes(requests.Name(BatchMemory, "").Value())
	p.BatchPods = units.Pods(requests.Name(BatchPods, "").Value())
	p.Limit = units.Millicores(limitOf(in, corev1.ResourceCPU).MilliValue())
	p.MemoryLimit = units.Bytes(limitOf(in, corev1.ResourceMemory).Value())
	p.PodLevelRequests = resource.IsPodLevelRequestsSet(in)
	p.Resize, p.Allocated = resizeOf(in, requests)
}

func (p *Pod) readAnnotations(in *corev1.Pod) {
	for key, value := range in.Annotations {
		p.Devices = p.Devices || strings.HasPrefix(key, "cdi.k8s.io/")
		name, describesSLO := strings.CutPrefix(key, SLOPrefix)
		switch {
		case !describesSLO:
		case !p.Watched:
			p.LacksQoSLabel = !strings.EqualFold(in.Labels[QoSLabel], "false")
		case p.SLO == nil:
			p.SLO = map[string]string{name: value}
		default:
			p.SLO[name] = value
		}
	}
}

// readContainers needs Resize and Watched to be set.
func (p *Pod) readContainers(in *corev1.Pod) {
	for _, c := range in.Spec.InitContainers {
		kind := Init
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			kind = Sidecar
		}
		p.add(c, kind, in.Status.InitContainerStatuses)
	}
	for _, c := range in.Spec.Containers {
		p.add(c, Regular, in.Status.ContainerStatuses)
	}
	for _, c := range in.Spec.EphemeralContainers {
		p.add(corev1.Container(c.EphemeralContainerCommon), Ephemeral, in.Status.EphemeralContainerStatuses)
	}
}

func (p *Pod) add(spec corev1.Container, kind ContainerKind, statuses []corev1.ContainerStatus) {
	c := Container{Name: spec.Name, Kind: kind}
	c.Request = cpuOf(spec.Resources.Requests)
	c.Limit = cpuOf(spec.Resources.Limits)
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
	if !podLevel && anyContainer(pod, unlimited) {
		return new(apiresource.Quantity)
	}
	limits := resource.PodLimits(pod, resource.PodResourcesOptions{})
	return limits.Name(name, "")
}

// anyContainer asks about the regular containers and the init containers.
func anyContainer(pod *corev1.Pod, matches func(corev1.Container) bool) bool {
	return slices.ContainsFunc(pod.Spec.Containers, matches) || slices.ContainsFunc(pod.Spec.InitContainers, matches)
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
