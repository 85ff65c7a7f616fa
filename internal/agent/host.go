package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/cpu"
	"gleaner.dev/gleaner/internal/resource/disk"
	"gleaner.dev/gleaner/internal/resource/memory"
	"gleaner.dev/gleaner/internal/resource/pids"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

// Host says where the node's cgroups, runtime and ledger are.
type Host struct {
	CgroupMount, RuntimeEndpoint, StateDir string
}

// node is what the parts are made from. For a restore it has only a config and a runtime.
type node struct {
	config    func() *config.Config
	runtime   runtimes.Runtime
	load      cpu.LoadSensor
	procMount string
	kubelet   func() string
	object    func() *corev1.Node
	killed    func(stats.Kill)
}

// parts has a line for each resource. CPU is first: its report has the verdict on the SLOs, which others follow.
func (n node) parts() []resource.Opener {
	return []resource.Opener{
		cpu.Options{Settings: func() cpu.Settings { return n.config().CPU }, Runtime: n.runtime, Load: n.load, Kubelet: n.kubelet}.Open,
		memory.Options{Settings: n.memorySettings, Runtime: n.runtime, Node: n.object, ProcMount: n.procMount, Killed: n.killed}.Open,
		disk.Options{Settings: func() disk.Settings { return n.config().Disk }, ProcMount: n.procMount, SysMount: "/sys"}.Open,
		pids.Options{ProcMount: n.procMount}.Open,
	}
}

func (n node) memorySettings() memory.Settings {
	config := n.config()
	settings := config.Memory
	settings.Offered = config.Cluster.BatchMemory
	return settings
}

// control returns the part of a controller's config that needs no API server.
func (h Host) control(log *slog.Logger) (controller.Config, error) {
	tree, err := cgroups.Open(h.CgroupMount)
	if err != nil {
		err = fmt.Errorf("%w; point --cgroupfs at the host's /sys/fs/cgroup", err)
	}
	return controller.Config{StateDir: h.StateDir, Cgroups: tree, Logger: log}, err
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
	defaults := config.Default()
	control.Pods, control.Poll, control.Parts = pods, true, node{config: func() *config.Config { return &defaults }, runtime: runtime}.parts()

	waiting, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	c, err := controller.Open(waiting, control)
	if errors.Is(err, hold.ErrLocked) {
		return 0, fmt.Errorf("%w: delete its DaemonSet, or label the node %s=observe, and it releases the node itself", hold.ErrLocked, modeLabelKey)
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
