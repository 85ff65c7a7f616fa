package stats

import "fmt"

// Troubles says, in a sentence each, what keeps the agent from doing all that it is set to do.
func (s *Status) Troubles() []string {
	var troubles []string
	add := func(format string, args ...any) { troubles = append(troubles, fmt.Sprintf(format, args...)) }
	if s.Stalled {
		add("the agent has stalled: its last tick is an old one")
	}
	if s.Config.LabelRefused != "" {
		add("the node's label is ignored, and the mode is %s: %s", s.Mode, s.Config.LabelRefused)
	}
	if s.Config.Refused != "" {
		add("the config is refused, and %s: %s", s.Config.Fallback(), s.Config.Refused)
	}
	if s.Config.InfluxRefused != "" {
		add("stats stay local until the agent restarts with other InfluxDB settings: %s", s.Config.InfluxRefused)
	}
	if s.Platform.HasRuntime() && !s.Platform.RuntimeUp {
		add("calls to %s fail", s.Platform.Runtime)
	}
	for _, problem := range s.Sources.Problems {
		if problem.Pod == "" {
			add("the PromQL query fails: %s", problem.Cause)
		} else {
			add("the latency of %s/%s cannot be read: %s", problem.Namespace, problem.Pod, problem.Cause)
		}
	}
	for _, denied := range s.Cluster.Denied {
		add("no permission: %s", denied)
	}
	for _, pod := range s.Pods {
		if pod.NotEnforced != "" {
			add("%s/%s is not held back: %s", pod.Namespace, pod.Name, pod.NotEnforced)
		}
	}
	return troubles
}

// HasRuntime reports whether the agent has a container runtime's socket.
func (p Platform) HasRuntime() bool { return p.Runtime != "" && p.Runtime != "none" }
