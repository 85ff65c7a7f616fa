package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
)

// Host says where the node's cgroups, runtime and ledger are.
type Host struct {
	CgroupMount, RuntimeEndpoint, StateDir string
}

// open returns the parts of a controller's config that need no API server.
func (h Host) open(settings controller.Settings, log *slog.Logger) (controller.Config, error) {
	tree, err := cgroups.Open(h.CgroupMount)
	if err != nil {
		return controller.Config{}, fmt.Errorf("%w; point --cgroupfs at the host's /sys/fs/cgroup", err)
	}
	if err := os.MkdirAll(h.StateDir, 0o700); err != nil {
		return controller.Config{}, fmt.Errorf("%w; set --state-dir to a directory that the agent may write", err)
	}
	return controller.Config{Settings: settings, StateDir: h.StateDir, Cgroups: tree, Logger: log}, nil
}

// connect adds the runtime, if there is one, and returns what closes it.
func (h Host) connect(config *controller.Config, nodeRuntime string) (func(), error) {
	client, err := runtimes.Find(h.RuntimeEndpoint, nodeRuntime)
	if err != nil {
		return nil, fmt.Errorf("--runtime-endpoint: %w", err)
	}
	if client == nil {
		return func() {}, nil
	}
	config.Runtime = client
	return func() { _ = client.Close() }, nil
}

// Restore gives back what an agent that is gone left held, and returns the number of pods. It needs
// no API server.
func Restore(ctx context.Context, host Host, log *slog.Logger) (int, error) {
	config, err := host.open(controller.DefaultSettings(), log)
	if err != nil {
		return 0, err
	}
	disconnect, err := host.connect(&config, "")
	if err != nil {
		return 0, err
	}
	defer disconnect()
	released, err := releaseLedger(ctx, config, 5*time.Second, time.Minute)
	if errors.Is(err, ledger.ErrLocked) {
		return 0, fmt.Errorf("%w: delete its DaemonSet, or label the node %s=observe, and it releases the node itself", ledger.ErrLocked, ModeLabel)
	}
	return released, err
}

func releaseLedger(ctx context.Context, config controller.Config, lockWait, releaseWait time.Duration) (int, error) {
	waiting, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	c, err := controller.Open(waiting, config)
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
