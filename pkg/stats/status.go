package stats

import (
	"context"
	"fmt"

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

// Trouble is a sentence on what keeps the agent from doing all that it is set to do.
type Trouble struct {
	Text string
	// Grave is set if the agent does something other than it was told, and not merely less.
	Grave bool
}

// Troubles returns them all, the agent's own first.
func (s *Status) Troubles() (troubles []Trouble) {
	add := func(grave bool, format string, args ...any) {
		troubles = append(troubles, Trouble{fmt.Sprintf(format, args...), grave})
	}
	if s.Stalled {
		add(true, "the agent has stalled: its last tick is an old one")
	}
	if s.Config.LabelRefused != "" {
		add(true, "the node's label is ignored, and the mode is %s: %s", s.Mode, s.Config.LabelRefused)
	}
	if s.Config.Refused != "" {
		add(s.Config.NoneGood, "the config is refused, and %s: %s", s.Config.Fallback(), s.Config.Refused)
	}
	if s.Config.InfluxRefused != "" {
		add(false, "stats stay local until the agent restarts with other InfluxDB settings: %s", s.Config.InfluxRefused)
	}
	if s.Platform.HasRuntime() && !s.Platform.RuntimeUp {
		add(false, "calls to %s fail", s.Platform.Runtime)
	}
	if s.Memory != nil {
		if s.Memory.Problem != "" && s.Mode != "observe" {
			add(false, "memory is not fully protected: %s", s.Memory.Problem)
		}
		for _, pod := range s.Memory.Pinned {
			add(false, "%s/%s was killed, but keeps %v in a tmpfs: only evicting or deleting it frees that", pod.Namespace, pod.Name, pod.Held)
		}
	}
	for _, problem := range s.Sources.Problems {
		if problem.Pod == "" {
			add(false, "the PromQL query fails: %s", problem.Cause)
		} else {
			add(false, "the latency of %s/%s cannot be read: %s", problem.Namespace, problem.Pod, problem.Cause)
		}
	}
	for _, denied := range s.Cluster.Denied {
		add(false, "no permission: %s", denied)
	}
	for _, pod := range s.Pods {
		if pod.NotEnforced != "" {
			add(false, "%s/%s is not held back: %s", pod.Namespace, pod.Name, pod.NotEnforced)
		}
	}
	return troubles
}
