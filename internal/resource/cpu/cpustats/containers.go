package cpustats

import (
	"cmp"
	"fmt"
	"slices"

	"gleaner.dev/gleaner/internal/phrase"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// containerTable lays what the agent decided for BE pods beside what the cgroups show. BE pods go first.
func containerTable(decided []stats.Pod, measured []stats.MeasuredPod, observing bool) stats.Table {
	table := stats.Table{{"POD", "CONTAINER", "CLASS", "QOS", "USE", "QUOTA", "THROTTLED", "STATE"}}
	others := slices.Clone(measured)
	for _, pod := range decided {
		isSame := func(m stats.MeasuredPod) bool { return m.Namespace == pod.Namespace && m.Name == pod.Name }
		unmeasured := stats.MeasuredPod{Namespace: pod.Namespace, Name: pod.Name, Class: podtracker.BE, QoS: pod.QoS}
		table = append(table, podRows(take(&others, isSame, unmeasured), pod, observing)...)
	}
	for _, pod := range others {
		table = append(table, podRows(pod, stats.Pod{}, false)...)
	}
	return table
}

// take removes and returns the first item that matches. Without one, it returns a stand-in.
func take[T any](items *[]T, matches func(T) bool, standIn T) T {
	i := slices.IndexFunc(*items, matches)
	if i < 0 {
		return standIn
	}
	item := (*items)[i]
	*items = slices.Delete(*items, i, i+1)
	return item
}

func podRows(pod stats.MeasuredPod, decided stats.Pod, observing bool) (rows stats.Table) {
	add := func(c stats.Container, use, quota, throttled string) {
		name := pod.Namespace + "/" + pod.Name
		state := stateOf(decided, c, observing)
		rows = append(rows, []string{name, c.Name, string(pod.Class), string(pod.QoS), use, quota, throttled, state})
	}
	unmeasured := slices.Clone(decided.Containers)
	for _, measured := range pod.Containers {
		isSame := func(c stats.Container) bool { return c.Name == measured.Name }
		c := take(&unmeasured, isSame, stats.Container{Name: measured.Name})
		add(c, measured.Use.String(), quotaCell(measured.Quota), fmt.Sprintf("%.0f%%", measured.Throttled))
	}
	// The tick knows a new container before its pod's status does.
	for _, c := range unmeasured {
		quota := cmp.Or(phrase.If(observing, "-"), quotaCell(c.Quota))
		add(c, c.Use.String(), quota, cmp.Or(phrase.If(c.Throttled, "yes"), "0%"))
	}
	if len(rows) == 0 {
		add(stats.Container{Name: "-"}, "-", "-", "-")
	}
	return rows
}

func stateOf(pod stats.Pod, c stats.Container, observing bool) string {
	return phrase.List(
		phrase.If(pod.Held, "held"),
		phrase.If(pod.Idle, "idle class"),
		phrase.If(pod.Starved, "starved"),
		phrase.If(observing && c.Quota > 0, "would get "+c.Quota.String()),
		phrase.If(c.Exclusive, "exclusive CPUs"),
		phrase.If(pod.CanEscape, "can escape"),
		phrase.If(pod.NotEnforced != "", "not enforced"))
}

func quotaCell(quota units.Millicores) string {
	return phrase.OrDash(phrase.If(quota > 0, quota.String()))
}
