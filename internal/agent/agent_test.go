package agent

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/pkg/controller"
)

// An agent that is stopped while it waits for the lock may be the last one on its node.
func TestAnAgentThatNeverActedReleasesOnlyWithoutASuccessor(t *testing.T) {
	for successor, wantIdle := range map[bool]string{true: "1", false: "0"} {
		host := Host{CgroupMount: t.TempDir(), StateDir: t.TempDir()}
		must(t, os.CopyFS(host.CgroupMount, fstest.MapFS{
			"cgroup.controllers":       {},
			"kubepods/cpu.idle":        {Data: []byte("0")},
			"kubepods/cpu.weight":      {Data: []byte("39")},
			"kubepods/pod1/cpu.idle":   {Data: []byte("1")},
			"kubepods/pod1/cpu.weight": {Data: []byte("1")},
		}))
		must(t, ledger.Ledger{Dir: host.StateDir}.SavePod("1", &ledger.Pod{Name: "job", Weight: 20}))
		config, err := host.open(controller.DefaultSettings(), slog.New(slog.DiscardHandler))
		must(t, err)
		predecessor, err := ledger.TryLock(host.StateDir)
		must(t, err)

		stopped, stop := context.WithCancel(t.Context())
		stop()
		withdrawn := false
		must(t, act(stopped, config, func(context.Context) { withdrawn = true }, func(context.Context) (bool, string) {
			predecessor.Unlock()
			return successor, "the test says so"
		}))
		idle, err := os.ReadFile(filepath.Join(host.CgroupMount, "kubepods/pod1/cpu.idle"))
		must(t, err)
		if string(idle) != wantIdle || withdrawn == successor {
			t.Errorf("successor expected: %v; withdrawn: %v; cpu.idle is %s, want %s", successor, withdrawn, idle, wantIdle)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
