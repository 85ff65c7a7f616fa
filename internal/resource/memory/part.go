package memory

import (
	"context"
	"sync"
	"time"

	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/stats"
)

// part implements [resource.Part].
type part struct {
	*shared
	// pods holds all that have a cgroup while the part is on, and else those in the ledger.
	pods resource.Follower[podRecord, *pod]
	// timer starts the looks between ticks, on a goroutine of its own.
	timer *time.Timer
	clock func() time.Time
	looks
	reclaimer reclaimer
}

// shared is what every pod needs of the node.
type shared struct {
	// mu guards the part and its pods. The inventory and the accounts are the loop's, and no look touches them.
	mu sync.Mutex
	resource.Node
	options Options
	sensor  sensor
	// ctx ends the calls to the runtime. It is nil until the start.
	ctx  context.Context
	tick resource.Tick
	plan policy.Plan
	// active is false before the start, after the stop, and while the part is switched off.
	active              bool
	writable, killsFast bool
	// unannounced holds the pods whose kill has begun or ended, until the other parts have been told.
	unannounced []*pod

	// reclaiming lets one bound reclaim at a time, and writes counts all writes that run or wait.
	reclaiming sync.Mutex
	writes     sync.WaitGroup
	reporter   reporter
}

// Open reads the part's share of the ledger.
func (o Options) Open(node resource.Node) (resource.Part, error) {
	m := &part{clock: time.Now, shared: &shared{
		Node:      node,
		options:   o,
		sensor:    newSensor(o, node.Cgroups),
		writable:  node.Cgroups.Writable(),
		killsFast: node.Cgroups.CanKill(),
	}}
	m.reclaimer.works.Store(node.Cgroups.CanReclaim())
	m.pods = resource.Follower[podRecord, *pod]{
		Folder:  "memory",
		Failure: "cannot change a pod's memory bound; trying again at every tick",
		Wants:   func(source *inventory.Pod) bool { return m.active && source.Group != nil },
		New:     m.newPod,
		End:     (*pod).forget,
	}
	if err := m.pods.Open(node); err != nil {
		return nil, err
	}
	m.timer = time.AfterFunc(time.Hour, m.lookBetweenTicks)
	m.timer.Stop()
	return m, nil
}

// unlock ends a call from the loop. It tells the other parts of kills, so that none slows a victim's exit.
func (m *part) unlock() {
	var changed []*inventory.Pod
	for _, p := range m.unannounced {
		changed = append(changed, m.Pods.SetDying(p.Source, p.kill != nil)...)
	}
	m.unannounced = nil
	m.mu.Unlock()
	m.Announce(changed)
}

func (m *part) lookBetweenTicks() {
	m.mu.Lock()
	m.look(m.clock(), false)
	news := len(m.unannounced) > 0
	m.mu.Unlock()
	if news {
		m.Post(func(time.Time) {
			m.mu.Lock()
			m.unlock()
		})
	}
}

func (m *part) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.active = false
	m.timer.Stop()
	m.writes.Wait()
	for _, p := range m.pods.All {
		p.unwatchOOM()
		p.closeContainers()
	}
	m.pods.Close()
	m.sensor.close()
}

func (m *part) Start(ctx context.Context, tick resource.Tick) {
	if !m.Holder.KeepsCopies() {
		m.Audit(tick.Now)
	}
	m.mu.Lock()
	defer m.unlock()
	m.ctx = ctx
	m.advance(tick)
}

func (m *part) Sync(changed []*inventory.Pod, now time.Time) {
	for _, source := range changed { // A look may come between any two.
		m.mu.Lock()
		m.sync(source, now)
		m.unlock()
	}
}

func (m *part) sync(source *inventory.Pod, now time.Time) {
	p := m.follow(source, now)
	if p == nil {
		return
	}
	if p.hasAsk() && m.active {
		p.read()
		m.timer.Reset(0)
	}
	if p.Record.Exists() {
		p.confine(now)
	}
}

func (m *part) Tick(tick resource.Tick) stats.Report {
	m.mu.Lock()
	defer m.unlock()
	m.advance(tick)
	if !m.active {
		return memstats.Off
	}
	return m.report(m.looked).Report(!m.Holder.Holding())
}

// advance puts the settings in force, and looks.
func (m *part) advance(tick resource.Tick) {
	m.tick = tick
	if on := m.options.Settings().Protect; on != m.active {
		m.active = on
		m.plan, m.looks = policy.Plan{}, looks{}
		for _, source := range m.Pods.All() {
			m.sync(source, tick.Now)
		}
	}
	if !m.active {
		m.rest(tick.Now)
		return
	}
	// The parts before this one have taken their time, and there may have been looks since the tick began.
	m.look(m.clock(), true)
}

func (m *part) Urgent(time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.reporter.kills) > 0
}

// Stop gives every bound back, even to a successor: nobody would be there to raise one, or to kill.
func (m *part) Stop(now time.Time) {
	m.mu.Lock()
	defer m.unlock()
	m.active = false
	m.rest(now)
	m.writes.Wait()
	m.rest(now)
}

// rest moves every pod a step towards what the kubelet had set.
func (m *part) rest(now time.Time) {
	m.timer.Stop()
	for source, p := range m.pods.All {
		p.endKill()
		p.confine(now)
		m.follow(source, now)
	}
}

func (m *part) Audit(time.Time) {
	m.mu.Lock()
	defer m.unlock()
	m.pods.Audit(func(p *pod) {
		found, err := p.bound.Read()
		p.Record.Lost = err == nil && isBound(found)
	})
}

func (m *part) Release(now time.Time) (left []error, mayFinish bool) {
	m.mu.Lock()
	defer m.unlock()
	m.active = false
	m.rest(now)
	for _, p := range m.pods.All {
		mayFinish = mayFinish || p.Record.Exists() && p.Err == nil
	}
	return m.pods.Unreleased(func(*pod) error { return errWriting }), mayFinish
}

// follow brings a pod in line with the inventory. It returns nil for one that is of no concern.
func (m *part) follow(source *inventory.Pod, now time.Time) *pod {
	p, isNew := m.pods.Follow(source)
	if isNew {
		p.found = now
		p.read()
	}
	if p != nil {
		p.update(now)
	}
	return p
}
