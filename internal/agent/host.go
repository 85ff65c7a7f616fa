package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
)

// Host says where the node's cgroups, runtime and ledger are.
type Host struct {
	CgroupMount, RuntimeEndpoint, StateDir string
}

// find returns the parts of a controller's config that need no API server.
func (h Host) find(settings controller.Settings, log *slog.Logger) (controller.Config, error) {
	tree, err := cgroups.Open(h.CgroupMount)
	if err != nil {
		return controller.Config{}, fmt.Errorf("%w; point --cgroupfs at the host's /sys/fs/cgroup", err)
	}
	return controller.Config{Settings: settings, StateDir: h.StateDir, Cgroups: tree, Logger: log}, nil
}

// open is find for an agent, which needs its state directory.
func (h Host) open(settings controller.Settings, log *slog.Logger) (controller.Config, error) {
	control, err := h.find(settings, log)
	if err != nil {
		return control, err
	}
	if err := os.MkdirAll(h.StateDir, 0o700); err != nil {
		return control, fmt.Errorf("%w; set --state-dir to a directory that the agent may write", err)
	}
	return control, nil
}

// connect adds the runtime, if there is one, and returns what closes it.
func (h Host) connect(control *controller.Config, nodeRuntime string) (func(), error) {
	client, err := runtimes.Find(h.RuntimeEndpoint, nodeRuntime)
	return attach(control, client, err)
}

func attach(control *controller.Config, client runtimes.Client, err error) (func(), error) {
	if err != nil {
		return nil, fmt.Errorf("--runtime-endpoint: %w", err)
	}
	if client == nil {
		return func() {}, nil
	}
	control.Runtime = client
	return func() { _ = client.Close() }, nil
}

// Restore gives back what an agent that is gone left held, and returns the number of pods. It fails
// if any pod is still held back. pods may be nil: it is needed only where a record is lost.
func Restore(ctx context.Context, host Host, pods controller.PodSource, log *slog.Logger) (int, error) {
	control, err := host.find(controller.DefaultSettings(), log)
	if err != nil {
		return 0, err
	}
	control.Pods = pods
	client, err := runtimes.FindAny(host.RuntimeEndpoint)
	disconnect, err := attach(&control, client, err)
	if err != nil {
		return 0, err
	}
	defer disconnect()

	waiting, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	c, err := controller.Open(waiting, control)
	if errors.Is(err, ledger.ErrLocked) {
		return 0, fmt.Errorf("%w: delete its DaemonSet, or label the node %s=observe, and it releases the node itself", ledger.ErrLocked, ModeLabel)
	} else if err != nil {
		return 0, err
	}
	defer c.Close()
	ctx, cancel = context.WithTimeout(ctx, time.Minute)
	defer cancel()
	released, err := c.Restore(ctx)
	if err != nil {
		err = fmt.Errorf("the node is not restored: %w", err)
	}
	return released, errors.Join(err, config.RemoveLastGood(host.StateDir))
}

func releaseLedger(ctx context.Context, control controller.Config, lockWait, releaseWait time.Duration) (int, error) {
	waiting, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	c, err := controller.Open(waiting, control)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	return release(ctx, c, releaseWait)
}

func release(ctx context.Context, c *controller.Controller, wait time.Duration) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	released, err := c.Release(ctx)
	if err != nil {
		err = fmt.Errorf("not everything was released; run `gleaner restore` on this node: %w", err)
	}
	return released, err
}
