package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"gleaner.dev/gleaner/hack/image"
	"gleaner.dev/gleaner/hack/tools"
	"gleaner.dev/gleaner/test/node/internal/remote"
)

// A sandbox is the node's folder, cgroups and namespaces. They belong to a guard process, which
// removes them when the pipe from this process closes.
type sandbox struct {
	remote.Layout
	close func() error
}

func startSandbox(ctx context.Context, cache *tools.Cache) (*sandbox, error) {
	// The programs are built in the cache, so that nothing temporary exists before its guard does,
	// and so that go build finds them up to date the next time.
	unlock, err := cache.Lock(ctx, "build")
	if err != nil {
		return nil, err
	}
	defer unlock()
	noded, workload := filepath.Join(cache.Dir, "build", "noded"), filepath.Join(cache.Dir, "build", "workload")
	for command, program := range map[string]string{"test/node/internal/noded": noded, "test/workload": workload} {
		if err := image.Build(ctx, command, runtime.GOARCH, "dev", program); err != nil {
			return nil, err
		}
	}
	s, err := startGuard(noded)
	if err != nil {
		return nil, err
	}
	err = errors.Join(copyProgram(noded, s.path("bin", "noded")), copyProgram(workload, s.path("bin", "workload")))
	if err == nil {
		err = s.awaitServer(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func startGuard(noded string) (*sandbox, error) {
	var complaints strings.Builder
	guard := exec.Command(noded, "guard")
	guard.Stderr = &complaints
	guard.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of Ctrl-C
	lifeline, err := guard.StdinPipe()
	if err != nil {
		return nil, err
	}
	layout, err := guard.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := guard.Start(); err != nil {
		return nil, fmt.Errorf("start the node's guard: %w", err)
	}
	s := &sandbox{close: sync.OnceValue(func() error {
		if err := errors.Join(lifeline.Close(), guard.Wait()); err != nil {
			return fmt.Errorf("the node's guard: %w: %s", err, complaints.String())
		}
		return nil
	})}
	if err := json.NewDecoder(layout).Decode(&s.Layout); err != nil {
		return nil, errors.Join(s.close(), fmt.Errorf("read the guard's report: %w", err))
	}
	return s, nil
}

func (s *sandbox) awaitServer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	return poll(ctx, func(ctx context.Context) error {
		if _, err := os.Stat(s.Dir); err != nil {
			fail(errors.New("the node's namespaces could not be set up"))
		}
		conn, err := s.connect(ctx)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (s *sandbox) connect(ctx context.Context) (net.Conn, error) {
	var dialer net.Dialer
	return dialer.DialContext(ctx, "unix", s.path(remote.SocketName))
}

// path is the host's path of a file in the node's folder.
func (s *sandbox) path(names ...string) string {
	return filepath.Join(s.Dir, filepath.Join(names...))
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	target, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
