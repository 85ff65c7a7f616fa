package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/internal/resource/cpu/load"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// The steps of an exit. With the last flush to InfluxDB they fit a grace period of 30 s.
const (
	successorWait = 4 * time.Second
	exitLockWait  = 3 * time.Second
	exitWithdraw  = 3 * time.Second
	exitRelease   = 20 * time.Second
)

// Options are all that an agent is told.
type Options struct {
	Host
	Version   string
	Node      string
	ProcMount string
	Listen    string
	// PodNamespace and PodName are the agent's own, if it runs in a pod.
	PodNamespace, PodName string
	Cluster               *rest.Config
	// Config is filled in by Run, from ConfigFile. Mode, if set, overrides the file's.
	Config     config.Config
	ConfigFile string
	Mode       controller.Mode
	// Influx has no URL if stats stay local.
	Influx stats.InfluxOptions
	Logger *slog.Logger
}

// Run is the agent. It returns when ctx ends, or at once if it cannot start.
func Run(ctx context.Context, o Options) error {
	p := &parts{influxRefused: o.dropBadInflux()}
	p.watcher, o.Config = config.Open(o.ConfigFile, o.StateDir, o.Logger)
	control, err := o.open(o.withFlags(o.Config).Settings, o.Logger)
	if err != nil {
		return err
	}
	if control.Load, err = load.New(o.ProcMount, load.IsolatedFile, time.Now()); err != nil {
		return fmt.Errorf("read the node's load: %w; point --procfs at the host's /proc", err)
	}
	// The tracker and the stats outlive ctx: a release on exit needs them.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	var flushed sync.WaitGroup
	defer flushed.Wait()
	defer stopBackground()

	server, influx, err := o.serve(background)
	if err != nil {
		return err
	}
	node, err := kube.NewNode(o.Cluster, o.Node)
	if err != nil {
		return err
	}
	object, err := awaitNode(ctx, node, o.Logger)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	disconnect, err := o.connect(&control, object.Status.NodeInfo.ContainerRuntimeVersion)
	if err != nil {
		return err
	}
	defer disconnect()

	tracker, err := podtracker.New(o.Cluster, podtracker.Options{Node: o.Node, Rules: o.Config.Rules, Logger: o.Logger})
	if err != nil {
		return err
	}
	go tracker.Run(background)
	if err := errors.Join(tracker.WaitForSync(ctx), node.Watch(ctx, o.Logger)); err != nil {
		return unlessStopped(ctx, err)
	}

	if influx != nil {
		flushed.Go(func() { influx.Run(background) })
	}
	p.options, p.tracker, p.server, p.influx = o, tracker, server, influx
	p.uninstalled = node.NamespaceDeleted(background, o.PodNamespace)
	if err := p.join(ctx, node, &control); err != nil {
		return err
	}
	own := o.ownDaemonSet(tracker.Snapshot())
	server.SetReady()
	return act(ctx, control, p.withdraw, func(ctx context.Context) (bool, string) {
		select {
		case <-p.uninstalled: // A namespace loses its pods before its DaemonSets.
			return false, "the agent's namespace was deleted"
		default:
		}
		// The agent's pod can be missing from the first list, and after a forced deletion from the last.
		return node.ExpectsSuccessor(ctx, cmp.Or(own, o.ownDaemonSet(tracker.Snapshot())))
	})
}

// act holds the node until ctx ends, and then releases it unless another agent is to take over.
func act(ctx context.Context, control controller.Config, withdraw func(context.Context),
	expectsSuccessor func(context.Context) (bool, string),
) error {
	c, err := controller.Open(ctx, control)
	if err == nil {
		defer c.Close()
		c.Run(ctx)
	} else if !errors.Is(err, ledger.ErrLocked) {
		return err
	}

	ctx = context.WithoutCancel(ctx)
	asking, cancel := context.WithTimeout(ctx, successorWait)
	defer cancel()
	expected, why := expectsSuccessor(asking)
	if expected {
		control.Logger.Info("stopping; BE pods stay held back", "reason", why)
		return nil
	}
	control.Logger.Info("stopping and releasing the node", "reason", why)
	if c != nil {
		var withdrawn sync.WaitGroup
		defer withdrawn.Wait()
		withdrawn.Go(func() { withdraw(ctx) }) // At once: the permission may be about to go.
		_, err = release(ctx, c, exitRelease)
		return errors.Join(err, config.RemoveLastGood(control.StateDir))
	}
	// This agent never acted, but its predecessor may just have left the node to it.
	if _, err = releaseLedger(ctx, control, exitLockWait, exitRelease); errors.Is(err, ledger.ErrLocked) {
		return nil
	}
	withdraw(ctx)
	return errors.Join(err, config.RemoveLastGood(control.StateDir))
}

// awaitNode waits out an API server that is away, but not a refusal.
func awaitNode(ctx context.Context, node *kube.Node, log *slog.Logger) (object *corev1.Node, err error) {
	retries := wait.Backoff{Duration: time.Second, Factor: 1.2, Jitter: 1, Steps: 10}
	var warn sync.Once
	err = retries.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if object, err = node.Check(ctx); !errors.Is(err, kube.ErrUnreachable) {
			return true, err
		}
		warn.Do(func() { log.Warn("waiting for the API server", "error", err) })
		return false, nil
	})
	return object, err
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// dropBadInflux switches InfluxDB off if its settings are of no use, and says why. They come from a
// Secret, which no rollout tries first, and stats are not worth an agent.
func (o *Options) dropBadInflux() (refused string) {
	if o.Influx.URL == "" {
		return ""
	}
	_, err := stats.NewInflux(o.Influx)
	if err == nil {
		return ""
	}
	o.Logger.Error("refusing InfluxDB's settings; stats stay local", "error", err)
	o.Influx.URL = ""
	return err.Error()
}

func (o Options) ownDaemonSet(snapshot podtracker.Snapshot) kube.DaemonSet {
	for _, pod := range snapshot.Pods {
		if pod.Namespace == o.PodNamespace && pod.Name == o.PodName && pod.Owner.Kind == "DaemonSet" {
			return kube.DaemonSet{Namespace: pod.Namespace, Name: pod.Owner.Name, UID: pod.Owner.UID}
		}
	}
	return kube.DaemonSet{}
}
