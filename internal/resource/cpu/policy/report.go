package policy

import (
	"fmt"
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
	report.Room = roomOf(report)
}

func roomOf(report *stats.CPU) stats.Room {
	f := report.Feedback
	room := stats.Room{Allowed: report.Size, Shrinking: f.Verdict() == stats.Shrinking || f.Verdict() == stats.AtMinimum}
	switch {
	case f.Held == stats.Disabled:
		room.Stopped = "a QoS application missed its SLO by far, and has been silent since"
	case f.Rung == stats.Disabled:
		room.Stopped = fmt.Sprintf("%s has a slack of %.2f", f.App, f.Slack)
	}
	if f.Capped {
		room.Allowed = f.Ceiling
	}
	if load := report.Load; load != nil {
		// The load also counts work on exclusive CPUs, outside the pool. The budget does not, but it lags.
		others := (load.HP + load.System + load.Stolen).Of(report.Size)
		room.Measured, room.Reclaimable = true, max(report.Target.Of(report.Pool)-others, report.Budget, 0)
		room.Left = (min(room.Reclaimable, room.Allowed) - load.BEUse).PercentOf(report.Pool)
	}
	return room
}
