package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

type process struct {
	cmd      *exec.Cmd
	log      *os.File
	done     chan struct{}
	exitCode int // set before done is closed
}

func startProcess(command Command) (*process, error) {
	if len(command.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	log, err := openLog(command.Log)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(command.Argv[0], command.Argv[1:]...)
	cmd.Env = append(os.Environ(), command.Env...)
	cmd.Dir = command.Dir
	// Output goes to a file, not a pipe, which children that outlive the process would hold open.
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if command.Stdin != nil {
		cmd.Stdin = bytes.NewReader(command.Stdin)
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	p := &process{cmd: cmd, log: log, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the exit code says how it went
		p.exitCode = cmd.ProcessState.ExitCode()
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			p.exitCode = 128 + int(status.Signal())
		}
		close(p.done)
	}()
	return p, nil
}

func openLog(path string) (*os.File, error) {
	if path != "" {
		return os.OpenFile(path, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o644)
	}
	file, err := os.CreateTemp("/run", "output-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func (p *process) output() ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(p.log, 0, math.MaxInt64))
}

// run runs a command to its end, or kills it and its children if the client gives up.
func run(ctx context.Context, command Command) (Result, error) {
	p, err := startProcess(command)
	if err != nil {
		return Result{}, err
	}
	defer func() { _ = p.log.Close() }()
	select {
	case <-p.done:
	case <-ctx.Done():
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // it may have just ended
		<-p.done
	}
	output, err := p.output()
	return Result{Output: output, ExitCode: p.exitCode}, err
}

// A processTable holds the long-running processes by [Process.ID].
type processTable struct {
	mu  sync.Mutex
	all []*process
}

func (t *processTable) start(_ context.Context, command Command) (Process, error) {
	p, err := startProcess(command)
	if err != nil {
		return Process{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all = append(t.all, p)
	return Process{ID: len(t.all), PID: p.cmd.Process.Pid}, nil
}

func (t *processTable) find(id int) (*process, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if id < 1 || id > len(t.all) {
		return nil, fmt.Errorf("no process has the id %d", id)
	}
	return t.all[id-1], nil
}

func (t *processTable) signal(_ context.Context, request signalRequest) (none, error) {
	p, err := t.find(request.ID)
	if err != nil {
		return none{}, err
	}
	err = p.cmd.Process.Signal(request.Signal)
	if errors.Is(err, os.ErrProcessDone) {
		err = syscall.ESRCH
	}
	return none{}, err
}

func (t *processTable) wait(ctx context.Context, id int) (int, error) {
	p, err := t.find(id)
	if err != nil {
		return 0, err
	}
	select {
	case <-p.done:
		return p.exitCode, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (t *processTable) output(_ context.Context, id int) ([]byte, error) {
	p, err := t.find(id)
	if err != nil {
		return nil, err
	}
	return p.output()
}
