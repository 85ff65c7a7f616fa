package node_test

import (
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/node/internal/remote"
	"gleaner.dev/gleaner/test/node/nodetest"
)

const ownerVariable = "GLEANER_TEST_NODE_OWNER"

// traces are the paths that exist on the host for as long as a node does: its folder, its cgroups,
// and the /proc entries of its processes.
type traces []string

func tracesOf(t *testing.T, layout remote.Layout) traces {
	t.Helper()
	var processes traces
	check(t, filepath.WalkDir(layout.Cgroups[0], func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == "cgroup.procs" {
			pids, _ := os.ReadFile(path) // the cgroup may have just gone
			for pid := range strings.FieldsSeq(string(pids)) {
				processes = append(processes, "/proc/"+pid)
			}
		}
		return nil
	}))
	if len(processes) < 3 {
		t.Fatalf("the node has only the processes %v", processes)
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	check(t, err)
	if strings.Contains(string(mounts), "testnode") {
		t.Errorf("the host sees the node's mounts:\n%s", mounts)
	}
	return append(append(processes, layout.Dir), layout.Cgroups...)
}

func (all traces) left() traces {
	var left traces
	for _, path := range all {
		if _, err := os.Stat(path); err == nil {
			left = append(left, path)
		}
	}
	return left
}

func TestNothingIsLeftWhenTheOwnerDies(t *testing.T) {
	nodetest.Require(t, node.Namespace)
	if os.Getenv(ownerVariable) != "" {
		ownNodeThenPanic(t)
	}
	// A background job ignores SIGINT, and its children would too unless it is caught here.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	// A signal goes to the owner's whole process group, as a terminal's does.
	deaths := map[string]syscall.Signal{"Ctrl-C": syscall.SIGINT, "SIGKILL": syscall.SIGKILL, "panic": 0}
	for name, cause := range deaths {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			owner := exec.Command(os.Args[0], "-test.run=^TestNothingIsLeftWhenTheOwnerDies$")
			owner.Env = append(os.Environ(), ownerVariable+"=1")
			owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			stdin, err := owner.StdinPipe()
			check(t, err)
			stdout, err := owner.StdoutPipe()
			check(t, err)
			check(t, owner.Start())
			var layout remote.Layout
			decoder := json.NewDecoder(stdout)
			if err := decoder.Decode(&layout); err != nil {
				said, _ := io.ReadAll(io.MultiReader(decoder.Buffered(), stdout))
				t.Fatalf("the owner started no node: %s", said)
			}
			traces := tracesOf(t, layout)

			if cause == 0 {
				check(t, stdin.Close())
			} else {
				check(t, syscall.Kill(-owner.Process.Pid, cause))
			}
			if owner.Wait() == nil {
				t.Fatal("the owner ended normally")
			}
			eventually(t, "the node is gone", func() bool { return len(traces.left()) == 0 })
		})
	}
}

// ownNodeThenPanic leaves a daemon, a mount and nested cgroups on a node, and never closes it.
func ownNodeThenPanic(t *testing.T) {
	n, err := node.StartBare(t.Context())
	check(t, err)
	_, err = n.Run(t.Context(), "sh", "-ec", `
		mkdir `+remote.Dir+`/mounted; mount -t tmpfs tmpfs `+remote.Dir+`/mounted
		find /sys/fs/cgroup -maxdepth 2 -name system -exec mkdir -p {}/a/b \;
		setsid sleep 600 &`)
	check(t, err)
	check(t, json.NewEncoder(os.Stdout).Encode(n.Layout()))
	_, _ = io.Copy(io.Discard, os.Stdin)
	panic("the owner dies")
}
