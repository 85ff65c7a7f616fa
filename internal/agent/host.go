package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/parts"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
)

// Host says where the node's cgroups, runtime and ledger are.
type Host struct {
	CgroupMount, RuntimeEndpoint, StateDir string
}

// releaseHost is all that the parts need to give a node back.
func releaseHost(runtime runtimes.Runtime) resource.Host {
	defaults := config.Default().Parts
	return resource.Host{Settings: func() setting.Groups { return defaults }, Runtime: runtime}
}

// checkProcMount refuses a folder that is not a node's /proc, which every part reads.
func checkProcMount(mount string) error {
	if _, err := os.Stat(filepath.Join(mount, "stat")); err != nil {
		return fmt.Errorf("read the node's load: %w; point --procfs at the host's /proc", err)
	}
	return nil
}

// control returns the part of a controller's config that needs no API server.
func (h Host) control(log *slog.Logger) (controller.Config, error) {
	tree, err := cgroups.Open(h.CgroupMount)
	if err != nil {
		err = fmt.Errorf("%w; point --cgroupfs at the host's /sys/fs/cgroup", err)
	}
	return controller.Config{StateDir: h.StateDir, Cgroups: tree, Parts: parts.All, Logger: log}, err
}

// Restore gives back what an agent that is gone left held, and returns the number of pods. It fails
// if any pod is still held back. pods may be nil: it is needed only where a record is lost.
func Restore(ctx context.Context, host Host, pods controller.PodSource, log *slog.Logger) (int, error) {
	control, err := host.control(log)
	if err != nil {
		return 0, err
	}
	runtime, err := runtimes.FindAny(host.RuntimeEndpoint)
	if err != nil {
		return 0, fmt.Errorf("--runtime-endpoint: %w", err)
	} else if runtime != nil {
		defer func() { _ = runtime.Close() }()
	}
	control.Pods = pods
	control.Poll = true
	control.Host = releaseHost(runtime)

	waiting, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	c, err := controller.Open(waiting, control)
	if errors.Is(err, hold.ErrLocked) {
		return 0, fmt.Errorf("%w: delete its DaemonSet, or label the node %s=observe, "+
			"and it releases the node itself", hold.ErrLocked, modeLabelKey)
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
