package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"gleaner.dev/gleaner/test/node/internal/remote"
)

// A Service is one of the node's daemons. Nothing restarts it but a test.
type Service struct {
	name       ServiceName
	host       *remote.Client
	supervisor supervisor
	serves     step
}

// Service returns the named daemon.
func (n *Node) Service(name ServiceName) *Service { return n.services[name] }

// Start starts the daemon unless it is running, and waits until it serves.
func (s *Service) Start(ctx context.Context) error {
	if err := s.supervisor.start(ctx); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	waiting, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err := poll(waiting, func(ctx context.Context) error {
		err := s.serves(ctx)
		if err != nil && s.supervisor.exited(ctx) {
			log, _ := s.Log(ctx) // the exit is the news, with or without a log
			fail(fmt.Errorf("it exited:\n%s", lastLines(log, 5)))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("wait for %s: %w", s.name, err)
	}
	return nil
}

// Stop ends the daemon if it is running, even if SIGSTOP has paused it. Containers keep running.
func (s *Service) Stop(ctx context.Context) error {
	if err := s.supervisor.stop(ctx); err != nil {
		return fmt.Errorf("stop %s: %w", s.name, err)
	}
	return nil
}

// Restart is Stop, then Start.
func (s *Service) Restart(ctx context.Context) error { return inOrder(s.Stop, s.Start)(ctx) }

// Signal signals the daemon, and none of its children.
func (s *Service) Signal(ctx context.Context, signal syscall.Signal) error {
	if err := s.supervisor.signal(ctx, signal); err != nil {
		return fmt.Errorf("signal %s: %w", s.name, err)
	}
	return nil
}

// Log returns all that the daemon has printed, over all its runs.
func (s *Service) Log(ctx context.Context) (string, error) {
	log, err := s.host.ReadFile(ctx, logPath(s.name))
	return string(log), err
}

// Logs returns the end of every component's log. It works after ctx has ended too, since that is
// when a test wants them.
func (n *Node) Logs(ctx context.Context) string {
	var all strings.Builder
	add := func(name ServiceName, log string, err error) {
		switch {
		case errors.Is(err, os.ErrNotExist):
		case err != nil:
			fmt.Fprintf(&all, "--- %s: %v\n", name, err)
		default:
			fmt.Fprintf(&all, "--- %s\n%s\n", name, lastLines(log, 25))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.services)) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		log, err := n.services[name].Log(ctx)
		cancel()
		add(name, log, err)
	}
	console, err := os.ReadFile(n.sandbox.path("logs", string(guestConsole)+".log"))
	add(guestConsole, string(console), err)
	return all.String()
}

func logPath(name ServiceName) string { return onNode("logs/" + string(name) + ".log") }

func lastLines(text string, count int) string {
	const widest = 500
	lines := strings.Split(strings.TrimSpace(text), "\n")
	lines = lines[max(0, len(lines)-count):]
	for i, line := range lines {
		lines[i] = line[:min(len(line), widest)]
	}
	return strings.Join(lines, "\n")
}
