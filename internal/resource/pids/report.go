package pids

import (
	"cmp"
	"fmt"
	"slices"

	"gleaner.dev/gleaner/pkg/stats"
)

// Bounded is the reason of the Event on a pod whose forks fail at the agent's limit.
const Bounded = "PIDsBounded"

func (p *part) report() stats.Report {
	report := stats.Report{State: stats.Working(!p.Holder.Holding())}
	report.Summary = "BE pods cannot use up the node's PIDs"
	switch {
	case !p.Holder.Holding():
		report.Summary = "PIDs are not limited in observe mode"
	case !p.writable:
		report.State = stats.Unsupported
		report.Conditions = append(report.Conditions, stats.Condition{
			Reason: "PIDsNotProtected", Severity: stats.Advice,
			Message: "BE pods get no limit on their PIDs: " + stats.ReadOnly, Fix: "see the cgroups check",
		})
	case p.err != nil:
		report.State = stats.Failed
		report.Conditions = append(report.Conditions, stats.Condition{
			Reason: "PIDsNotCounted", Severity: stats.Warning,
			Message: "the node's PIDs cannot be counted, so the limits of BE pods stand still", Fix: stats.SeeLog,
		})
	}
	for _, pod := range p.pods.All {
		if pod.Source.Spec != nil && pod.isAtLimit() {
			report.Conditions = append(report.Conditions, pod.bounded())
		}
	}
	slices.SortFunc(report.Conditions, func(a, b stats.Condition) int { return cmp.Compare(a.Pod.Name, b.Pod.Name) })
	return report
}

func (p *pod) bounded() stats.Condition {
	spec := p.Source.Spec
	return stats.Condition{
		Reason: Bounded, Pod: stats.PodRef{Namespace: spec.Namespace, Name: spec.Name},
		Severity: stats.Info, Topic: stats.TopicFailed, Event: &stats.EventRule{},
		Message: fmt.Sprintf("this best-effort pod has the %d PIDs that the node can spare for it, so its forks fail",
			p.limit.Left()),
		Fix: "start fewer threads and processes at once, or wait for those that have ended",
	}
}
