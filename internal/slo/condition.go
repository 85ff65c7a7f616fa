package slo

import "gleaner.dev/gleaner/pkg/stats"

// The reasons of the Events about an SLO. The second ends the first.
const (
	Ignored = "SLOIgnored"
	Mended  = "SLOMended"
)

var mended = &stats.Ending{
	Reason: Mended, Message: "the agent no longer finds fault with the pod's SLO", After: stats.Settle,
}

// Condition words a problem for whoever can mend it.
func Condition(problem stats.Problem) stats.Condition {
	if problem.Pod == "" {
		return stats.Condition{
			Reason: Ignored, Severity: stats.Warning, Check: stats.CheckAgent,
			Message: "the PromQL query fails: " + problem.Cause, Fix: "correct promql in the config, or Prometheus",
			Event: &stats.EventRule{After: stats.Settle},
		}
	}
	return stats.Condition{
		Reason: Ignored, Pod: stats.PodRef{Namespace: problem.Namespace, Name: problem.Pod},
		Severity: stats.Warning, Topic: stats.TopicMistake, Check: stats.CheckSLO,
		Message: "the pod's SLO has no effect: " + problem.Cause, Fix: stats.SLOFix,
		Event: &stats.EventRule{After: stats.Settle, Cause: problem.Cause, Ending: mended},
	}
}
