package cli

import (
	"cmp"
	"fmt"
	"slices"

	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// addContainers lays what the agent decided for BE pods beside what the cgroups show. BE pods go first.
func addContainers(g *grid, s *stats.Status) {
	if len(s.AllPods)+len(s.Pods) == 0 {
		return
	}
	g.row()
	g.row("POD", "CONTAINER", "CLASS", "QOS", "USE", "QUOTA", "THROTTLED", "STATE")
	unlisted := slices.Clone(s.AllPods)
	for _, decided := range s.Pods {
		measured := stats.MeasuredPod{Namespace: decided.Namespace, Name: decided.Name, Class: podtracker.BE, QoS: decided.QoS}
		if i := slices.IndexFunc(unlisted, func(p stats.MeasuredPod) bool { return p.Namespace == decided.Namespace && p.Name == decided.Name }); i >= 0 {
			measured = unlisted[i]
			unlisted = slices.Delete(unlisted, i, i+1)
		}
		addPod(g, measured, decided, s.Mode == string(controller.Observe))
	}
	for _, measured := range unlisted {
		addPod(g, measured, stats.Pod{}, false)
	}
}

func addPod(g *grid, pod stats.MeasuredPod, decided stats.Pod, observing bool) {
	rows := 0
	row := func(c stats.Container, use, quota, throttled string) {
		rows++
		g.row(pod.Namespace+"/"+pod.Name, c.Name, string(pod.Class), string(pod.QoS), use, quota, throttled, list(
			when(decided.Held, "held"), when(decided.Idle, "idle class"), when(decided.Starved, "starved"),
			when(observing && c.Quota > 0, "would get "+c.Quota.String()), when(c.Exclusive, "exclusive CPUs"),
			when(decided.CanEscape, "can escape"), when(decided.NotEnforced != "", "not enforced")))
	}
	unmeasured := slices.Clone(decided.Containers)
	for _, measured := range pod.Containers {
		c := stats.Container{Name: measured.Name}
		if i := slices.IndexFunc(unmeasured, func(c stats.Container) bool { return c.Name == measured.Name }); i >= 0 {
			c = unmeasured[i]
			unmeasured = slices.Delete(unmeasured, i, i+1)
		}
		row(c, measured.Use.String(), quotaCell(measured.Quota), fmt.Sprintf("%.0f%%", measured.Throttled))
	}
	// The tick knows a new container before its pod's status does.
	for _, c := range unmeasured {
		row(c, c.Use.String(), cmp.Or(when(observing, "-"), quotaCell(c.Quota)), cmp.Or(when(c.Throttled, "yes"), "0%"))
	}
	if rows == 0 {
		row(stats.Container{Name: "-"}, "-", "-", "-")
	}
}

func quotaCell(quota units.Millicores) string { return cmp.Or(when(quota > 0, quota.String()), "-") }
