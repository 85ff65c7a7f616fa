package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

const (
	// backlog holds the records of the time that a request may hang.
	backlog = 32
	// A record stands for no more time than this, or two intervals: one late tick is not lasting evidence.
	maxElapsed = 15 * time.Second
)

// Pods knows the node's pods.
type Pods interface {
	Snapshot() podtracker.Snapshot
}

// Options are all that an Actor is told.
type Options struct {
	Settings Settings
	Cluster  *rest.Config
	// Node must be watched already.
	Node   *kube.Node
	Pods   Pods
	Logger *slog.Logger
}

// Actor turns records into requests to the API server. It has no timer: records drive it.
type Actor struct {
	node *kube.Node
	core *rest.RESTClient
	pods Pods
	log  *slog.Logger
	now  func() time.Time

	records   chan *stats.Record
	settings  atomic.Pointer[Settings]
	published atomic.Pointer[stats.Cluster]
	advice    atomic.Pointer[[]Advice]
	// evicted holds the namespaces of the evictions that no record has yet.
	evicted chan string

	// The rest belongs to Run.
	last    tick
	gate    gate
	offers  offers
	evictor evictor
	events  notices

	label             mark
	eventPace         pace
	outdated, written *corev1.Node
	// failing holds the kinds of write that fail, and whether for lack of permission.
	failing map[string]bool
	state   stats.Cluster
	// measured is when state.Capacity was.
	measured time.Time
}

// New makes no request.
func New(o Options) (*Actor, error) {
	core, err := kube.NewClient(o.Cluster, corev1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	a := &Actor{
		node: o.Node, core: core, pods: o.Pods, log: o.Logger, now: time.Now,
		records: make(chan *stats.Record, backlog), evicted: make(chan string, backlog),
		failing: map[string]bool{}, events: newNotices(o.Pods),
		offers: newOffers(),
	}
	a.Configure(o.Settings)
	a.Advise(nil)
	label, _ := o.Node.Label(EnabledLabel)
	a.published.Store(&stats.Cluster{Open: label != "false"})
	return a, nil
}

// Add hands over a tick's record. It never blocks its one caller. Nothing is written before the first.
func (a *Actor) Add(record *stats.Record) {
	if len(a.records) == backlog {
		select {
		case <-a.records: // The oldest gives way.
		default:
		}
	}
	a.records <- record
}

// Configure replaces the settings, from the next record on.
func (a *Actor) Configure(settings Settings) { a.settings.Store(&settings) }

// Advise replaces the mistakes that were found in the cluster. Each gets one Event, for as long as it stays among them.
func (a *Actor) Advise(advice []Advice) { a.advice.Store(&advice) }

// State returns what the agent tells the cluster.
func (a *Actor) State() stats.Cluster { return *a.published.Load() }

// Report puts that into a record, and charges the evictions since the last to their namespaces.
func (a *Actor) Report(record *stats.Record) {
	for record.Cluster = a.State(); len(a.evicted) > 0; {
		record.Namespaces.Add(stats.NamespaceUse{Namespace: <-a.evicted, Evictions: 1})
	}
}

// Run acts on records, and on changes to the Node, until ctx ends.
func (a *Actor) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case record := <-a.records:
			a.step(ctx, record)
		case <-a.node.Changed():
			a.step(ctx, nil)
		}
	}
}

// step decides on a record, if there is one, and makes the cluster agree.
func (a *Actor) step(ctx context.Context, record *stats.Record) {
	node, s := a.view(), *a.settings.Load()
	if node == nil || record == nil && a.last.Record == nil {
		return
	}
	if record != nil {
		a.advance(record, node)
	}
	if a.last.observing() {
		s = Settings{Events: s.Events}
	}
	var pods []podtracker.Pod
	if s.BatchCPU || s.BatchMemory || len(s.Eviction.Namespaces) > 0 {
		pods = a.pods.Snapshot().Pods
	}
	if record != nil {
		a.decide(s, node, pods)
	}
	// Only the latest record is acted on.
	if len(a.records) == 0 {
		a.keepOffers(ctx, node)
		a.keepLabel(ctx, node, s.NodeLabel)
		if record != nil {
			a.evict(ctx, s.Eviction, pods)
		}
		if !s.Events {
			a.events.queue = nil
		}
		a.writeEvents(ctx, node)
	}
	a.publish(s, node)
}

