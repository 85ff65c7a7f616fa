package agent

import (
	"cmp"
	"context"
	"sync"
	"time"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// parts is all that works beside the controller, each on goroutines of its own.
type parts struct {
	options Options
	tracker *podtracker.Tracker
	server  *stats.Server
	// influx is nil if stats stay local.
	influx        *stats.Influx
	influxRefused string
	watcher       *config.Watcher
	// uninstalled is closed once the agent's namespace is being deleted.
	uninstalled <-chan struct{}

	monitor *slo.Monitor
	actor   *cluster.Actor
	label   modeLabel
	// reload holds the latest settings that the controller has yet to take.
	reload chan controller.Settings
	// sources is handed from signal to report, both on the control goroutine.
	sources stats.Sources
	acting  sync.WaitGroup
	// withdrawn is set once the Node is known to have neither the label nor the resource.
	withdrawn bool
}

// join connects the parts to a controller, and runs them until ctx ends.
func (p *parts) join(ctx context.Context, node *kube.Node, control *controller.Config) (err error) {
	o := p.options
	p.actor, err = cluster.New(cluster.Options{Settings: o.Config.Cluster, Cluster: o.Cluster, Node: node, Pods: p.tracker, Logger: o.Logger})
	if err != nil {
		return err
	}
	p.monitor = slo.New(slo.Options{Settings: o.Config.SLO, Node: o.Node, Pods: p.tracker, Cluster: o.Cluster, Logger: o.Logger})
	p.label = modeLabel{node: node, log: o.Logger}
	p.reload = make(chan controller.Settings, 1)
	control.Node, control.Pods, control.Mode = o.Node, p.tracker, p.label.override
	control.Signal, control.Reload, control.Report = p.signal, p.reload, p.report
	control.Kubelet = node.KubeletVersion
	inspect(p.server, control.Cgroups, p.tracker)

	p.writeSettings(o.withFlags(o.Config))
	p.acting.Go(func() { p.runActor(ctx) })
	go p.monitor.Run(ctx)
	go p.watcher.Run(ctx, p.configure)
	return nil
}

// runActor withdraws as soon as the namespace is deleted. That is the first thing that
// `kubectl delete -f` does, and by the time the pod is told to stop, the permission has gone.
func (p *parts) runActor(ctx context.Context) {
	acting, stop := context.WithCancel(ctx)
	go func() {
		defer stop()
		select {
		case <-p.uninstalled:
		case <-ctx.Done():
		}
	}()
	if p.actor.Run(acting); ctx.Err() == nil {
		p.withdrawn = p.unmark(context.WithoutCancel(ctx)) == nil
	}
}

func (p *parts) signal(now time.Time) (signal resource.Signal) {
	signal, p.sources = p.monitor.Read(now)
	return signal
}

func (p *parts) report(record *stats.Record) {
	record.Sources, record.Cluster, record.Config = p.sources, p.actor.State(), p.watcher.State()
	record.Config.Valid, record.Config.LabelRefused, record.Config.InfluxRefused = record.Config.Refused == "", p.label.refused, p.influxRefused
	p.watcher.Keep()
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
func (p *parts) withdraw(ctx context.Context) {
	if p.acting.Wait(); p.withdrawn {
		return
	}
	if err := p.unmark(ctx); err != nil {
		p.options.Logger.Warn("the Node keeps the agent's label or resource; `gleaner restore` removes them", "error", err)
	}
}

func (p *parts) unmark(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, exitWithdraw)
	defer cancel()
	return p.actor.Remove(ctx)
}

func (o Options) withFlags(file config.Config) config.Config {
	file.Settings.Mode = cmp.Or(o.Mode, file.Settings.Mode)
	return file
}
