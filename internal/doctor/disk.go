package doctor

import (
	"context"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

func (e *exam) checkDisks(_ context.Context, f *findings) {
	if e.config.Flat()["disk.protect"] == "false" {
		f.add(Warning, "disk.protect is off, so services wait behind BE pods for a disk", "remove disk.protect from the config")
		return
	}
	e.eachStatus(f, judgeDisks)
}

// judgeDisks names no figure or disk, so that nodes in the same state share a line. What cgroup v1 lacks is no fault of the node's.
func judgeDisks(status *stats.Status, f *findings) {
	const see = "; see `gleaner status` for the node"
	d, can := status.Disk, "BE pods can be bounded"
	if d != nil && d.UnsafeKernel {
		cost := stats.DiskKernelUnsafe
		if status.Platform.Cgroups == string(cgroups.V1) {
			cost += ". On cgroup v1 their use of the disks may not be counted either"
		}
		f.add(Warning, cost, stats.DiskKernelFix)
		return
	}
	if status.Mode == string(controller.Observe) {
		can = "the disks are only measured, in observe mode"
	} else if d != nil && d.Problem != "" {
		f.add(Skipped, "the disks are not fully protected", "see the agent check")
		return
	}
	if d == nil {
		f.add(Warning, "the agent does not protect the disks", "upgrade it, or wait until it has the current config")
		return
	}
	for _, disk := range d.Devices {
		if disk.Banned > 0 {
			f.add(Warning, "a bound on BE pods made services wait longer, and is undone", stats.DiskUndoneFix+see)
			return
		} else if disk.BoundOps > 0 && disk.Spared {
			f.add(Warning, "services have waited for a disk that gets no bound, because Linux 6.1 hangs if a disk is removed under one",
				"use another kernel, or set disk.removableDisks if no disk is ever detached in use"+see)
			return
		} else if disk.BoundOps > 0 && disk.Cached > 0 {
			f.add(Warning, "services have waited for a disk that BE pods write to through the cache, which is not bounded",
				"have those pods write directly or to a disk of their own, or weigh disk.cachedWrites"+see)
			return
		}
	}
	if status.Platform.Cgroups == string(cgroups.V1) {
		can += ". Cgroup v1 can neither count nor bound what they write through the cache, and has no pressure to tell who waits: that takes v2"
	}
	f.add(OK, can, "")
}
