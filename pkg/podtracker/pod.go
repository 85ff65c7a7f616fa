package podtracker

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// QoSLabel, set to "true", marks an application whose SLO is watched.
	QoSLabel = "hyperpilot.io/qos"
	// SLOPrefix starts the annotations that describe that SLO.
	SLOPrefix = "gleaner.dev/slo-"

	// criticalPriority is that of system-cluster-critical. No user's class reaches it.
	criticalPriority = 2_000_000_000
)

// Pod is what the tracker keeps of a pod. Its slices and maps are shared: do not change them.
type Pod struct {
	Name, Namespace string
	UID             types.UID
	// CgroupID is what the pod's cgroup is named after: the UID, or a static pod's config hash.
	CgroupID string
	Node, IP string
	// IPs holds IP and, on a dual-stack cluster, the address of the other family.
	IPs   []string
	Owner Owner

	QoS   corev1.PodQOSClass
	Class Class
	// Rule says in a few words what decided Class.
	Rule string

	// Watched is set by [QoSLabel]. SLO then holds the annotations that start with [SLOPrefix], without it.
	Watched bool
	SLO     map[string]string
	// LacksQoSLabel is set if the pod has such annotations, and that label is neither "true" nor "false".
	LacksQoSLabel bool
	// Ports holds the TCP ports that a watched pod's containers and sidecars declare.
	Ports []Port
	// HostNetwork is set if IP is the node's own.
	HostNetwork bool

	// Priority is the one that the pod's owner gave it. To the scheduler, a placed pod has that of [PlacedPriorityClass].
	Priority int32
	// Created is when the API server first knew the pod.
	Created time.Time
	// Placed is when the kubelet took the pod in, by its node's clock. It is zero until then.
	Placed time.Time

	// Ready is false for a pod that is terminating.
	Ready, Terminating bool
	// Disrupted is set once the pod has the condition DisruptionTarget, as after a preemption or an eviction.
	Disrupted bool
	// ReadySince is when a ready pod became so, in whole seconds by its node's clock.
	ReadySince time.Time

	// Request and Limit are the CPU of the whole pod, as the kubelet adds it up. Limit is 0 if any
	// container but [QoSContainer] can run without one.
	Request, Limit units.Millicores
	// PodLevelRequests is set if the spec has requests for the pod as a whole.
	PodLevelRequests bool
	Resize           Resize
	// Allocated is the request that the kubelet's status shows. See [Pod.Granted].
	Allocated units.Millicores
	// BatchCPU is the pod's request for [BatchCPU].
	BatchCPU units.Millicores
	// BatchPods is its request for [BatchPods].
	BatchPods units.Pods
	// MemoryLimit is that of the whole pod, or 0 if any container can run without one.
	// BatchMemory is its request for [BatchMemory].
	MemoryRequest, MemoryLimit, BatchMemory units.Bytes

	RuntimeClass string
	// Devices is set if the pod asks for a GPU or another device.
	Devices bool
	// Privileged is set if any container is.
	Privileged bool

	// Containers lists every container of the spec, running or not.
	Containers []Container
}

// Port is a port of a container. Its name may be empty.
type Port struct {
	Name   string
	Number int32
}

// Owner is the controller of a pod. It is empty for a bare pod.
type Owner struct {
	Kind, Name string
	UID        types.UID
}

// ContainerKind is a container's role in its pod.
type ContainerKind string

// The kinds of container.
const (
	Regular   ContainerKind = "regular"
	Init      ContainerKind = "init"
	Sidecar   ContainerKind = "sidecar"
	Ephemeral ContainerKind = "ephemeral"
)

// Container is one container of a pod.
type Container struct {
	Name string
	Kind ContainerKind
	// Request and Limit are the spec's CPU, or 0 where it has none.
	Request, Limit units.Millicores
	// Applied is the limit that the status shows, which the kubelet takes from the runtime. It is set
	// only during a resize.
	Applied units.Millicores

	// Runtime, such as "containerd", ID and Started are set only while the container runs.
	Runtime, ID string
	Started     time.Time
}

// CgroupHasLimits reports whether the kubelet puts Limit and MemoryLimit on the pod's own cgroup.
// In the BestEffort QoS class, only the containers get theirs.
func (p Pod) CgroupHasLimits() bool { return p.QoS != corev1.PodQOSBestEffort }

// Expendable reports whether the pod may be evicted or killed: it is BE, and neither watched, static, a
// DaemonSet's nor system-critical. No label spares a pod that lives on batch memory.
func (p Pod) Expendable() bool {
	sparedByLabel := p.Watched && p.BatchMemory <= 0
	belongsToNode := p.Owner.Kind == "Node" || p.Owner.Kind == "DaemonSet"
	return p.Class == BE && !sparedByLabel && !belongsToNode && p.Priority < criticalPriority
}

// HasSLO reports whether the pod is meant to be watched.
func (p Pod) HasSLO() bool { return p.Watched || p.LacksQoSLabel }

// Workload returns a name that outlasts the pod: that of its Deployment or other owner, or else its own.
func (p Pod) Workload() string {
	switch hash := strings.LastIndex(p.Owner.Name, "-"); {
	case p.Owner.Kind == "ReplicaSet" && hash > 0:
		return p.Owner.Name[:hash]
	case p.Owner.Kind == "" || p.Owner.Kind == "Node":
		return p.Name
	}
	return p.Owner.Name
}

// Running returns the containers that run now.
func (p Pod) Running() []Container {
	return slices.DeleteFunc(slices.Clone(p.Containers), func(c Container) bool { return c.ID == "" })
}
