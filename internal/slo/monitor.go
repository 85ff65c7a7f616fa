package slo

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// Pods sends the pods known now, and then every change, until ctx ends.
type Pods interface {
	Subscribe(ctx context.Context) <-chan podtracker.Event
}

// Options are all that a monitor is told.
type Options struct {
	Settings Settings
	// Pods are those of Node.
	Node string
	Pods Pods
	// Cluster is used only with [PromQL.ClusterWide].
	Cluster *rest.Config
	// Logger may be nil.
	Logger *slog.Logger
}

// Monitor follows the QoS applications and their latency. Without one it keeps no timer.
type Monitor struct {
	node         string
	pods         Pods
	log          *slog.Logger
	dial         dialer
	watchCluster func(context.Context) (<-chan podtracker.Event, error)

	settings   atomic.Pointer[Settings]
	configured chan struct{}
	view       atomic.Pointer[view]

	// The rest belongs to Run.

	// local holds the pods of this node, and remote those of the whole cluster while that is watched.
	local, remote watched
	sources       map[types.UID]*source
	// warned holds the namespaces of which the log has said that they are not allowed.
	warned  map[string]bool
	workers sync.WaitGroup
}

// view is what Read sees. It is replaced, and never changed.
type view struct {
	// expected is set if there is any QoS application, so that a measurement is to be expected.
	expected bool
	sources  []*source
}

// New returns a monitor, which does nothing before [Monitor.Run].
func New(o Options) *Monitor {
	m := &Monitor{
		node:       o.Node,
		pods:       o.Pods,
		log:        cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		dial:       new(net.Dialer).DialContext,
		configured: make(chan struct{}, 1),
		local:      watched{},
		warned:     map[string]bool{},
	}
	m.watchCluster = func(ctx context.Context) (<-chan podtracker.Event, error) {
		return m.trackQoSPods(ctx, o.Cluster)
	}
	m.settings.Store(&o.Settings)
	m.view.Store(&view{})
	return m
}

// trackQoSPods sends the pods of all nodes that have the QoS label, and then every change, until ctx ends.
func (m *Monitor) trackQoSPods(ctx context.Context, cluster *rest.Config) (<-chan podtracker.Event, error) {
	selector, err := labels.Parse(podtracker.QoSLabel + " in (true, True, TRUE)")
	if err != nil {
		return nil, err
	}
	tracker, err := podtracker.New(cluster, podtracker.Options{Selector: selector, Logger: m.log})
	if err != nil {
		return nil, err
	}
	m.workers.Go(func() { tracker.Run(ctx) })
	return tracker.Subscribe(ctx), nil
}

// Configure puts new settings in force, from any goroutine. A source that they leave alone keeps its samples.
func (m *Monitor) Configure(settings Settings) {
	m.settings.Store(&settings)
	select {
	case m.configured <- struct{}{}:
	default:
	}
}

// Run measures until ctx ends. Call it once.
func (m *Monitor) Run(ctx context.Context) {
	defer m.workers.Wait()
	local := m.pods.Subscribe(ctx)
	var cluster clusterWatch
	changed := true
	for ctx.Err() == nil {
		if changed {
			settings := *m.settings.Load()
			clusterWide := settings.hasQuery() && settings.PromQL.ClusterWide
			m.followCluster(ctx, &cluster, clusterWide)
			m.reconcile(ctx, settings)
		}
		select {
		case event := <-local:
			changed = m.local.apply(event)
		case event := <-cluster.events:
			changed = m.remote.apply(event)
		case <-m.configured:
			changed = true
		case <-ctx.Done():
		}
	}
}

// clusterWatch follows the QoS applications of all nodes. The zero value is off.
type clusterWatch struct {
	events <-chan podtracker.Event
	stop   context.CancelFunc
}

// followCluster starts or stops the watch, if it is not as wanted.
func (m *Monitor) followCluster(ctx context.Context, watch *clusterWatch, wanted bool) {
	running := watch.stop != nil
	switch {
	case running && !wanted:
		watch.stop()
		*watch = clusterWatch{}
		m.remote = nil
	case wanted && !running:
		ctx, watch.stop = context.WithCancel(ctx)
		m.remote = watched{}
		events, err := m.watchCluster(ctx)
		if err != nil {
			m.log.Warn("cannot follow the QoS applications of other nodes", "error", err)
		}
		watch.events = events
	}
}

// watched holds the pods with the QoS label or its annotations, except those that are terminating.
type watched map[types.UID]podtracker.Pod

// apply takes in an event, and reports whether it is about such a pod.
func (w watched) apply(event podtracker.Event) bool {
	pod := event.Pod
	if event.Type != podtracker.Deleted && pod.HasSLO() && !pod.Terminating {
		w[pod.UID] = pod
		return true
	}
	_, known := w[pod.UID]
	delete(w, pod.UID)
	return known
}

// Read returns the fresh measurement with the least slack, and the health of the sources. The other
// sources follow in [verdict.Signal.Next], the silent ones too. It never blocks.
func (m *Monitor) Read(now time.Time) (verdict.Signal, stats.Sources) {
	view := m.view.Load()
	var measured, silent []verdict.Signal
	var health stats.Sources
	for _, s := range view.sources {
		state := s.state.Load()
		signal := s.signal(now, state)
		s.addHealth(&health, state, signal)
		switch {
		case signal.Known:
			measured = append(measured, signal)
		case s.refusal == "":
			silent = append(silent, signal)
		}
	}
	switch {
	case !view.expected:
		return verdict.Signal{}, health
	case len(measured) == 0:
		return verdict.Signal{Source: stats.SLO}, health
	}
	slices.SortStableFunc(measured, func(a, b verdict.Signal) int { return cmp.Compare(a.Slack, b.Slack) })
	all := append(measured, silent...)
	for i := range len(all) - 1 {
		all[i].Next = &all[i+1]
	}
	return all[0], health
}

// signal returns the source's last measurement, which is known only while it is fresh.
func (s *source) signal(now time.Time, state *state) verdict.Signal {
	age := max(now.Sub(state.at), 0)
	if state.at.IsZero() || age > state.pause+s.freshFor() {
		return verdict.Signal{Source: stats.SLO, App: s.name()}
	}
	return verdict.Signal{
		Source:  stats.SLO,
		App:     s.name(),
		Known:   true,
		Slack:   stats.SlackOf(s.target, state.latency),
		Latency: state.latency,
		Age:     age,
		Window:  state.window,
	}
}

// addHealth counts the source, and lists its problem and its application.
func (s *source) addHealth(health *stats.Sources, state *state, signal verdict.Signal) {
	switch {
	case state.problem != "":
		health.Failing++
	case signal.Known:
		health.OK++
	default:
		health.Waiting++
	}
	if cause := cmp.Or(s.warning, state.problem); cause != "" {
		health.Problems = append(health.Problems, stats.Problem{Namespace: s.namespace, Pod: s.pod, Cause: cause})
	}
	if s.target > 0 && s.refusal == "" {
		health.Apps = append(health.Apps, stats.App{
			Name:      s.app,
			Namespace: s.namespace,
			Pod:       s.pod,
			Target:    s.target,
			Measured:  signal.Known,
			Latency:   signal.Latency,
			Slack:     signal.Slack,
		})
	}
}
