package doctor

import (
	"context"

	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

func (e *exam) checkMemory(_ context.Context, f *findings) {
	if e.config.Flat()["memory.protect"] == "false" {
		f.add(Warning, "memory.protect is off, so the kernel may kill a service for BE pods' memory", "remove memory.protect from the config")
		return
	}
	e.eachStatus(f, judgeMemory)
}

// judgeMemory names no figure, so that nodes in the same state share a line.
func judgeMemory(status *stats.Status, f *findings) {
	const see = "see `gleaner status` for the node"
	switch m := status.Memory; {
	case m == nil:
		f.add(Warning, "the agent does not protect memory", "upgrade it, or wait until it has the current config")
	case m.Use != nil && status.Mode == string(controller.Observe):
		f.add(OK, "memory is only measured, in observe mode", "")
	case m.Problem != "":
		f.add(Skipped, "memory is not fully protected", "see the agent check")
	case m.Use.Shortfall > 0 && len(m.Victims) == 0:
		f.add(Warning, "memory is short, and no BE pod is left to give any", "give the node's services memory limits, or move one away; "+see)
	case m.Use.Shortfall > 0:
		f.add(Warning, "memory is short, so BE pods are killed as soon as a service grows", "move BE work away, or name its namespaces in eviction.namespaces; "+see)
	default:
		f.add(OK, "there is headroom, and BE pods can be confined and killed", "")
	}
}
