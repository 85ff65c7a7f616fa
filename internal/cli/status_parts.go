package cli

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func addMemory(g *grid, s *stats.Status) {
	m := s.Memory
	if m == nil {
		g.row("Memory:", "not protected")
		return
	} else if m.Use == nil {
		g.row("Memory:", "unknown")
		return
	}
	u, observing := m.Use, s.Mode == string(controller.Observe)
	g.row("Memory:", list(
		fmt.Sprintf("headroom %v of %v, target %v (HP %v, BE %v)", u.Headroom, u.Allocatable, u.Target, u.HPWorkingSet, u.BEWorkingSet),
		when(u.Shortfall > 0, "short by "+u.Shortfall.String()),
		when(m.Confined > 0, fmt.Sprintf("confined pods: %d", m.Confined)),
		when(m.Kills > 0, fmt.Sprintf("kills: %d", m.Kills)),
		when(observing && m.Action != stats.MemoryNone, "would "+string(m.Action))))
	if len(m.Victims) > 0 {
		g.row("Next:", fmt.Sprintf("%s/%s would go first, and holds %v", m.Victims[0].Namespace, m.Victims[0].Name, m.Victims[0].Held))
	}
	for _, kill := range m.LastKills {
		g.row("Killed:", fmt.Sprintf("%s/%s, which held %v, %v ago: %s", kill.Namespace, kill.Name, kill.Held, max(s.Time.Sub(kill.Time), 0).Round(time.Second), kill.Why))
	}
}

func addDisks(g *grid, s *stats.Status) {
	switch d := s.Disk; {
	case d == nil:
		g.row("Disk:", "not protected")
	case d.Use == nil:
		g.row("Disk:", "unknown")
	case len(d.Devices) == 0 && d.UnsafeKernel && s.Platform.Cgroups == string(cgroups.V1):
		g.row("Disk:", "unknown: cgroup v1 may count nothing before a first limit, which is not safe on this kernel")
	case len(d.Devices) == 0:
		g.row("Disk:", "BE pods use none")
	default:
		for _, disk := range d.Devices {
			g.row("Disk:", describeDisk(disk, s.Mode == string(controller.Observe) || d.UnsafeKernel))
		}
		for _, pod := range d.HeldBack {
			g.row("Bounded:", pod.Namespace+"/"+pod.Name+" "+pod.String())
		}
	}
}

func describeDisk(d stats.DiskDevice, onlyMeasured bool) string {
	const precision = 10 * time.Microsecond
	return list(
		fmt.Sprintf("%s: HP %v, BE %v", d.Name, units.DiskRate{Bytes: d.HPRead + d.HPWrite, Ops: d.HPOps}, units.DiskRate{Bytes: d.BERead + d.BEWrite, Ops: d.BEOps}),
		when(d.Latency > 0, "latency "+d.Latency.Round(precision).String()+when(d.Usual > 0, " (usually "+d.Usual.Round(precision).String()+")")),
		when(d.BoundOps > 0, fmt.Sprintf("%sbound %v", when(onlyMeasured || d.Spared, "would "), units.DiskRate{Bytes: d.BoundBytes, Ops: d.BoundOps})),
		when(d.Spared, "no bound without disk.removableDisks on this kernel"),
		when(d.BoundOps > 0 && d.Cached > 0 && !d.Spared, "but not the "+d.Cached.String()+" written through the cache"),
		when(d.Banned > 0, "no bound for "+d.Banned.Round(time.Second).String()+": the last one made services wait longer"))
}
