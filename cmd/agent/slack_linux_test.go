package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gleaner.dev/gleaner/hack/image"
)

// The test runs the real program, since the race detector's build has cgo.
func TestSysmonHasMoreTimerSlackThanTheWorkers(t *testing.T) {
	_, err := os.Stat("main.go") // The test itself does not link main, so go test would miss a change to it.
	must(t, err)
	dir := t.TempDir()
	program := filepath.Join(dir, "gleaner")
	kubeconfig := filepath.Join(dir, "kubeconfig")
	must(t, image.Build(t.Context(), "cmd/agent", runtime.GOARCH, "test", program))
	must(t, syscall.Mkfifo(kubeconfig, 0o600)) // It holds the program still once that has started.
	agent := exec.CommandContext(t.Context(), program, "pods", "--kubeconfig", kubeconfig)
	must(t, agent.Start())
	t.Cleanup(func() { _ = agent.Wait() }) // It is killed as the test ends.
	pipe, err := os.OpenFile(kubeconfig, os.O_WRONLY, 0)
	must(t, err)
	t.Cleanup(func() { _ = pipe.Close() })

	task, err := os.Open(fmt.Sprintf("/proc/%d/task", agent.Process.Pid))
	must(t, err)
	t.Cleanup(func() { _ = task.Close() })
	threads, err := task.Readdirnames(0)
	must(t, err)
	var calmed []string
	for _, thread := range threads {
		slack, err := os.ReadFile("/proc/" + thread + "/timerslack_ns")
		if errors.Is(err, fs.ErrPermission) {
			t.Skip("reading another process's timer slack needs CAP_SYS_NICE")
		}
		must(t, err)
		if strings.TrimSpace(string(slack)) == fmt.Sprint(sysmonSlack.Nanoseconds()) {
			calmed = append(calmed, thread)
		}
	}
	// sysmon is the first thread that Go starts, and the kernel lists threads from the oldest.
	if sysmon := threads[1]; !slices.Contains(calmed, sysmon) {
		t.Errorf("sysmon, the thread %s, lacks the slack of %v", sysmon, sysmonSlack)
	}
	if workers := len(threads) - len(calmed); workers < workerThreads {
		t.Errorf("%d threads have the usual slack, want %d or more", workers, workerThreads)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
