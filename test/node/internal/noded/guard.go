//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"gleaner.dev/gleaner/test/node/internal/remote"
)

// plan is what the guard hands down to the roles inside the namespaces.
type plan struct {
	Dir     string
	Cgroups []cgroup
}

func guard() (err error) {
	// SIGPIPE is caught because the test process may be gone by the time the guard prints.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop <- syscall.SIGHUP
	}()

	dir, err := os.MkdirTemp("", "gleaner-node-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	cgroups, err := planCgroups(filepath.Base(dir))
	if err != nil {
		return err
	}
	layout := remote.Layout{Dir: dir}
	for _, group := range cgroups {
		defer func() { err = errors.Join(err, group.remove()) }()
		if err := group.create(); err != nil {
			return err
		}
		layout.Cgroups = append(layout.Cgroups, group.Path)
	}

	first, err := startNamespaces(plan{Dir: dir, Cgroups: cgroups})
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- first.Wait() }()
	_ = json.NewEncoder(os.Stdout).Encode(layout) // if nobody reads this, stop has fired too
	select {
	case err := <-ended:
		return fmt.Errorf("the node's first process ended: %w", err)
	case <-stop:
	}

	_ = first.Process.Kill() // it may have just ended
	for {
		select {
		case <-ended:
			return nil
		case <-time.After(time.Second):
			for _, group := range cgroups {
				group.thaw()
			}
		}
	}
}

func startNamespaces(p plan) (*exec.Cmd, error) {
	encoded, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, "enter", string(encoded))
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS |
			syscall.CLONE_NEWIPC,
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("make namespaces: %w; the test node needs CAP_SYS_ADMIN", err)
	}
	return cmd, nil
}

// enter joins the node's cgroups and makes them the root of a cgroup namespace.
func enter(encoded string) error {
	var p plan
	if err := json.Unmarshal([]byte(encoded), &p); err != nil {
		return err
	}
	for _, group := range p.Cgroups {
		if err := join(group.Path); err != nil {
			return err
		}
	}
	// Both calls change one thread only. The exec makes that thread the whole process.
	runtime.LockOSThread()
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL),
		0); errno != 0 {
		return fmt.Errorf("tie the node's life to its guard: %w", errno)
	}
	if err := syscall.Unshare(syscall.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("make a cgroup namespace: %w", err)
	}
	return syscall.Exec(self, []string{"noded", "init", encoded}, os.Environ())
}
