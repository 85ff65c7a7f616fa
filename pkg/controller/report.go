package controller

import (
	"cmp"
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// missingGrace covers the time for which a pod's status still shows a container that has gone.
const missingGrace = 10 * time.Second

func (c *Controller) report(now time.Time, seen policy.Observation, load *stats.Load) {
	c.counters.RuntimeCalls, c.counters.RuntimeErrors = c.calls.made.Load(), c.calls.failed.Load()
	c.counters.Actions.Add(c.plan.Action)
	record := &stats.Record{
		Time: now, Node: c.config.Node, Cycle: c.cycle, Mode: string(c.mode), Interval: c.config.Settings.Interval,
		HPPods: c.snapshot.HP, BEPods: c.snapshot.BE, Counters: c.counters,
	}
	record.CPU = stats.CPU{
		Reclaimed: c.reclaimed, Load: load, Target: c.plan.Target, Action: c.plan.Action, Reason: c.plan.Reason,
		Size: c.nodeSize(), PodMetrics: c.config.Settings.PodMetrics,
		Pool: seen.Pool, Budget: c.plan.Budget,
		Feedback: c.describeFeedback(seen.Signal), Usage: c.measureUsage(now), Pods: make([]stats.Pod, 0, len(c.pods)),
		Platform: stats.Platform{
			Cgroups: string(c.tree.Version), Driver: string(c.tree.Driver), IdleClass: c.levers.idle,
			Runtime: c.levers.runtime, RuntimeUp: c.config.Runtime != nil && c.runtimeErr == nil, Fallbacks: c.levers.fallbacks,
		},
	}
	for _, plan := range c.plan.Pods {
		for _, quota := range plan.Quotas {
			record.BEQuota += units.Microseconds(quota) * c.config.Settings.Period / units.Microseconds(units.Core)
		}
	}
	for _, p := range c.byName() {
		if p.spec.Class == podtracker.BE {
			record.Pods = append(record.Pods, c.describe(p, now))
		}
	}
	if c.plan.Action != stats.None {
		c.log.Debug("the budget changed", "action", c.plan.Action, "budget", c.plan.Budget, "reason", c.plan.Reason)
	}
	if c.mode == Observe {
		seen.Elapsed = 0
	}
	policy.Summarize(&record.CPU, seen.Elapsed)
	c.reclaimed = record.Reclaimed
	record.Took = time.Since(now)
	c.config.Report(record)
}

// describeFeedback also logs the turns that an operator would ask about.
func (c *Controller) describeFeedback(signal resource.Signal) stats.Feedback {
	f := c.plan.Feedback
	out := stats.Feedback{Source: signal.Source, Rung: f.Rung, Held: f.Held, Capped: f.Capped, Ceiling: f.Ceiling, NotTheCause: f.NotTheCause, NeverMet: f.NeverMet}
	if f.Rung != "" {
		out.App, out.Slack, out.Latency = signal.App, signal.Slack, signal.Latency
	}
	switch before := c.reported; {
	case f.Verdict() == stats.Disabled && before.Verdict() != stats.Disabled:
		c.log.Warn("an SLO is missed by far; BE work is disabled", "app", out.App, "latency", out.Latency)
	case f.Verdict() != stats.Disabled && before.Verdict() == stats.Disabled:
		c.log.Info("BE work is enabled again")
	case f.NotTheCause && !before.NotTheCause:
		c.log.Warn("slack does not recover with BE work at its minimum: its CPU is not the cause, and is given back", "source", out.Source, "app", out.App)
	}
	c.reported = f
	return out
}

func (c *Controller) describe(p *pod, now time.Time) stats.Pod {
	out := stats.Pod{
		Namespace: p.spec.Namespace, Name: p.spec.Name, QoS: p.spec.QoS, Use: p.use,
		Held: p.entry != nil && c.shouldHold(p), NotEnforced: c.whyNotEnforced(p, now),
		Idle: p.priority.idle, Starved: p.starved, CanEscape: p.spec.Privileged,
	}
	for _, k := range p.containers {
		if k.name != "" && !k.exited {
			out.Containers = append(out.Containers, stats.Container{Name: k.name, Use: k.use, Quota: k.quota, Throttled: k.throttled, Exclusive: k.exclusive})
		}
	}
	slices.SortFunc(out.Containers, func(a, b stats.Container) int { return cmp.Compare(a.Name, b.Name) })
	return out
}

// whyNotEnforced also logs each new reason once.
func (c *Controller) whyNotEnforced(p *pod, now time.Time) string {
	if p.err != nil {
		return p.err.Error()
	}
	if id := p.withoutCgroup(); id != p.missing {
		p.missing, p.missingSince = id, now
	}
	reason := c.unenforceable(p)
	if reason == "" && p.missing != "" && now.Sub(p.missingSince) >= missingGrace {
		reason = "a running container's processes cannot be found in a cgroup of its own, so no quota holds them"
	}
	for _, k := range p.containers {
		if reason == "" && k.direct && !c.levers.writable {
			reason = "the cgroup tree is read-only, and the runtime cannot update container " + k.name
		}
	}
	if reason != "" && reason != p.reported {
		p.reported = reason
		c.log.Warn("a best-effort pod is not held back", "pod", p.name(), "reason", reason)
	}
	return reason
}
