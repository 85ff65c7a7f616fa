package agent

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

const auditTimeout = 30 * time.Second

// services is all that works beside the loop, each on goroutines of its own.
type services struct {
	Options
	// config is the one in force, with the flags laid over it.
	config  atomic.Pointer[config.Config]
	node    *kube.Node
	tracker *podtracker.Tracker
	server  *stats.Server
	// influx is nil if stats can only stay local.
	influx  *stats.Influx
	watcher *config.Watcher
	// uninstalled ends once the agent's namespace is being deleted.
	uninstalled context.Context

	monitor *slo.Monitor
	actor   *cluster.Actor
	label   modeLabel
	// sources is handed from signal to report, both on the loop's goroutine.
	sources stats.Sources
	acting  sync.WaitGroup
	// endPresence is set while the agent is a device plugin.
	endPresence func()
	// withdrawn is set once the Node is known to have neither the label nor the resource.
	withdrawn bool
}

// serve starts the HTTP interface, which lasts until ctx ends.
func (s *services) serve(ctx context.Context) error {
	s.Influx.Logger = s.Logger
	if s.Influx.URL != "" || s.Influx.Dir != "" {
		s.influx = stats.NewInflux(s.Influx)
	}
	listener, err := net.Listen("tcp", s.Listen)
	if err != nil {
		return fmt.Errorf("%w; set --listen to a free address, such as :9753", err)
	}
	s.server = stats.NewServer(s.influx)
	server := newHTTPServer(s.server)
	server.ErrorLog = slog.NewLogLogger(s.Logger.Handler(), slog.LevelError)
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(boundedListener{listener}) }() // If it fails, so does the liveness probe.
	return nil
}

// join connects the services to a controller, and runs them until ctx ends.
func (s *services) join(ctx context.Context, control *controller.Config) (err error) {
	first := s.config.Load()
	s.actor, err = cluster.New(cluster.Options{
		Settings: first.Cluster, Cluster: s.Cluster, Node: s.node, Pods: s.tracker, Logger: s.Logger,
	})
	if err != nil {
		return err
	}
	s.monitor = slo.New(slo.Options{
		Settings: first.SLO, Node: s.Node, Pods: s.tracker, Cluster: s.Cluster, Logger: s.Logger,
	})
	s.label = modeLabel{node: s.node, log: s.Logger}
	control.Node = s.Node
	control.Pods = s.tracker
	control.Settings = s.settings
	control.Signal = s.signal
	control.Report = func(record *stats.Record) {
		s.report(record)
		s.keepPresence(ctx, record)
	}
	s.server.SetMeasure((&meter{tree: control.Cgroups, snapshot: s.tracker.Snapshot}).measure)

	s.writeSettings()
	s.acting.Go(func() { s.runActor(ctx) })
	go s.monitor.Run(ctx)
	go s.watcher.Run(ctx, s.configure)
	api, err := kube.NewReader(s.Cluster, auditTimeout)
	if err == nil && s.PodName != "" {
		go (&audit.Auditor{
			API: api, Pod: s.PodName, Namespace: s.PodNamespace, Config: s.config.Load, Advise: s.actor.Advise, Log: s.Logger,
		}).Run(ctx)
	}
	return err
}

// runActor withdraws as soon as the namespace is deleted. That is the first thing that
// `kubectl delete -f` does, and by the time the pod is told to stop, the permission has gone.
func (s *services) runActor(ctx context.Context) {
	acting, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(s.uninstalled, stop)
	s.actor.Run(acting)
	if ctx.Err() == nil {
		s.withdrawn = s.unmark(context.WithoutCancel(ctx)) == nil
	}
}

func (s *services) settings() controller.Settings {
	settings := s.config.Load().Loop
	settings.Mode = cmp.Or(s.label.override(), settings.Mode)
	return settings
}

func (s *services) signal(now time.Time) (signal verdict.Signal) {
	signal, s.sources = s.monitor.Read(now)
	return signal
}

func (s *services) report(record *stats.Record) {
	s.actor.Report(record)
	record.Sources = s.sources
	record.Influx = s.influx.State()
	record.Config = s.watcher.State()
	record.Config.Valid = record.Config.Refused == ""
	record.Config.LabelRefused = s.label.refused
	record.Config.ModeByLabel = string(s.label.mode) == record.Mode && s.label.mode != s.config.Load().Loop.Mode
	record.Conditions = ownConditions(record)
	s.watcher.Keep()
	s.actor.Add(record)
	s.server.Add(record)
	if s.influx != nil {
		s.influx.Add(record)
	}
}

func (s *services) configure(file config.Config) {
	next := s.withFlags(file)
	s.config.Store(next)
	s.tracker.SetRules(next.Rules)
	s.monitor.Configure(next.SLO)
	s.actor.Configure(next.Cluster)
	s.writeSettings()
}

func (s *services) writeSettings() {
	if s.influx != nil {
		settings := s.config.Load().Flat()
		settings["version"] = s.Version
		s.influx.AddSettings(s.Node, time.Now(), settings)
	}
}

// handOver leaves the Node to a successor, once the services have been told to stop. That one may never start,
// so the offers stay only where the kubelet would take them off.
func (s *services) handOver(ctx context.Context) {
	s.stopPresence()
	s.acting.Wait()
	if s.DevicePluginDir != "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, exitWithdraw)
	defer cancel()
	if err := s.actor.RemoveOffers(ctx); err != nil {
		s.Logger.Warn("the Node keeps its offers until the next agent runs", "error", err)
	}
}

// withdraw takes the label and the offers off the Node, once the services have been told to stop.
func (s *services) withdraw(ctx context.Context) {
	s.stopPresence()
	s.acting.Wait()
	if s.withdrawn {
		return
	}
	if err := s.unmark(ctx); err != nil {
		s.Logger.Warn("the Node keeps the agent's label or resource; `gleaner restore` removes them", "error", err)
	}
}

func (s *services) unmark(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, exitWithdraw)
	defer cancel()
	return s.actor.Remove(ctx)
}

func (o Options) withFlags(file config.Config) *config.Config {
	file.Loop.Mode = cmp.Or(o.Mode, file.Loop.Mode)
	file.Cluster.NeedsPresence = o.DevicePluginDir != ""
	return &file
}

// modeLabelKey on a Node overrides the mode there.
const modeLabelKey = "gleaner.dev/mode"

// modeLabel follows the Node's label. It belongs to the loop's goroutine.
type modeLabel struct {
	node *kube.Node
	log  *slog.Logger

	text string
	mode controller.Mode
	// refused says why text is not obeyed.
	refused string
}

// override returns the label's mode, or "". A bad value, or a Node that has vanished, changes nothing.
func (l *modeLabel) override() controller.Mode {
	text, known := l.node.Label(modeLabelKey)
	if !known || text == l.text {
		return l.mode
	}
	l.text = text
	l.refused = ""
	if mode, err := controller.ParseMode(text); err == nil || text == "" {
		l.mode = mode
	} else {
		l.refused = modeLabelKey + ": " + err.Error()
		l.log.Error("ignoring the node's "+modeLabelKey+" label", "error", err)
	}
	return l.mode
}
