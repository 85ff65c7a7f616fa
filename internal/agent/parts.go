package agent

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/policy"
	"gleaner.dev/gleaner/pkg/stats"
)

// parts is all that works beside the controller, each on goroutines of its own.
type parts struct {
	options Options
	tracker *podtracker.Tracker
	server  *stats.Server
	// influx is nil if stats stay local.
	influx *stats.Influx

	monitor *slo.Monitor
	actor   *cluster.Actor
	watcher *config.Watcher
	// reload holds the latest settings that the controller has yet to take.
	reload chan controller.Settings
	// sources is handed from signal to report, both on the control goroutine.
	sources stats.Sources
	acting  sync.WaitGroup
}

// join connects the parts to a controller, and runs them until ctx ends.
func (p *parts) join(ctx context.Context, node *kube.Node, control *controller.Config) (err error) {
	o := p.options
	p.actor, err = cluster.New(cluster.Options{Settings: o.Config.Cluster, Cluster: o.Cluster, Node: node, Pods: p.tracker, Logger: o.Logger})
	if err != nil {
		return err
	}
	p.monitor = slo.New(slo.Options{Settings: o.Config.SLO, Node: o.Node, Pods: p.tracker, Cluster: o.Cluster, Logger: o.Logger})
	p.watcher = config.NewWatcher(o.ConfigFile, o.Config, o.Logger)
	p.reload = make(chan controller.Settings, 1)
	control.Node, control.Pods, control.Mode = o.Node, p.tracker, modeOverride(node, o.Logger)
	control.Signal, control.Reload, control.Report = p.signal, p.reload, p.report
	inspect(p.server, control.Cgroups, p.tracker)

	p.writeSettings(o.withFlags(o.Config))
	p.acting.Go(func() { p.actor.Run(ctx) })
	go p.monitor.Run(ctx)
	go p.watcher.Run(ctx, p.configure)
	return nil
}

func (p *parts) signal(now time.Time) (signal policy.Signal) {
	signal, p.sources = p.monitor.Read(now)
	return signal
}

func (p *parts) report(record *stats.Record) {
	record.Sources, record.Cluster, record.Config = p.sources, p.actor.State(), p.watcher.State()
	p.actor.Add(record)
	p.server.Add(record)
	if p.influx != nil {
		p.influx.Add(record)
	}
}

func (p *parts) configure(file config.Config) {
	next := p.options.withFlags(file)
	select {
	case <-p.reload:
	default:
	}
	p.reload <- next.Settings
	p.tracker.SetRules(next.Rules)
	p.monitor.Configure(next.SLO)
	p.actor.Configure(next.Cluster)
	p.server.SetInterval(next.Settings.Interval)
	p.writeSettings(next)
}

func (p *parts) writeSettings(effective config.Config) {
	if p.influx != nil {
		settings := effective.Flat()
		settings["version"] = p.options.Version
		p.influx.AddSettings(p.options.Node, time.Now(), settings)
	}
}

// withdraw takes the label and the resource off the Node, once the parts have been told to stop.
func (p *parts) withdraw(ctx context.Context, log *slog.Logger) {
	p.acting.Wait()
	ctx, cancel := context.WithTimeout(ctx, exitWithdraw)
	defer cancel()
	if err := p.actor.Remove(ctx); err != nil {
		log.Warn("the Node keeps the agent's label or resource; `gleaner restore` removes them", "error", err)
	}
}

func (o Options) withFlags(file config.Config) config.Config {
	file.Settings.Mode = cmp.Or(o.Mode, file.Settings.Mode)
	return file
}
