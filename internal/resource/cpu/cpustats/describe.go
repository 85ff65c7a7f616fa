package cpustats

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"gleaner.dev/gleaner/internal/phrase"
	"gleaner.dev/gleaner/pkg/stats"
)

func describe(cpu *stats.CPU, status *stats.Status, observing bool) (d stats.Description) {
	d.Note = cpu.Reason
	d.Summary = "BE pods can be held back"
	if observing {
		d.Summary = "CPU is only measured, in observe mode"
	}
	addRows(&d, cpu)
	addColumns(&d, cpu)
	if status.Brief {
		return d
	}
	d.Tables = append(d.Tables, actionTable(status))
	if len(status.AllPods)+len(cpu.Pods) > 0 {
		d.Tables = append(d.Tables, containerTable(cpu.Pods, status.AllPods, observing))
	}
	for _, pod := range status.AllPods {
		d.PodNotes = append(d.PodNotes, liveNote(pod, cpu, status))
	}
	return d
}

func addRows(d *stats.Description, cpu *stats.CPU) {
	load := "unknown"
	if l := cpu.Load; l != nil {
		load = phrase.List(
			fmt.Sprintf("%.0f%% (HP %.0f%%, BE %.0f%%, outside pods %.0f%%)", l.Total, l.HP, l.BE, l.System),
			phrase.If(l.Stolen >= 1, fmt.Sprintf("%.0f%% stolen", l.Stolen)))
	}
	d.AddRow("Load", fmt.Sprintf("%s, target %v", load, cpu.Target))

	action := phrase.If(cpu.Action != stats.None, string(cpu.Action)+": ")
	d.AddRow("Budget", fmt.Sprintf("%v of %v (%s%s)", cpu.Budget, cpu.Pool, action, cpu.Reason))
	d.AddRow("Feedback", describeFeedback(cpu.Feedback))
	d.AddRow("Levers", describePlatform(cpu.Platform))
	for _, fallback := range cpu.Platform.Fallbacks {
		d.AddRow("Fallback", fallback)
	}
	for _, pod := range cpu.Pods {
		if pod.Shortage != nil {
			d.AddRow("Short", refOf(pod).String()+" "+describeShortage(pod.Shortage))
		}
	}
}

func addColumns(d *stats.Description, cpu *stats.CPU) {
	load := cmp.Or(cpu.Load, &stats.Load{})
	known := cpu.Load != nil
	d.AddColumn("LOAD", phrase.OrDash(phrase.If(known, fmt.Sprintf("%.0f%%", load.Total))))
	d.AddColumn("HP", phrase.OrDash(phrase.If(known, fmt.Sprintf("%.0f%%", load.HP))))
	d.AddColumn("BE", phrase.OrDash(phrase.If(known, fmt.Sprintf("%.0f%%", load.BE))))
	d.AddColumn("BUDGET", cpu.Budget.String())
	d.AddColumn("SLACK", phrase.OrDash(phrase.If(cpu.Feedback.Band != "", fmt.Sprintf("%.2f", cpu.Feedback.Slack))))
}

func describeFeedback(f stats.Feedback) string {
	switch {
	case f.Source == "":
		return "none: the budget follows the load alone"
	case f.Band == "" && f.Held != "":
		return fmt.Sprintf("no fresh %s signal: the verdict %s stands, budget capped at %s", f.Source, f.Held, f.Ceiling)
	case f.Band == "":
		return fmt.Sprintf("no fresh %s signal: the budget follows the load alone", f.Source)
	}
	return phrase.List(
		fmt.Sprintf("%s%s: slack %.2f", f.Source, phrase.If(f.App != "", " of "+f.App), f.Slack),
		phrase.If(f.Latency > 0, "latency "+f.Latency.Round(10*time.Microsecond).String()),
		phrase.If(f.Violated(), "target missed"),
		"verdict "+string(f.Band),
		phrase.If(f.Held != "", "the verdict "+string(f.Held)+" stands for a silent application"),
		phrase.If(f.Capped, "budget capped at "+f.Ceiling.String()),
		phrase.If(f.NotTheCause, "BE work is not the cause"))
}

func describePlatform(p stats.Platform) string {
	return phrase.List(
		"idle class "+cmp.Or(phrase.If(p.IdleClass, "on"), "off"),
		cmp.Or(phrase.If(p.HasRuntime(), "admission through "+p.Runtime), "no runtime"),
		fmt.Sprintf("cgroup %s with the %s driver", p.Cgroups, p.Driver))
}

// actionTable counts times back from the last tick, so that no two clocks meet.
func actionTable(status *stats.Status) stats.Table {
	if len(status.Actions) == 0 {
		return stats.Table{{fmt.Sprintf("No action in the last %.0f minutes.", stats.HistoryLength.Minutes())}}
	}
	table := stats.Table{{"AGO", "ACTION", "TIMES", "BUDGET", "REASON"}}
	for _, run := range status.Actions {
		ago := span(phrase.Age(run.First, status.Time), phrase.Age(run.Last, status.Time))
		budget := span(run.Lowest.String(), run.Highest.String())
		table = append(table, []string{ago, string(run.Action), strconv.Itoa(run.Count), budget, run.Reason})
	}
	return table
}

func span(from, to string) string { return from + phrase.If(to != from, " to "+to) }

func liveNote(pod stats.MeasuredPod, cpu *stats.CPU, status *stats.Status) stats.Condition {
	var clauses []string
	for _, c := range pod.Containers {
		limited := fmt.Sprintf(" of a quota of %v, and is throttled in %.0f%% of periods", c.Quota, c.Throttled)
		clauses = append(clauses, fmt.Sprintf("%s uses %v%s", c.Name, c.Use, phrase.If(c.Quota > 0, limited)))
	}
	clauses = append(clauses, fmt.Sprintf("%s is in %s mode, and its %d BE pods may use %v of %v (%s)",
		status.Node, status.Mode, status.BEPods, cpu.Budget, cpu.Pool, cpu.Reason))
	return stats.Condition{
		Reason: "CPUUse", Pod: stats.PodRef{Namespace: pod.Namespace, Name: pod.Name},
		Severity: stats.Info, Topic: stats.TopicLive, Message: strings.Join(clauses, "; "),
	}
}
