package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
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
	addMemory(&g, s)
	addDisks(&g, s)
	g.row("Feedback:", describeFeedback(s.Feedback))
	if sources := s.Sources; sources.OK+sources.Waiting+sources.Failing > 0 {
		g.row("Sources:", fmt.Sprintf("%d ok, %d waiting for samples, %d failing", sources.OK, sources.Waiting, sources.Failing))
	}
	for _, app := range s.Sources.Apps {
		g.row("SLO:", describeApp(app))
	}
	if i := s.Influx; i != nil && i.Problem == "" {
		g.row("Stats:", fmt.Sprintf("%s to %q at %s", cmp.Or(when(i.Written, "written"), "yet to be written"), i.Bucket, i.URL))
	}
	g.row("Cluster:", describeCluster(s.Cluster))
	g.row("Offers:", describeOffers(s))
	if s.Config.Reloads > 0 {
		g.row("Config:", fmt.Sprintf("reloads: %d", s.Config.Reloads))
	}
	g.row("Levers:", describePlatform(s.Platform))
	for _, fallback := range s.Platform.Fallbacks {
		g.row("Fallback:", fallback)
	}
	g.row("Pods:", fmt.Sprintf("%d HP, %d BE", s.HPPods, s.BEPods))
	for _, pod := range s.Pods {
		if pod.Shortage != nil {
			g.row("Short:", pod.Namespace+"/"+pod.Name+" "+pod.Shortage.String())
		}
	}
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

func describeApp(a stats.App) string {
	name := cmp.Or(when(a.Pod != "", a.Namespace+"/"+a.Pod), a.Name)
	if !a.Measured {
		return fmt.Sprintf("%s: no signal, target %v", name, a.Target)
	}
	return fmt.Sprintf("%s: latency %v, target %v, slack %.2f", name, a.Latency.Round(10*time.Microsecond), a.Target, a.Slack)
}

func describeCluster(c stats.Cluster) string {
	return list(
		cmp.Or(when(c.Open, "open"), "closed")+" to more BE pods",
		when(c.Evictions > 0, fmt.Sprintf("evictions: %d", c.Evictions)),
		when(c.Errors > 0, fmt.Sprintf("%d of %d writes failed", c.Errors, c.Writes)))
}

func describeOffers(s *stats.Status) string {
	if s.Mode == string(controller.Observe) {
		return "none in observe mode"
	}
	c := s.Cluster
	if c.Withheld != nil {
		return "none, because " + c.Withheld.Why
	}
	text := describeOffer("CPU", c.BatchCPU, c.CPUOffer) + "; " + describeOffer("memory", c.BatchMemory, c.MemoryOffer)
	if o := c.PodsOffer; o != nil {
		text += fmt.Sprintf("; %d pod slots (%s)", c.BatchPods, list(fmt.Sprintf("%d taken, %d more kept for services", o.Requested, o.Reserved), o.Why))
	}
	return text
}

func describeOffer[T ~int64](name string, amount T, o *stats.Offer[T]) string {
	switch {
	case o == nil && amount == 0:
		return "no batch " + name
	case o == nil: // An agent of the first release gives only the amount.
		return fmt.Sprintf("%v of batch %s", amount, name)
	}
	return fmt.Sprintf("%v of batch %s (%s)", amount, name, list(fmt.Sprintf("pods ask for %v", o.Requested),
		when(o.Excess > 0, fmt.Sprintf("best-effort pods count for %v more", o.Excess)),
		when(o.Reserved > 0, fmt.Sprintf("%v kept for new services", o.Reserved)),
		when(o.Withdrawn, "withdrawn until they ask for less"), o.Why))
}

// offerCell is what pods ask for, out of the offer.
func offerCell[T ~int64](amount T, o *stats.Offer[T]) string {
	if o == nil {
		return "-"
	}
	return fmt.Sprintf("%v/%v", o.Requested, amount)
}

func orDash(text string) string { return cmp.Or(text, "-") }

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

func quotaCell(quota units.Millicores) string { return orDash(when(quota > 0, quota.String())) }

func printFleet(out io.Writer, answers []fleet.Answer) error {
	var g grid
	g.row("NODE", "MODE", "LOAD", "HP", "BE", "BUDGET", "BE PODS", "SLACK", "OPEN", "HEADROOM", "BATCH CPU", "BATCH MEMORY", "NOTE")
	for _, answer := range answers {
		s := answer.Status
		if s == nil {
			g.row(answer.Node, "-", "-", "-", "-", "-", "-", "-", "-", "-", "-", "-", answer.Error)
			continue
		}
		total, hp, be := "-", "-", "-"
		if l := s.Load; l != nil {
			total, hp, be = fmt.Sprintf("%.0f%%", l.Total), fmt.Sprintf("%.0f%%", l.HP), fmt.Sprintf("%.0f%%", l.BE)
		}
		headroom := "-"
		if s.Memory != nil && s.Memory.Use != nil {
			headroom = s.Memory.Use.Headroom.String()
		}
		g.row(answer.Node, s.Mode, total, hp, be, s.Budget.String(), strconv.Itoa(s.BEPods),
			orDash(when(s.Feedback.Rung != "", fmt.Sprintf("%.2f", s.Feedback.Slack))), cmp.Or(when(s.Cluster.Open, "yes"), "no"), headroom,
			offerCell(s.Cluster.BatchCPU, s.Cluster.CPUOffer), offerCell(s.Cluster.BatchMemory, s.Cluster.MemoryOffer), noteOn(s))
	}
	return g.writeTo(out)
}

// noteOn is a node's first problem or, if it has none, why it offers nothing, or else the reason for its budget.
func noteOn(s *stats.Status) string {
	troubles := s.Troubles()
	if len(troubles) == 0 && s.Cluster.Withheld != nil {
		return "no offers, because " + s.Cluster.Withheld.Why
	}
	if len(troubles) == 0 {
		return s.Reason
	}
	return troubles[0].Text + when(len(troubles) > 1, fmt.Sprintf(" (and %d more)", len(troubles)-1))
}
