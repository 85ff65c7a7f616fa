package memory

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// killsKept is how many kills the status shows.
const killsKept = 5

var steps = []memstats.Action{memstats.None, memstats.Confine, memstats.Close, memstats.Killing}

// reporter keeps what happens between two ticks.
type reporter struct {
	// step is the strongest, as an index into steps.
	step        int
	kills, last []memstats.Kill
	count       int64
	freed       units.Bytes
	// killErr is why the last kill failed.
	killErr error
	// gap is the longest time between two looks while headroom is below its minimum.
	gap time.Duration
}

func (r *reporter) note(action memstats.Action) { r.step = max(r.step, slices.Index(steps, action)) }

func (r *reporter) killed(log *slog.Logger, kill memstats.Kill) {
	log.Warn("killed a best-effort pod", "pod", kill.Namespace+"/"+kill.Name, "held", kill.Held, "reason", kill.Why)
	r.kills = append(r.kills, kill)
	r.count++
	r.freed += kill.Held
	r.last = append(slices.Clone(r.last[max(len(r.last)+1-killsKept, 0):]), kill)
}

func (m *part) report(now time.Time) *memstats.Figures {
	r := &m.reporter
	if m.plan.Use.Shortfall == 0 { // With no more kills to try, nothing else would end it.
		r.killErr = nil
	}
	report := &memstats.Figures{
		Action: steps[r.step], Kills: r.count, Freed: r.freed, LastKills: r.last, NewKills: r.kills, LongestGap: r.gap,
		CacheTaken: units.Bytes(m.reclaimer.taken.Load()), Problem: m.problem(),
	}
	report.Protected = report.Problem == ""
	r.step = 0
	r.kills = nil
	r.gap = 0
	for _, kill := range report.NewKills {
		m.Accounts.Add(stats.NamespaceUse{Namespace: kill.Namespace, Kills: 1})
	}
	if m.err != nil {
		return report
	}
	var be, hp cgroups.MemoryUse
	for _, p := range m.pods.All {
		if p.isBE() {
			be = be.Plus(p.use)
			charge := p.workingSet(now).For(m.tick.Elapsed)
			m.Accounts.Add(stats.NamespaceUse{Namespace: p.spec.Namespace, Memory: charge})
		} else {
			hp = hp.Plus(p.use)
		}
		if p.Record.Exists() && isBound(p.bound.Left()) {
			report.Confined++
		}
		if p.pinned.Stuck(now) {
			report.Pinned = append(report.Pinned, p.victim(p.pinned.Amount))
		}
	}
	slices.SortFunc(report.Pinned, func(a, b memstats.Victim) int { return cmp.Compare(a.UID, b.UID) })
	use := m.plan.Use
	use.HPWorkingSet, use.HPCache = hp.WorkingSet(), hp.Cache
	use.BEWorkingSet, use.BECache = be.WorkingSet(), be.Cache
	report.Use = &use
	report.Held = make(map[types.UID]units.Bytes, len(m.expendable))
	for i, p := range m.expendable {
		report.Held[p.spec.UID] = m.seen.Pods[i].Use.Held()
	}
	report.Evict = m.plan.Evict
	if use.Shortfall > 0 {
		for _, i := range m.plan.EvictionOrder(m.seen.Pods) {
			report.Victims = append(report.Victims, m.expendable[i].victim(m.seen.Pods[i].Use.Held()))
		}
	}
	return report
}

func (m *part) problem() string {
	switch canKill := m.killsFast || m.options.Runtime != nil; {
	case m.err != nil:
		return "it cannot be measured: " + m.err.Error()
	case !canKill && !m.writable:
		return "BE pods can be neither confined nor killed: " + stats.ReadOnly + ", and there is no runtime socket"
	case !canKill:
		return "BE pods cannot be killed: that takes the runtime's socket, or cgroup v2 on Linux 5.14"
	case m.reporter.killErr != nil:
		return "a kill failed: " + m.reporter.killErr.Error()
	case !m.writable:
		return "BE pods cannot be confined: " + stats.ReadOnly
	}
	for _, p := range m.pods.All {
		if p.Err != nil {
			return p.Name() + " cannot be confined: " + p.Err.Error()
		}
	}
	return ""
}