func (a *Actor) publish(s Settings, node *corev1.Node) {
	if a.state.Capacity == nil || a.last.Time.Sub(a.measured).Abs() >= capacityEvery {
		a.state.Capacity, a.measured = a.offers.capacity(node, a.pods.Snapshot().Pods), a.last.Time
	}
	cpu, memory := &a.offers.cpu, &a.offers.memory
	a.state.BatchCPU, a.state.CPUOffer, a.state.BatchMemory, a.state.MemoryOffer = cpu.offer.amount, cpu.state, memory.offer.amount, memory.state
	a.state.Open, a.state.Denied = !a.gate.closed, a.denials(s)
	a.published.Store(new(a.state))
}

func (a *Actor) advance(record *stats.Record, node *corev1.Node) {
	t := tick{Record: record}
	if a.last.Record == nil {
		// Carry on from an earlier agent. To the scheduler, a node without the label is open.
		a.gate.closed = node.Labels[EnabledLabel] == "false"
	} else {
		t.elapsed = min(max(record.Time.Sub(a.last.Time), 0), max(maxElapsed, 2*record.Interval))
	}
	a.last = t
}

func (a *Actor) decide(s Settings, node *corev1.Node, pods []podtracker.Pod) {
	t, wasClosed := a.last, a.gate.closed
	if a.gate = a.gate.next(t); a.gate.closed != wasClosed && !t.observing() {
		n := notice{reason: "BEEnabled", message: "The node takes best-effort pods: " + a.gate.why, normal: true}
		if a.gate.closed {
			// A node that is merely full is doing its job.
			n = notice{reason: "BEDisabled", message: "The node takes no more best-effort pods: " + a.gate.why, normal: !t.stopped()}
		}
		a.log.Info("changed whether the node takes more best-effort pods", "open", !a.gate.closed, "reason", a.gate.why)
		a.events.act(t.Time, n)
	}

	a.offers.decide(t, s, node, pods)

	if len(s.Eviction.Namespaces) > 0 {
		a.evictor = a.evictor.next(s.Eviction, t, pods)
	} else {
		a.evictor = evictor{leaving: a.evictor.leaving, notBefore: a.evictor.notBefore}
	}
	if a.evictor.gaveUp(t) || a.evictor.comebacks >= maxFruitless {
		n := notice{reason: "EvictionStopped", message: fmt.Sprintf("%d evictions have not helped: no more until the trouble has passed", maxFruitless)}
		if a.events.hold(t.Time, n, 0) {
			a.log.Warn("evictions have not helped; no more until the trouble has passed")
		}
	}
	if s.Events {
		a.events.read(t, *a.advice.Load())
	}
	a.events.forget(t.Time)
}

// Settings are the operator's choices.
type Settings struct {
	NodeLabel, BatchCPU, BatchMemory, Events bool
	Eviction                                 Eviction
}

// Eviction says when BE pods are evicted. Without namespaces none is.
type Eviction struct {
	Namespaces []string
	// AfterViolation is how long an SLO must be missed, and AfterStarvation how long a pod must starve.
	AfterViolation, AfterStarvation time.Duration
	// Cooldown is the least time between two evictions.
	Cooldown time.Duration
}

// DefaultSettings returns the settings of an agent without a config file.
func DefaultSettings() Settings {
	return Settings{NodeLabel: true, Events: true, Eviction: Eviction{
		AfterViolation: time.Minute, AfterStarvation: 10 * time.Minute, Cooldown: 2 * time.Minute,
	}}
}

// tick is a record, with the time since the one before.
type tick struct {
	*stats.Record
	elapsed time.Duration
}

func (t tick) observing() bool  { return t.Mode == string(controller.Observe) }
func (t tick) suppressed() bool { return t.Mode == string(controller.Suppress) }

// stopped is true while all BE work is stopped, whatever the load.
func (t tick) stopped() bool { return t.suppressed() || t.Room.Stopped != "" }

// evidence is the time for which something has been so, less the time for which it has not.
type evidence time.Duration

func (e evidence) add(d time.Duration) evidence { return max(e+evidence(d), 0) }
func (e evidence) reaches(d time.Duration) bool { return e >= evidence(d) }
