package cpu

import (
	"cmp"
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// missingGrace covers the time for which a pod's status still shows a container that has gone.
const missingGrace = 10 * time.Second

// reporter keeps what one report needs of the last.
type reporter struct {
	feedback  stats.Feedback
	reclaimed units.CPUSeconds
}

// troubles is what is known of why a pod is not held back.
type troubles struct {
	// missing is a running container without a cgroup, and missingSince when that was first seen.
	missing      string
	missingSince time.Time
	// logged is the last reason that was.
	logged string
}

func (r *reporter) report(s *shared, pods []*pod, seen policy.Observation, load *stats.Load) stats.CPU {
	plan := &s.plan
	s.counters.RuntimeCalls, s.counters.RuntimeErrors = s.calls.made.Load(), s.calls.failed.Load()
	s.counters.Actions.Add(plan.Action)
	report := stats.CPU{
		Load: load, Target: s.policySettings().Target, Action: plan.Action, Reason: plan.Reason,
		Size: s.size, Pool: seen.Pool, Budget: plan.Budget, Reclaimed: r.reclaimed,
		Feedback: r.describeFeedback(s, seen.Verdict.Verdict), PodMetrics: s.settings.PodMetrics,
		Platform: stats.Platform{
			Cgroups: string(s.Cgroups.Version), Driver: string(s.Cgroups.Driver), IdleClass: s.can.Idle,
			Runtime: s.runtimeName(), RuntimeUp: s.can.Runtime && s.calls.down == nil, Fallbacks: s.can.Fallbacks,
		},
		Pods: make([]stats.Pod, 0, len(seen.Pods)),
	}
	for _, pod := range plan.Pods {
		for _, quota := range pod.Quotas {
			report.BEQuota += units.Microseconds(quota) * s.settings.Policy.Period / units.Microseconds(units.Core)
		}
	}
	for _, p := range pods {
		if p.isBE() {
			report.Pods = append(report.Pods, p.describe(seen))
		}
	}
	if plan.Action != stats.None {
		s.Log.Debug("the budget changed", "action", plan.Action, "budget", plan.Budget, "reason", plan.Reason)
	}
	if !s.can.Holding {
		s.accounts.sinceTick = 0
	}
	policy.Summarize(&report, s.accounts.sinceTick)
	r.reclaimed = report.Reclaimed
	s.accounts.sinceTick = 0
	return report
}

// describeFeedback also logs the turns that an operator would ask about.
func (r *reporter) describeFeedback(s *shared, verdict stats.Verdict) stats.Feedback {
	f, before := s.plan.Feedback, r.feedback
	f.Source, f.App = verdict.Source, verdict.App
	f.Slack, f.Latency = verdict.Slack, verdict.Latency
	switch {
	case f.Verdict() == stats.Disabled && before.Verdict() != stats.Disabled:
		s.Log.Warn("an SLO is missed by far; BE work is disabled", "app", f.App, "latency", f.Latency)
	case f.Verdict() != stats.Disabled && before.Verdict() == stats.Disabled:
		s.Log.Info("BE work is enabled again")
	case f.NotTheCause && !before.NotTheCause:
		s.Log.Warn("slack does not recover with BE work at its minimum: its CPU is not the cause, and is given back",
			"source", f.Source, "app", f.App)
	}
	r.feedback = f
	return f
}

func (p *pod) describe(seen policy.Observation) stats.Pod {
	out := stats.Pod{
		Namespace: p.spec.Namespace, Name: p.spec.Name, QoS: p.Source.QoS, Use: p.use,
		Held: p.Record.Data != nil && p.shouldHold(), NotEnforced: p.whyNotEnforced(p.tick.Now),
		Idle: p.priority.Left().idle, Starved: p.starved, CanEscape: p.spec.Privileged,
	}
	for _, k := range p.containers {
		if k.running() {
			out.Containers = append(out.Containers, stats.Container{
				Name: k.name, Use: k.use, Quota: k.quota, Throttled: k.throttled, Exclusive: k.exclusive,
			})
		}
	}
	if p.shortage.Lasting && out.Held {
		out.Shortage = p.shortage.Report(policy.CauseOfShortage(p.policySettings(), seen, p.plan, out.Containers))
	}
	slices.SortFunc(out.Containers, func(a, b stats.Container) int { return cmp.Compare(a.Name, b.Name) })
	return out
}

// whyNotEnforced also logs each new reason once.
func (p *pod) whyNotEnforced(now time.Time) string {
	if p.Err != nil {
		return p.Err.Error()
	}
	t := &p.troubles
	if id := p.withoutCgroup(); id != t.missing {
		t.missing, t.missingSince = id, now
	}
	reason := p.unenforceable()
	if reason == "" && t.missing != "" && now.Sub(t.missingSince) >= missingGrace {
		reason = "a running container's processes cannot be found in a cgroup of its own, so no quota holds them"
	}
	for _, k := range p.containers {
		if reason == "" && k.state == direct && !p.can.Writable {
			reason = stats.ReadOnly + ", and the runtime cannot update container " + k.name
		}
	}
	if reason != "" && reason != t.logged {
		t.logged = reason
		p.Log.Warn("a best-effort pod is not held back", "pod", p.Name(), "reason", reason)
	}
	return reason
}

// withoutCgroup returns the id of a container that the API server calls running, and whose processes
// are not in a cgroup of its own, or "". Under a sandboxed runtime there is no such cgroup, or it
// stays empty while the pod's is busy.
func (p *pod) withoutCgroup() string {
	if !p.Source.Listed || p.spec.Terminating {
		return ""
	}
	elsewhere := p.use
	for _, k := range p.containers {
		elsewhere -= k.use
	}
	runsElsewhere := elsewhere > max(policy.Noticeable, p.use/2)
	for _, spec := range p.spec.Containers {
		if spec.ID != "" && (runsElsewhere || p.container(spec.ID) == nil) {
			return spec.ID
		}
	}
	return ""
}
