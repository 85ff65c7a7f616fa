package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"gleaner.dev/gleaner/test/node/internal/remote"
)

// stopGrace is the time from SIGTERM to SIGKILL. The API server would wait a minute for its watches.
const stopGrace = 3 * time.Second

// A supervisor runs one daemon. Starting one that runs, or stopping one that doesn't, does nothing.
type supervisor interface {
	start(context.Context) error
	stop(context.Context) error
	signal(context.Context, syscall.Signal) error
	// exited is true only if the daemon is known not to run.
	exited(context.Context) bool
}

// A plainProcess is a daemon in the node's namespaces.
type plainProcess struct {
	host    *remote.Client
	command remote.Command

	mu      sync.Mutex
	process remote.Process // the latest; zero before the first
}

func (p *plainProcess) latest() remote.Process {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.process
}

func (p *plainProcess) start(ctx context.Context) error {
	if !p.exited(ctx) {
		return nil
	}
	process, err := p.host.Start(ctx, p.command)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.process = process
	return err
}

func (p *plainProcess) stop(ctx context.Context) error {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGCONT} {
		if err := p.signal(ctx, signal); errors.Is(err, syscall.ESRCH) {
			return nil
		} else if err != nil {
			return err
		}
	}
	grace, cancel := context.WithTimeout(ctx, stopGrace)
	defer cancel()
	if _, err := p.host.Wait(grace, p.latest()); err == nil {
		return nil
	}
	return p.signal(ctx, syscall.SIGKILL)
}

// signal waits for the end after SIGKILL, so that a start that follows finds the daemon gone.
func (p *plainProcess) signal(ctx context.Context, signal syscall.Signal) error {
	process := p.latest()
	if process.ID == 0 {
		return syscall.ESRCH
	}
	err := p.host.Signal(ctx, process, signal)
	if signal == syscall.SIGKILL && (err == nil || errors.Is(err, syscall.ESRCH)) {
		_, err = p.host.Wait(ctx, process)
	}
	return err
}

func (p *plainProcess) exited(ctx context.Context) bool {
	return errors.Is(p.signal(ctx, 0), syscall.ESRCH)
}

// A systemdUnit is a daemon in the guest.
type systemdUnit struct {
	host *remote.Client
	name string
}

func (u systemdUnit) systemctl(ctx context.Context, args ...string) (string, error) {
	return u.host.Run(ctx, remote.Command{Argv: slices.Concat([]string{"systemctl"}, args, []string{u.name})})
}

func (u systemdUnit) start(ctx context.Context) error {
	_, err := u.systemctl(ctx, "start")
	return err
}

func (u systemdUnit) stop(ctx context.Context) error {
	_, err := u.systemctl(ctx, "stop")
	return err
}

func (u systemdUnit) signal(ctx context.Context, signal syscall.Signal) error {
	_, err := u.systemctl(ctx, "kill", "--kill-whom=main", fmt.Sprintf("--signal=%d", signal))
	return err
}

// exited reads the link that systemd keeps for each running unit, because starting systemctl again
// and again would slow an emulated guest down.
func (u systemdUnit) exited(ctx context.Context) bool {
	running, err := u.host.Glob(ctx, "/run/systemd/units/invocation:"+u.name+".service")
	return err == nil && len(running) == 0
}

// unitFile describes a daemon to systemd. KillMode leaves the containers' shims running.
func unitFile(name ServiceName, argv []string) string {
	return fmt.Sprintf(`[Unit]
StartLimitIntervalSec=0

[Service]
ExecStart=%s
Environment=PATH=%s:/usr/sbin:/usr/bin HOME=/root CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1
StandardOutput=append:%s
KillMode=process
Delegate=yes
TasksMax=infinity
LimitNOFILE=1048576
TimeoutStopSec=%.0f
`, strings.Join(argv, " "), onNode("bin"), logPath(name), stopGrace.Seconds())
}
