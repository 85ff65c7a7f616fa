package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// Summarize fills in the figures of a report that follow from its others. reclaimed is the CPU time that
// BE pods have used, while held back, since the last report, whose Reclaimed this one must start with.
func Summarize(report *stats.CPU, reclaimed time.Duration) {
	if f := &report.Feedback; f.Source == stats.SLO {
		f.QoSApp = f.App
	}
	report.JustReclaimed = units.CPUSeconds(reclaimed.Seconds())
	report.Reclaimed += report.JustReclaimed
	if load := report.Load; load != nil {
		load.BEUse = load.BE.Of(report.Size)
	}
	count := func(n *int, holds bool) {
		if holds {
			*n++
		}
	}
	for _, pod := range report.Pods {
		count(&report.PodCounts.Held, pod.Held)
		count(&report.PodCounts.NotEnforced, pod.NotEnforced != "")
		count(&report.PodCounts.Starved, pod.Starved)
		count(&report.PodCounts.Short, pod.Shortage != nil)
		count(&report.PodCounts.CanEscape, pod.CanEscape)
	}
}
