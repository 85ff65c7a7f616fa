package memory

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// moveStep is the least change for which pods are read between ticks: a quarter of the least room under a bound.
	moveStep = 8 * units.MiB
	// sweepEvery bounds the age of the pods' figures on a node where nothing moves.
	sweepEvery = 30 * time.Second
	// reviewEvery bounds it while memory is short, whatever the interval.
	reviewEvery = time.Second
	// podsPerLook is how many pods one look reads and bounds, unless they have moved. That takes a few milliseconds.
	// If more are due, the next look comes after backlogPause, in which the loop can have the lock.
	podsPerLook  = 16
	backlogPause = time.Millisecond
)

// looks is what one look leaves to the next.
type looks struct {
	// expendable and services hold the pods of the last observation, in its order.
	expendable, services []*pod
	seen                 policy.Observation
	looked               time.Time
	// swept is when every pod's total was last read, and reviewed when all pods were last marked as due.
	// reread is the same for those whose heap can grow unseen.
	swept, reread reading
	reviewed      time.Time
	// asksRead is when the pods whose cache another part has asked for were last marked as due.
	asksRead time.Time
	// err is why the last look failed.
	err error
}

// reading is the use of all pods at some time.
type reading struct {
	at  time.Time
	use cgroups.MemoryUse
}

// look observes, decides and applies, and sets the time of the next look.
func (m *part) look(now time.Time, atTick bool) {
	if !m.active {
		return
	}
	if use := m.plan.Use; use.Headroom < use.Target && len(m.expendable) > 0 {
		m.reporter.gap = max(m.reporter.gap, now.Sub(m.looked))
	}
	settings := m.settings()
	err := m.observe(now, atTick)
	resource.KeepError(&m.err, err, m.Log.Error, "cannot measure memory, and so not protect it")
	if err == nil {
		m.plan = policy.Decide(settings, m.seen, m.plan.State)
	} else {
		m.plan = policy.Plan{}
	}
	m.looked = now
	m.reporter.note(m.plan.Action())
	m.killAll(now)
	backlog := m.confineSome(now)
	if err == nil {
		m.askForCache(settings)
		m.trimCaches()
	}

	wait := m.plan.Wait
	if slices.ContainsFunc(m.expendable, (*pod).hasAsk) {
		wait = min(wait, policy.LongestStall)
	}
	switch {
	case backlog:
		m.timer.Reset(backlogPause)
	case err == nil && len(m.expendable) > 0 && wait < m.tick.Interval:
		m.timer.Reset(wait - m.clock().Sub(now))
	default:
		m.timer.Stop()
	}
}

func (m *part) settings() policy.Settings {
	settings := m.options.Settings()
	return policy.Settings{Headroom: settings.Headroom, Offered: settings.Offered, Suppress: m.tick.Suppress}
}

// observe reads the victims, then the whole, and then the pods that are due. In that order, what changes
// between two readings can delay a kill by a look, but not cause one.
func (m *part) observe(now time.Time, atTick bool) error {
	m.seen.Freed = 0
	for _, p := range m.pods.All {
		m.seen.Freed += p.followKill(now)
	}
	node, err := m.sensor.read(now)
	if err != nil {
		m.markDue(now, true)
		return err
	}
	m.seen.Node, m.seen.Now = node, now
	m.seen.HardBounds = m.sensor.v1
	// Where there is swap, the kernel may take a service's heap in place of its cache.
	m.seen.CanReclaim = m.reclaimer.works.Load() && m.Holder.Holding() && !m.sensor.hasSwap
	m.markDue(now, atTick)
	m.markAsked(now)
	m.readDue()
	m.describeAll(now)
	return nil
}

// markDue chooses the pods to read, and those whose bounds to check.
func (m *part) markDue(now time.Time, atTick bool) {
	all, bounds := m.seen.All, m.plan.Bounds
	short := m.plan.Action() != memstats.None
	old := now.Sub(m.swept.at) >= sweepEvery
	moved := (all.Held()-m.swept.use.Held()).Abs() > moveStep || (all.Cache-m.swept.use.Cache).Abs() > moveStep
	review := atTick || now.Sub(m.reviewed) >= reviewEvery+m.tick.Step/2
	// While the node only confines, a pod under a bound can do no harm that the whole would not show.
	onlyConfining := m.plan.Action() == memstats.Confine && !review
	sweep := short && !onlyConfining || old || moved
	// At its bound a pod's total stands still while its heap takes the place of its cache. Only the whole shows that.
	heapMoved := (all.Held() - m.reread.use.Held()).Abs() > bounds.Room/4
	reread := bounds.Room > 0 && heapMoved && now.Sub(m.reread.at) >= bounds.Every/2

	for _, p := range m.pods.All {
		if sweep || short && !isBound(p.bound.Left()) {
			p.readTotal(now)
		}
		if review {
			p.review(short, old)
		}
		if reread && p.hasCache() && p.Record.Exists() {
			p.unread = true
		}
	}
	if sweep {
		m.swept = reading{now, all}
	}
	if review {
		m.reviewed = now
	}
	if reread {
		m.reread = reading{now, all}
	}
}

func (p *pod) hasCache() bool { return p.use.Cache > reclaimStep }

// review marks a pod as due. old is set if the pods' totals had not been read for long.
func (p *pod) review(short, old bool) {
	cacheMatters := short || old || p.probe.Waiting()
	p.unread = p.unread || p.moved() > units.MiB || p.hasCache() && cacheMatters
	p.unchecked = p.unchecked || p.Record.Exists() || short && p.expendable()
}

// readDue leaves no pod for later that has moved: its change would pass for another's.
func (m *part) readDue() {
	left := podsPerLook
	for _, p := range m.pods.All {
		switch {
		case p.moved() > moveStep:
			p.read()
		case p.unread && left > 0:
			p.read()
			left--
		}
	}
}

func (m *part) describeAll(now time.Time) {
	// Or the arrays would keep the pods that have gone.
	clear(m.expendable)
	clear(m.services)
	clear(m.seen.Services)
	m.expendable, m.seen.Pods = m.expendable[:0], m.seen.Pods[:0]
	m.services, m.seen.Services = m.services[:0], m.seen.Services[:0]
	for _, p := range m.pods.All {
		if !p.expendable() {
			p.endKill()
			p.oomAt = 0
			m.services = append(m.services, p)
			m.seen.Services = append(m.seen.Services, policy.Service{Use: p.use, Entitled: p.entitled, Probe: &p.probe})
			continue
		}
		p.followOOM(now)
		m.expendable = append(m.expendable, p)
		m.seen.Pods = append(m.seen.Pods, p.describe(now))
	}
}

// confineSome takes the urgent bounds first, and reports whether any pod is still due.
func (m *part) confineSome(now time.Time) (backlog bool) {
	left := podsPerLook
	confine := func(p *pod) {
		if left > 0 {
			p.confine(now)
		}
		left--
	}
	for _, p := range m.pods.All {
		if p.boundIsUrgent(now) {
			confine(p)
		}
	}
	for _, p := range m.pods.All {
		switch {
		case p.unread && m.err == nil:
			backlog = true
		case p.unchecked:
			confine(p)
		}
	}
	return backlog || left < 0
}
