package cpustats

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// Report judges the figures, which must not change afterwards.
func Report(figures *stats.CPUFigures, observing bool) stats.Report {
	cpu := &figures.CPU
	report := stats.Report{
		State: stats.Working(observing), CPU: figures, Room: roomOf(cpu),
		AtMinimum:  cpu.Feedback.AtMinimum(),
		Conditions: append(nodeConditions(cpu, observing), podConditions(cpu.Pods)...),
		Describe:   func(status *stats.Status) stats.Description { return describe(cpu, status, observing) },
	}
	if !observing && slices.Contains(cpu.Platform.Fallbacks, stats.NothingEnforced) {
		report.State = stats.Failed
	}
	return report
}

func roomOf(cpu *stats.CPU) stats.Room {
	feedback := cpu.Feedback
	verdict := feedback.Verdict()
	room := stats.Room{
		Shrinking: verdict == stats.Shrinking || verdict == stats.AtMinimum,
		BatchCPU:  stats.Supply[units.Millicores]{Size: cpu.Pool, Allowed: cpu.Size},
		Running:   make([]stats.PodUse, len(cpu.Pods)),
	}
	for i, pod := range cpu.Pods {
		name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		room.Running[i] = stats.PodUse{Name: name, Use: pod.Use, Starved: pod.Starved}
	}
	switch {
	case feedback.Held == stats.Disabled:
		room.Stopped = "a QoS application missed its SLO by far, and has been silent since"
	case feedback.Band == stats.Disabled:
		room.Stopped = fmt.Sprintf("%s has a slack of %.2f", feedback.App, feedback.Slack)
	}

	supply := &room.BatchCPU
	if feedback.Capped {
		supply.Allowed = feedback.Ceiling
	}
	load := cpu.Load
	if load == nil {
		return room
	}
	// The load also counts work on exclusive CPUs, outside the pool. The budget does not, but it lags.
	others := (load.HP + load.System + load.Stolen).Of(cpu.Size)
	supply.Measured = true
	supply.Used = (load.HP + load.System).Of(cpu.Size)
	supply.Reclaimable = max(cpu.Target.Of(cpu.Pool)-others, cpu.Budget, 0)
	room.Measured = true
	room.Left = (min(supply.Reclaimable, supply.Allowed) - load.BEUse).PercentOf(cpu.Pool)
	return room
}
