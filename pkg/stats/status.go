package stats

import (
	"context"
	"fmt"
	"time"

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
	// Totals is what each namespace's BE pods have got since the agent's first tick, which was at Since.
	Totals Accounts  `json:"totals,omitempty"`
	Since  time.Time `json:"since"`
	// AllPods holds the pods of both classes, measured when asked. /status?brief leaves it out.
	AllPods []MeasuredPod `json:"allPods,omitempty"`
}

// MeasuredPod is a pod of either class.
type MeasuredPod struct {
	Namespace string           `json:"namespace"`
	Name      string           `json:"name"`
	Class     podtracker.Class `json:"class"`
	// Rule says what decided Class.
	Rule string             `json:"rule"`
	QoS  corev1.PodQOSClass `json:"qosClass"`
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
	Text, Fix string
	// Grave is set if the agent does something other than it was told, and not merely less.
	Grave bool
}

// Troubles returns them all, the agent's own first.
func (s *Status) Troubles() (troubles []Trouble) {
	const seeLog = "see the agent's log"
	add := func(grave bool, fix, format string, args ...any) {
		troubles = append(troubles, Trouble{fmt.Sprintf(format, args...), fix, grave})
	}
	if s.Stalled {
		add(true, seeLog, "the agent has stalled: its last tick is an old one")
	}
	if s.Config.LabelRefused != "" {
		add(true, "correct the node's label gleaner.dev/mode, or remove it", "the node's label is ignored, and the mode is %s: %s", s.Mode, s.Config.LabelRefused)
	}
	if s.Config.Refused != "" {
		add(s.Config.NoneGood, "correct it, with `gleaner config check`", "the config is refused, and %s: %s", s.Config.Fallback(), s.Config.Refused)
	}
	if s.Influx != nil && s.Influx.Problem != "" {
		add(false, InfluxFix, "stats do not reach InfluxDB: %s", s.Influx.Problem)
	}
	if s.Platform.HasRuntime() && !s.Platform.RuntimeUp {
		add(false, seeLog+", and the runtime's", "calls to %s fail", s.Platform.Runtime)
	}
	if s.Memory != nil {
		if s.Memory.Problem != "" && s.Mode != "observe" {
			add(false, seeLog, "memory is not fully protected: %s", s.Memory.Problem)
		}
		for _, pod := range s.Memory.Pinned {
			add(false, "delete the pod", "%s/%s was killed, but keeps %v in a tmpfs: only evicting or deleting it frees that", pod.Namespace, pod.Name, pod.Held)
		}
	}
	if s.Disk != nil && s.Disk.Problem != "" && s.Mode != "observe" {
		fix := seeLog
		if s.Disk.Problem == DiskKernelUnsafe {
			fix = DiskKernelFix
		}
		add(false, fix, "the disks are not fully protected: %s", s.Disk.Problem)
	}
	for _, problem := range s.Sources.Problems {
		if problem.Pod == "" {
			add(false, "correct promql in the config, or Prometheus", "the PromQL query fails: %s", problem.Cause)
		} else {
			add(false, SLOFix, "the SLO of %s/%s has no effect: %s", problem.Namespace, problem.Pod, problem.Cause)
		}
	}
	for _, denied := range s.Cluster.Denied {
		add(false, "grant it as the chart does", "no permission: %s", denied)
	}
	for _, pod := range s.Pods {
		if pod.NotEnforced != "" {
			add(false, seeLog, "%s/%s is not held back: %s", pod.Namespace, pod.Name, pod.NotEnforced)
		}
	}
	return troubles
}
