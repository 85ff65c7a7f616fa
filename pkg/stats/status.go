package stats

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// Status is the answer of /status: the last tick, and more. Its JSON can be read as a [Record].
type Status struct {
	Record
	// Stalled is set if the loop has stopped turning, so that the tick is an old one.
	Stalled bool `json:"stalled,omitempty"`
	// Actions covers the last [HistoryLength], and ends with the latest.
	Actions []ActionRun `json:"actions"`
	// AllPods holds the pods of both classes, measured when asked. /status?brief leaves it out.
	AllPods []MeasuredPod `json:"allPods,omitempty"`
}

// MeasuredPod is a pod of either class.
type MeasuredPod struct {
	Namespace string             `json:"namespace"`
	Name      string             `json:"name"`
	Class     podtracker.Class   `json:"class"`
	QoS       corev1.PodQOSClass `json:"qosClass"`
	// Containers holds the running containers whose cgroups could be read.
	Containers []MeasuredContainer `json:"containers"`
}

// MeasuredContainer is what a container's cgroup shows.
type MeasuredContainer struct {
	Name string           `json:"name"`
	Use  units.Millicores `json:"useMillicores"`
	// Quota is the one in force, whoever set it, or 0 for none.
	Quota units.Millicores `json:"quotaMillicores"`
	// Throttled is a share of the periods in which the container ran.
	Throttled units.Percent `json:"throttledPercent"`
}

// Measure returns the node's pods. It may take a moment, and is called concurrently.
type Measure func(context.Context) []MeasuredPod
