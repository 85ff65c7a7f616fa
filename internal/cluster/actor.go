package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// backlog holds the records of the time that a request may hang.
const backlog = 32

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
	// Disrupt hands each kill to the goroutine that ends its pod, and tells Run of it.
	kills  chan stats.Disruption
	killed chan types.UID
	// removed holds the killed pods that have been evicted too, until their owners are told.
	removed chan corev1.ObjectReference

	outcomes outcomes

	// The rest belongs to Run.
	plan   *Planner
	events notices

	label             mark
	eventPace         pace
	outdated, written *corev1.Node
	state             stats.Cluster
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
		records: make(chan *stats.Record, backlog), evicted: make(chan string, killBacklog),
		kills: make(chan stats.Disruption, killBacklog), killed: make(chan types.UID, killBacklog),
		removed:  make(chan corev1.ObjectReference, killBacklog),
		outcomes: outcomes{failing: map[string]bool{}}, events: newNotices(o.Pods), plan: NewPlanner(),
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
	record.Cluster = a.State()
	for len(a.evicted) > 0 {
		record.Namespaces.Add(stats.NamespaceUse{Namespace: <-a.evicted, Evictions: 1})
	}
}

// Run acts on records, on changes to the Node and on kills, until ctx ends.
func (a *Actor) Run(ctx context.Context) {
	var disruptions sync.WaitGroup
	defer disruptions.Wait()
	disruptions.Go(func() { a.runDisruptions(ctx) })
	for {
		killed := a.killed
		if a.plan.last.Record == nil {
			killed = nil // The planner has no time before its first record.
		}
		select {
		case <-ctx.Done():
			return
		case record := <-a.records:
			a.step(ctx, record)
		case <-a.node.Changed():
			a.step(ctx, nil)
		case uid := <-killed:
			// The victim's place is free within a second or two, so the offers cannot wait for a tick.
			a.plan.Killed(uid)
			a.step(ctx, nil)
		}
	}
}

// step decides on a record, if there is one, and makes the cluster agree.
func (a *Actor) step(ctx context.Context, record *stats.Record) {
	node := a.view()
	s := *a.settings.Load()
	latest := cmp.Or(record, a.plan.last.Record)
	if node == nil || latest == nil {
		return
	}
	if (tick{Record: latest}).observing() {
		s = Settings{Events: s.Events}
	}
	if record != nil {
		a.decide(record, s, node)
	}
	// Only the latest record is acted on.
	if len(a.records) == 0 {
		a.keepOffers(ctx, node)
		a.keepLabel(ctx, node, s.NodeLabel)
		if record != nil {
			a.evict(ctx, s.Eviction)
			a.keepOffersAfterLoss(ctx)
		}
		if !s.Events {
			a.events.queue = nil
		}
		a.writeEvents(ctx, node)
	}
	a.publish(s, node)
}

func (a *Actor) publish(s Settings, node *corev1.Node) {
	now := a.plan.last.Time
	offers := &a.plan.offers
	known := a.state.Capacity
	due := known == nil || now.Sub(a.measured).Abs() >= capacityEvery
	if due || known.ReclaimableMemory > offers.reclaimableMemory {
		a.state.Capacity = offers.capacity(node, a.pods.Snapshot().Pods)
		a.measured = now
	}
	offers.report(a.plan.last, node, &a.state)
	a.state.Open = a.plan.Open()
	a.reportOutcomes(s)
	a.published.Store(new(a.state))
}

// decide gives a record to the planner, and queues the Events that follow from it.
func (a *Actor) decide(record *stats.Record, s Settings, node *corev1.Node) {
	var pods []podtracker.Pod
	if s.BatchCPU || s.BatchMemory || len(s.Eviction.Namespaces) > 0 {
		pods = a.pods.Snapshot().Pods
	}
	flipped := a.plan.Take(record, s, node, pods)
	t := a.plan.last
	if flipped && !t.observing() {
		a.tellOfGate(t)
	}
	if a.plan.evictor.gaveUp(t) || a.plan.evictor.replacementsEvicted >= maxFruitless {
		message := fmt.Sprintf("%d evictions have not helped: no more until the trouble has passed", maxFruitless)
		told := a.events.hold(t.Time, notice{reason: "EvictionStopped", message: message}, 0)
		if told {
			a.log.Warn("evictions have not helped; no more until the trouble has passed")
		}
	}
	if s.Events {
		a.events.read(t, *a.advice.Load())
	}
	a.events.forget(t.Time)
}

func (a *Actor) tellOfGate(t tick) {
	gate := a.plan.gate
	n := notice{reason: "BEEnabled", message: "the node takes best-effort pods: " + gate.why, normal: true}
	if gate.closed {
		n = notice{reason: "BEDisabled", message: "the node takes no more best-effort pods: " + gate.why}
		n.normal = !t.stopped() // A node that is merely full is doing its job.
	}
	a.log.Info("changed whether the node takes more best-effort pods", "open", !gate.closed, "reason", gate.why)
	a.events.act(t.Time, n)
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

// pressed is also true while a part takes its resource from BE pods by force.
func (t tick) pressed() bool { return t.stopped() || t.Room.Short != nil }

// evidence is the time for which something has been so, less the time for which it has not.
type evidence time.Duration

func (e evidence) add(d time.Duration) evidence { return max(e+evidence(d), 0) }
func (e evidence) reaches(d time.Duration) bool { return e >= evidence(d) }
