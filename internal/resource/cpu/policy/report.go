package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// Summarize fills in the figures of a report that follow from its others. reclaimed is the CPU time that BE pods have
// used since the last report, while the agent held them back. The report must start with that one's Reclaimed.
func Summarize(report *stats.CPU, reclaimed time.Duration) {
	if report.Feedback.Source == stats.SLO {
		report.Feedback.QoSApp = report.Feedback.App
	}
	report.JustReclaimed = units.CPUSeconds(reclaimed.Seconds())
	report.Reclaimed += report.JustReclaimed
	if report.Load != nil {
		report.Load.BEUse = report.Load.BE.Of(report.Size)
	}
	countPods(report)
}

func countPods(report *stats.CPU) {
	countIf := func(count *int, holds bool) {
		if holds {
			*count++
		}
	}
	for _, pod := range report.Pods {
		countIf(&report.PodCounts.Held, pod.Held)
		countIf(&report.PodCounts.NotEnforced, pod.NotEnforced != "")
		countIf(&report.PodCounts.Starved, pod.Starved)
		countIf(&report.PodCounts.Short, pod.Shortage != nil)
		countIf(&report.PodCounts.CanEscape, pod.CanEscape)
	}
}
