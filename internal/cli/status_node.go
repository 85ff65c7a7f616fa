package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

// printStatus prints one node. Times are counted back from its last tick, so that no two clocks meet.
func printStatus(out io.Writer, s *stats.Status) error {
	var g grid
	g.row("Node:", fmt.Sprintf("%s, in %s mode, at %s", s.Node, s.Mode, s.Time.UTC().Format(time.TimeOnly+" MST")))
	if l := s.Load; l == nil {
		g.row("Load:", fmt.Sprintf("unknown, target %v", s.Target))
	} else {
		g.row("Load:", fmt.Sprintf("%.0f%% (HP %.0f%%, BE %.0f%%, outside pods %.0f%%), %starget %v",
			l.Total, l.HP, l.BE, l.System, when(l.Stolen >= 1, fmt.Sprintf("%.0f%% stolen, ", l.Stolen)), s.Target))
	}
	g.row("Budget:", fmt.Sprintf("%v of %v (%s%s)", s.Budget, s.Pool, when(s.Action != stats.None, string(s.Action)+": "), s.Reason))
	g.row("Feedback:", describeFeedback(s.Feedback))
	if sources := s.Sources; sources.OK+sources.Waiting+sources.Failing > 0 {
		g.row("Sources:", fmt.Sprintf("%d ok, %d waiting for samples, %d failing", sources.OK, sources.Waiting, sources.Failing))
	}
	g.row("Cluster:", describeCluster(s.Cluster))
	if s.Config.Reloads > 0 {
		g.row("Config:", fmt.Sprintf("reloads: %d", s.Config.Reloads))
	}
	g.row("Levers:", describePlatform(s.Platform))
	for _, fallback := range s.Platform.Fallbacks {
		g.row("Fallback:", fallback)
	}
	g.row("Pods:", fmt.Sprintf("%d HP, %d BE", s.HPPods, s.BEPods))
	for _, trouble := range s.Troubles() {
		g.row("Problem:", trouble.Text)
	}
	g.row()
	addActions(&g, s)
	addContainers(&g, s)
	return g.writeTo(out)
}

func describeFeedback(f stats.Feedback) string {
	switch {
	case f.Source == "":
		return "none: the budget follows the load alone"
	case f.Rung == "" && f.Held != "":
		return fmt.Sprintf("no fresh %s signal: rung %s stands, budget capped at %s", f.Source, f.Held, f.Ceiling)
	case f.Rung == "":
		return fmt.Sprintf("no fresh %s signal: the budget follows the load alone", f.Source)
	}
	return list(
		fmt.Sprintf("%s%s: slack %.2f", f.Source, when(f.App != "", " of "+f.App), f.Slack),
		when(f.Latency > 0, "latency "+f.Latency.Round(10*time.Microsecond).String()),
		when(f.Violated(), "target missed"),
		"rung "+string(f.Rung),
		when(f.Held != "", "rung "+string(f.Held)+" stands for a silent application"),
		when(f.Capped, "budget capped at "+f.Ceiling.String()),
		when(f.NotTheCause, "BE work is not the cause"))
}

func describeCluster(c stats.Cluster) string {
	return list(
		cmp.Or(when(c.Open, "open"), "closed")+" to more BE pods",
		when(c.BatchCPU > 0, "offers "+c.BatchCPU.String()+" of batch CPU"),
		when(c.Evictions > 0, fmt.Sprintf("evictions: %d", c.Evictions)),
		when(c.Errors > 0, fmt.Sprintf("%d of %d writes failed", c.Errors, c.Writes)))
}

func describePlatform(p stats.Platform) string {
	return list(
		"idle class "+cmp.Or(when(p.IdleClass, "on"), "off"),
		cmp.Or(when(p.HasRuntime(), "admission through "+p.Runtime), "no runtime"),
		fmt.Sprintf("cgroup %s with the %s driver", p.Cgroups, p.Driver))
}

func addActions(g *grid, s *stats.Status) {
	if len(s.Actions) == 0 {
		g.row(fmt.Sprintf("No action in the last %.0f minutes.", stats.HistoryLength.Minutes()))
		return
	}
	ago := func(t time.Time) string { return max(s.Time.Sub(t), 0).Round(time.Second).String() }
	g.row("AGO", "ACTION", "TIMES", "BUDGET", "REASON")
	for _, run := range s.Actions {
		g.row(span(ago(run.First), ago(run.Last)), string(run.Action), strconv.Itoa(run.Count), span(run.Lowest.String(), run.Highest.String()), run.Reason)
	}
}

func span(from, to string) string { return from + when(to != from, " to "+to) }

// when returns text if holds, and else nothing.
func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// list joins the parts that are not empty.
func list(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}
