package memory

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
)

// surveyEvery bounds the age of the BE pods' figures on a node where nothing moves.
const surveyEvery = 30 * time.Second

// part implements [resource.Part].
type part struct {
	*shared
	// pods holds those that are BE or in the ledger, and have a cgroup.
	pods   map[*inventory.Pod]*pod
	sensor sensor
	timer  *time.Timer

	// expendable holds the pods of the last observation, in its order.
	expendable []*pod
	seen       policy.Observation
	looked     time.Time
	// surveyed is when every pod was last read, and atSurvey the node just after. The zero time asks for a survey.
	surveyed time.Time
	atSurvey policy.Node
	// err is why the last look failed.
	err error
}

// shared is what every pod needs of the node.
type shared struct {
	resource.Node
	options Options
	ledger  hold.Ledger[podRecord]
	// ctx ends the calls to the runtime. It is nil until the start.
	ctx  context.Context
	tick resource.Tick
	plan policy.Plan
	// active is false before the start, after the stop, and while the part is switched off.
	active              bool
	writable, killsFast bool

	// reclaiming lets one write reclaim at a time, and writes counts those that run or wait.
	reclaiming sync.Mutex
	writes     sync.WaitGroup
	reporter   reporter
}

// Open is a [resource.Opener].
func (o Options) Open(node resource.Node) (resource.Part, error) {
	m := &part{pods: map[*inventory.Pod]*pod{}, shared: &shared{
		Node: node, options: o, ledger: hold.Ledger[podRecord]{Holder: node.Holder, Folder: "memory"},
		writable: node.Cgroups.Writable(), killsFast: node.Cgroups.CanKill(),
	}}
	records, err := m.ledger.Load(node.Pods.All())
	if err != nil {
		return nil, err
	}
	for source, record := range records {
		if record.Exists() {
			m.pods[source] = newPod(m.shared, source, record)
		}
	}
	m.sensor, m.timer = sensor{options: o, kubepods: node.Cgroups.QoS(corev1.PodQOSGuaranteed)}, node.NewTimer(func(now time.Time) { m.look(now, false) })
	return m, nil
}

func (m *part) Close() {
	m.timer.Stop()
	m.writes.Wait()
	for _, p := range m.pods {
		p.close()
	}
	m.sensor.kubepods.Close()
}

func (m *part) Start(ctx context.Context, tick resource.Tick) {
	m.ctx = ctx
	if !m.Holder.KeepsCopies() {
		m.Audit(tick.Now)
	}
	m.advance(tick)
}

func (m *part) Sync(changed []*inventory.Pod, now time.Time) {
	for _, source := range changed {
		if p := m.follow(source, now); p != nil && p.record.Exists() {
			p.confine(now)
		}
	}
}

func (m *part) Tick(tick resource.Tick, record *stats.Record) {
	if m.advance(tick); m.active {
		record.Memory = m.report(tick.Now)
	}
}

// advance puts the settings in force, and looks.
func (m *part) advance(tick resource.Tick) {
	m.tick = tick
	if on := m.options.Settings().Protect; on != m.active {
		m.active, m.plan, m.surveyed = on, policy.Plan{}, time.Time{}
		m.Sync(m.Pods.All(), tick.Now)
	}
	if m.look(tick.Now, true); !m.active {
		m.rest(tick.Now)
	}
}

func (m *part) Urgent(time.Time) bool { return len(m.reporter.kills) > 0 }

// Stop gives every bound back, even to a successor: nobody would be there to raise one, or to kill.
func (m *part) Stop(now time.Time) {
	m.active = false
	m.rest(now)
	m.writes.Wait()
	m.rest(now)
}

// rest moves every pod a step towards what the kubelet had set.
func (m *part) rest(now time.Time) {
	m.timer.Stop()
	for source, p := range m.pods {
		p.endKill()
		p.confine(now)
		m.follow(source, now)
	}
}

