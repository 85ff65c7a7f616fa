package bench

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/test/bench/cost"
	"gleaner.dev/gleaner/test/rig"
)

// The targets of the agent's cost.
const (
	// costBaseline is the release 0.2.0, of whose CPU time the agent may take mostOfBaseline.
	costBaseline   = "3905c4d"
	mostOfBaseline = 0.5

	mostAtRest   cost.Millicores = 3
	mostResident cost.MiB        = 40

	longestTick     = 2 * time.Millisecond
	slowestReaction = 100 * time.Millisecond
)

// measureCost fills the node with pods and leaves them there, so it comes last.
func measureCost(r *rig.Rig, plan Plan) *cost.Result {
	o := *plan.Cost
	o.Labels = plan.BE.Labels
	o.Annotations = plan.BE.Annotations
	for _, c := range plan.Added {
		if c.outside {
			o.Outsiders = append(o.Outsiders, cost.Outsider{Name: c.Name, Start: func() (int, func()) {
				agent := c.start(r)
				return agent.pid, agent.stop
			}})
		}
	}
	return new(cost.Run(r, o))
}

func costTables(t *tables, c *cost.Result) {
	if len(c.Cases) > 0 {
		t.header("Case", "Agent", "CPU time a turn, ms", "Millicores", "× the baseline's CPU time",
			"Wake-ups a second", "Resident, MiB", "of it anonymous")
	}
	for _, each := range c.Cases {
		ratio := ""
		if each.Baseline != nil {
			ratio = costRatio(each).String()
		}
		t.footprintRow(each.Title, each.Gleaner, ratio)
		if each.Baseline != nil {
			t.footprintRow(each.Title, *each.Baseline, "")
		}
		for _, outsider := range each.Outsiders {
			t.footprintRow(each.Title, outsider, "")
		}
	}
	if c.Reaction != nil {
		t.header("To the idle class, from", "Samples", "p50, ms", "p99, ms")
	}
	for _, r := range reactions(c.Reaction) {
		t.row(r.from, fmt.Sprint(r.Samples), shortMilliseconds(r.P50), shortMilliseconds(r.P99))
	}
}

func (t *tables) footprintRow(title string, f cost.Footprint, ratio string) {
	rate := spreadOver(f.Turns, func(turn cost.Turn) float64 { return float64(turn.Rate()) })
	wakeUps := spreadOver(f.Turns, cost.Turn.WakeUpRate)
	largest := f.Largest()
	t.row(title, f.Agent, spreadOf(cpuTimes(f)).String(), rate.String(), ratio,
		short(wakeUps.median), short(float64(largest.Resident)), short(float64(largest.Anonymous)))
}

// cpuTimes returns each turn's, in milliseconds.
func cpuTimes(f cost.Footprint) (times []float64) {
	for _, turn := range f.Turns {
		times = append(times, inMilliseconds(turn.CPU))
	}
	return times
}

// costRatio pairs the two agents' turns of each round.
func costRatio(c cost.Comparison) Ratio { return ratioOf(cpuTimes(c.Gleaner), cpuTimes(*c.Baseline)) }

type reaction struct {
	from string
	cost.Latency
}

func reactions(r *cost.Reaction) []reaction {
	if r == nil {
		return nil
	}
	return []reaction{
		{"a label change", r.Label},
		{"the pod's cgroup, one pod at a time", r.Single.FromPod},
		{"the sandbox's cgroup, one pod at a time", r.Single.FromSandbox},
		{"the pod's cgroup, in a burst", r.Burst.FromPod},
		{"the sandbox's cgroup, in a burst", r.Burst.FromSandbox},
	}
}

func costVerdicts(c *cost.Result, confidence Confidence) (verdicts []Verdict) {
	for _, each := range c.Cases {
		verdicts = append(verdicts, footprintVerdicts(each, confidence)...)
	}
	for _, r := range reactions(c.Reaction) {
		target := fmt.Sprintf("idle in under %d ms at p99", slowestReaction.Milliseconds())
		quick := r.Samples > 0 && r.P99 < slowestReaction
		verdicts = append(verdicts, Verdict{"from " + r.from, target, shortMilliseconds(r.P99), metIf(quick)})
	}
	return verdicts
}

func footprintVerdicts(c cost.Comparison, confidence Confidence) (verdicts []Verdict) {
	add := func(target, measured string, outcome Outcome) {
		verdicts = append(verdicts, Verdict{c.Title, target, measured, outcome})
	}
	if c.Tick != nil {
		target := fmt.Sprintf("a tick under %d ms", longestTick.Milliseconds())
		add(target, shortMilliseconds(c.Tick.P50), metIf(c.Tick.P50 < longestTick))
		return verdicts
	}
	if c.Case == cost.Sleeping {
		mean := c.Gleaner.Mean()
		add(fmt.Sprintf("at most %v millicores", mostAtRest), short(float64(mean)), metIf(mean <= mostAtRest))
	}
	resident := c.Gleaner.Largest().Resident
	add(fmt.Sprintf("at most %v MiB", mostResident), short(float64(resident)), metIf(resident <= mostResident))
	if c.Baseline != nil && c.Baseline.Agent == costBaseline {
		ratio := costRatio(c)
		add("half of "+costBaseline+"'s CPU time", ratio.String()+" ×", ratio.atMost(mostOfBaseline, confidence))
	}
	return verdicts
}

func shortMilliseconds(d time.Duration) string { return short(inMilliseconds(d)) }
