package agent

import (
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"gleaner.dev/gleaner/internal/hold"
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
		const record = `{"name":"job","weight":20}`
		sealed := fmt.Appendf(nil, `{"version":1,"crc32":%d,"data":%s}`, crc32.ChecksumIEEE([]byte(record)), record)
		must(t, os.WriteFile(filepath.Join(host.StateDir, "pod-1.json"), sealed, 0o600))
		control, err := host.control(slog.New(slog.DiscardHandler))
		must(t, err)
		control.Host = releaseHost(nil)
		predecessor, err := hold.Open(t.Context(), host.StateDir, control.Cgroups, control.Logger)
		must(t, err)

		stopped, stop := context.WithCancel(t.Context())
		stop()
		withdrawn := false
		must(t, act(stopped, control, exit{
			withdraw: func(context.Context) { withdrawn = true },
			handOver: func(context.Context) { t.Error("it handed over a node that it never had") },
			expectsSuccessor: func(context.Context) (bool, string) {
				predecessor.Close()
				return successor, "the test says so"
			},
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
