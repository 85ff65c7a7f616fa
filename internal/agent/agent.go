package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/internal/setting"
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
	// DevicePluginDir is empty if the kubelet is not to watch the agent.
	DevicePluginDir string
	// PodNamespace and PodName are the agent's own, if it runs in a pod.
	PodNamespace, PodName string
	Cluster               *rest.Config
	// Mode, if set, overrides the file's.
	ConfigFile string
	Mode       controller.Mode
	// Influx has neither a URL nor a folder if stats stay local.
	Influx stats.InfluxOptions
	Logger *slog.Logger
}

// Run is the agent. It returns when ctx ends, or at once if it cannot start.
func Run(ctx context.Context, o Options) error {
	s := &services{Options: o}
	watcher, first := config.Open(o.ConfigFile, o.StateDir, o.Logger)
	s.watcher = watcher
	s.config.Store(o.withFlags(first))
	control, err := o.control(o.Logger)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(o.StateDir, 0o700); err != nil {
		return fmt.Errorf("%w; set --state-dir to a directory that the agent may write", err)
	}
	if err := checkProcMount(o.ProcMount); err != nil {
		return err
	}
	// The tracker and the stats outlive ctx: a release on exit needs them.
	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	var flushed sync.WaitGroup
	defer flushed.Wait()
	defer stopBackground()

	if err := s.serve(background); err != nil {
		return err
	}
	s.node, err = kube.NewNode(o.Cluster, o.Node)
	if err != nil {
		return err
	}
	object, err := awaitNode(ctx, s.node, o.Logger)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	runtime, err := runtimes.Find(o.RuntimeEndpoint, object.Status.NodeInfo.ContainerRuntimeVersion)
	if err != nil {
		return fmt.Errorf("--runtime-endpoint: %w", err)
	} else if runtime != nil {
		defer func() { _ = runtime.Close() }()
	}
	control.Host = resource.Host{
		Settings: func() setting.Groups { return s.config.Load().Parts },
		Runtime:  runtime, ProcMount: o.ProcMount, SysMount: "/sys",
		Object: s.node.Object, Kubelet: s.node.KubeletVersion,
		// The actor is made below, before any part starts.
		Killed: func(kill stats.Disruption) { s.actor.Disrupt(kill) },
	}

	s.tracker, err = podtracker.New(o.Cluster, podtracker.Options{Node: o.Node, Rules: first.Rules, Logger: o.Logger})
	if err != nil {
		return err
	}
	go s.tracker.Run(background)
	if err := errors.Join(s.tracker.WaitForSync(ctx), s.node.Watch(ctx, o.Logger)); err != nil {
		return unlessStopped(ctx, err)
	}

	if s.influx != nil {
		flushed.Go(func() { s.influx.Run(background) })
	}
	s.uninstalled = s.node.NamespaceDeleted(background, o.PodNamespace)
	if err := s.join(ctx, &control); err != nil {
		return err
	}
	own := o.ownDaemonSet(s.tracker.Snapshot())
	s.server.SetReady()
	expectsSuccessor := func(ctx context.Context) (bool, string) {
		if s.uninstalled.Err() != nil { // A namespace loses its pods before its DaemonSets.
			return false, "the agent's namespace was deleted"
		}
		// The agent's pod can be missing from the first list, and after a forced deletion from the last.
		return s.node.ExpectsSuccessor(ctx, cmp.Or(own, o.ownDaemonSet(s.tracker.Snapshot())))
	}
	return act(ctx, control, exit{expectsSuccessor: expectsSuccessor, handOver: s.handOver, withdraw: s.withdraw})
}

// exit is what an agent does in the cluster as it stops: it hands over if it expects a successor, and else withdraws.
type exit struct {
	expectsSuccessor   func(context.Context) (expected bool, why string)
	handOver, withdraw func(context.Context)
}

// act holds the node until ctx ends, and then releases it unless another agent is to take over.
func act(ctx context.Context, control controller.Config, exit exit) error {
	c, err := controller.Open(ctx, control)
	if err == nil {
		defer c.Close()
		c.Run(ctx)
	} else if !errors.Is(err, hold.ErrLocked) {
		return err
	}

	ctx = context.WithoutCancel(ctx)
	asking, cancel := context.WithTimeout(ctx, successorWait)
	defer cancel()
	expected, why := exit.expectsSuccessor(asking)
	if expected {
		control.Logger.Info("stopping; BE pods stay held back", "reason", why)
		if c != nil {
			exit.handOver(ctx)
		}
		return nil
	}
	control.Logger.Info("stopping and releasing the node", "reason", why)
	if c == nil { // This agent never acted, but its predecessor may just have left the node to it.
		waiting, cancel := context.WithTimeout(ctx, exitLockWait)
		defer cancel()
		c, err = controller.Open(waiting, control)
		if errors.Is(err, hold.ErrLocked) {
			return nil
		}
		if err == nil {
			defer c.Close()
		}
	}
	var withdrawn sync.WaitGroup
	defer withdrawn.Wait()
	withdrawn.Go(func() { exit.withdraw(ctx) }) // At once: the permission may be about to go.
	if err == nil {
		releasing, cancel := context.WithTimeout(ctx, exitRelease)
		defer cancel()
		_, err = c.Release(releasing)
		if err != nil {
			err = fmt.Errorf("not everything was released; run `gleaner restore` on this node: %w", err)
		}
	}
	return errors.Join(err, config.RemoveLastGood(control.StateDir))
}

// awaitNode waits out an API server that is away, but not a refusal.
func awaitNode(ctx context.Context, node *kube.Node, log *slog.Logger) (object *corev1.Node, err error) {
	retries := wait.Backoff{Duration: time.Second, Factor: 1.2, Jitter: 1, Steps: 10}
	var warn sync.Once
	err = retries.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		object, err = node.Check(ctx)
		if !errors.Is(err, kube.ErrUnreachable) {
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

func (o Options) ownDaemonSet(snapshot podtracker.Snapshot) kube.DaemonSet {
	for _, pod := range snapshot.Pods {
		if pod.Namespace == o.PodNamespace && pod.Name == o.PodName && pod.Owner.Kind == "DaemonSet" {
			return kube.DaemonSet{
				Namespace: pod.Namespace, Name: pod.Owner.Name, UID: pod.Owner.UID,
				Profile: os.Getenv(kube.ProfileVariable),
			}
		}
	}
	return kube.DaemonSet{}
}