func (m *part) Audit(time.Time) {
	for _, source := range m.Pods.All() {
		if p := m.pods[source]; source.Group != nil && (p == nil || !p.record.Exists()) {
			p = cmp.Or(p, newPod(m.shared, source, m.ledger.New(source)))
			if found, err := p.bound.Read(); err == nil && isBound(found) {
				p.record.Lost, m.pods[source] = true, p
			}
			p.group.Close()
		}
	}
}

func (m *part) Release(now time.Time) (left []error, mayFinish bool) {
	m.active = false
	m.rest(now)
	for _, p := range m.pods {
		if p.record.Exists() {
			left = append(left, fmt.Errorf("%s: %w", p.name(), cmp.Or(p.err, errWriting)))
			mayFinish = mayFinish || p.err == nil
		}
	}
	return left, mayFinish
}

// follow brings a pod in line with the inventory. It returns nil for one that is of no concern.
func (m *part) follow(source *inventory.Pod, now time.Time) *pod {
	p := m.pods[source]
	wanted := m.active && source.Group != nil && isBE(source)
	if p != nil && (p.of != source.Group || !wanted && !p.record.Exists()) {
		p.forget()
		delete(m.pods, source)
		p = nil
	}
	if p == nil && wanted {
		p = newPod(m.shared, source, m.ledger.New(source))
		m.pods[source], p.found = p, now
		p.read(now)
	}
	if p != nil {
		p.update(now)
	}
	return p
}

// look observes, decides and applies, and sets the time of the next look.
func (m *part) look(now time.Time, atTick bool) {
	if !m.active {
		return
	}
	plan, err := m.observe(now, atTick)
	if err != nil && m.err == nil {
		m.Log.Error("cannot measure memory, and so not protect it", "error", err)
	}
	m.plan, m.err, m.looked = plan, err, now
	m.reporter.note(plan.Action())
	m.killAll(plan.Kill, now)
	for _, p := range m.pods {
		if atTick || m.surveyed.Equal(now) && plan.Bounds.Urgent(p.use, p.bound.Left()) {
			p.confine(now)
		}
	}
	if next := m.tick.Now.Add(m.tick.Interval); err == nil && len(m.expendable) > 0 && now.Add(plan.Wait).Before(next) {
		m.timer.Reset(plan.Wait - time.Since(now))
	}
}

// observe reads the victims, then the whole, and then the BE pods if it must. In that order, what changes
// between two readings can delay a kill by a look, but not cause one.
func (m *part) observe(now time.Time, atTick bool) (policy.Plan, error) {
	for _, p := range m.expendable {
		p.followKill(now)
	}
	node, err := m.sensor.read(now)
	if err != nil {
		return policy.Plan{}, err
	}
	m.seen.Node, m.seen.Elapsed, m.seen.HardBounds = node, now.Sub(m.looked), m.Cgroups.Version == cgroups.V1
	if now.Sub(m.surveyed) < surveyEvery && !node.Differs(m.atSurvey, m.plan.Use.Target/16) && (!atTick || m.plan.Action() == stats.MemoryNone) {
		// What the BE pods have done since the last survey would pass for the services' doing.
		if plan := m.decide(now); len(plan.Kill) == 0 || !m.mayKill() {
			return plan, nil
		}
	}
	for _, p := range m.pods {
		p.read(now)
	}
	m.surveyed, m.atSurvey = now, node
	return m.decide(now), nil
}

func (m *part) decide(now time.Time) policy.Plan {
	clear(m.expendable) // Or the array would keep the pods that have gone.
	m.expendable, m.seen.Pods = m.expendable[:0], m.seen.Pods[:0]
	for _, p := range m.pods {
		if p.expendable() {
			m.expendable, m.seen.Pods = append(m.expendable, p), append(m.seen.Pods, p.describe(now))
		} else {
			p.endKill()
		}
	}
	return policy.Decide(policy.Settings{Headroom: m.options.Settings().Headroom, Suppress: m.tick.Suppress}, m.seen, m.plan.State)
}
