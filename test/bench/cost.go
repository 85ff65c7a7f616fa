package bench

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/test/bench/cost"
	"gleaner.dev/gleaner/test/rig"
)

// densePods is as many pods as the agent is designed for.
const densePods = 250

// measureCost fills the node with pods and leaves them there, so it comes last.
func measureCost(r *rig.Rig, plan Plan) *cost.Result {
	o := cost.Defaults()
	o.Labels, o.Annotations = plan.BE.Labels, plan.BE.Annotations
	if plan.Dense {
		o.Dense = densePods
	}
	for _, c := range plan.Added {
		if c.outside {
			o.Outsiders = append(o.Outsiders, cost.Outsider{Name: c.Name, Start: func() (int, func()) {
				agent := c.start(r)
				return agent.pid, agent.stop
			}})
		}
	}
	r.Logf("measuring cost and reaction time, with %d pods", o.HP+o.BE)
	return new(cost.Run(r, o))
}

func costTables(t *tables, c *cost.Result) {
	t.header("Agent", "CPU, millicores", "Resident, MiB", "of it anonymous", "Tick, ms", "Longest tick")
	footprint := func(name string, f cost.Footprint) {
		tick, longest := "", ""
		if f.Tick != nil {
			tick, longest = shortMilliseconds(f.Tick.P50), shortMilliseconds(f.Tick.Max)
		}
		t.row(name, spread{float64(f.CPU.Median), float64(f.CPU.Min), float64(f.CPU.Max)}.String(), short(float64(f.Resident)), short(float64(f.Anonymous)), tick, longest)
	}
	for _, f := range c.Footprints {
		footprint(f.Agent+", 110 pods, half BE", f)
	}
	if c.Dense != nil {
		footprint(fmt.Sprintf("%s, %d BE pods", c.Dense.Agent, densePods), *c.Dense)
	}
	t.header("To the idle class, from", "Samples", "p50, ms", "p99, ms")
	for _, r := range reactions(c) {
		t.row(r.from, fmt.Sprint(r.Samples), shortMilliseconds(r.P50), shortMilliseconds(r.P99))
	}
}

type reaction struct {
	from string
	cost.Latency
}

func reactions(c *cost.Result) []reaction {
	return []reaction{
		{"a label change", c.Reaction.Label},
		{"the pod's cgroup, one pod at a time", c.Reaction.Single.FromPod}, {"the sandbox's cgroup, one pod at a time", c.Reaction.Single.FromSandbox},
		{"the pod's cgroup, in a burst", c.Reaction.Burst.FromPod}, {"the sandbox's cgroup, in a burst", c.Reaction.Burst.FromSandbox},
	}
}

func costVerdicts(c *cost.Result) []Verdict {
	f := c.Footprints[0]
	verdicts := []Verdict{
		{"110 pods", "at most 3 millicores", short(float64(f.MeanCPU)), metIf(f.MeanCPU <= 3)},
		{"110 pods", "at most 40 MiB", short(float64(f.Resident)), metIf(f.Resident <= 40)},
	}
	if c.Dense != nil {
		verdicts = append(verdicts, Verdict{"250 pods", "a tick under 2 ms", shortMilliseconds(c.Dense.Tick.P50), metIf(c.Dense.Tick.P50 < 2*time.Millisecond)})
	}
	for _, r := range reactions(c) {
		verdicts = append(verdicts, Verdict{"from " + r.from, "idle in under 100 ms at p99", shortMilliseconds(r.P99), metIf(r.Samples > 0 && r.P99 < 100*time.Millisecond)})
	}
	return verdicts
}

func shortMilliseconds(d time.Duration) string { return short(inMilliseconds(d)) }
