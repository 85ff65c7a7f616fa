package resource

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/pkg/cgroups"
)

type testPod struct{ *Pod[int] }

// testNode has the cgroup of one pod, which is source.
type testNode struct {
	Node
	source *inventory.Pod
	wanted bool
	ended  int
	logs   strings.Builder
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTestNode(t *testing.T) *testNode {
	n, mount := &testNode{}, t.TempDir()
	must(t, os.CopyFS(mount, fstest.MapFS{"cgroup.controllers": {}, "kubepods/poda": {Mode: fs.ModeDir}}))
	n.Log = slog.New(slog.NewTextHandler(&n.logs, nil))
	tree, err := cgroups.Open(mount)
	must(t, err)
	n.Holder, err = hold.Open(t.Context(), t.TempDir(), tree, n.Log)
	must(t, err)
	t.Cleanup(n.Holder.Close)
	n.Pods, err = inventory.Open(tree, true, n.Log)
	must(t, err)
	t.Cleanup(n.Pods.Close)
	n.source = n.Pods.All()[0]
	return n
}

func (n *testNode) follower(t *testing.T) *Follower[int, *testPod] {
	f := &Follower[int, *testPod]{
		Folder:  "test",
		Failure: "cannot hold it",
		Wants:   func(source *inventory.Pod) bool { return n.wanted && source.Group != nil },
		New:     func(p *Pod[int]) *testPod { return &testPod{p} },
		End:     func(*testPod) { n.ended++ },
	}
	must(t, f.Open(n.Node))
	return f
}

func TestAPodIsFollowedWhileItIsWantedOrHeld(t *testing.T) {
	n := newTestNode(t)
	f := n.follower(t)
	if p, _ := f.Follow(n.source); p != nil {
		t.Fatal("it follows a pod that is not wanted")
	}
	n.wanted = true
	p, isNew := f.Follow(n.source)
	must(t, p.Record.Begin(new(7)))
	n.wanted = false
	if again, isNewAgain := f.Follow(n.source); !isNew || again != p || isNewAgain {
		t.Fatal("a pod in the ledger is not kept")
	}
	left := n.follower(t).Unreleased(func(p *testPod) error { return fmt.Errorf("its own is %d", *p.Record.Data) })
	if fmt.Sprint(left) != "[pod a: its own is 7]" {
		t.Errorf("the next agent finds %v", left)
	}
	must(t, p.Record.Drop())
	if p, _ := f.Follow(n.source); p != nil || n.ended != 1 {
		t.Error("a released pod is kept")
	}
}

func TestACgroupThatIsMadeAnewStartsAfresh(t *testing.T) {
	n := newTestNode(t)
	n.wanted = true
	f := n.follower(t)
	old := f.All[n.source]
	must(t, old.Record.Begin(new(7)))
	n.source.Group = n.source.Group.Twin()
	p, isNew := f.Follow(n.source)
	if !old.Ended() || n.ended != 1 || !isNew || p.Record.Exists() || len(n.follower(t).Unreleased(nil)) > 0 {
		t.Errorf("after %d ends, the new pod has %+v", n.ended, p.Record)
	}
	must(t, os.Remove(p.Group.Dir()))
	n.Pods.Rescan()
	if p, _ := f.Follow(n.source); p != nil || len(f.All) > 0 {
		t.Error("a pod without a cgroup is kept")
	}
}

func TestAnAuditKeepsOnlyThePodsThatItFindsHeld(t *testing.T) {
	n := newTestNode(t)
	f := n.follower(t)
	for _, held := range []bool{false, true} {
		f.Audit(func(p *testPod) { p.Record.Lost = held })
		if followed := f.All[n.source] != nil; followed != held {
			t.Errorf("held: %t, followed: %t", held, followed)
		}
	}
}

func TestOnlyTheFirstOfARunOfFailuresIsLogged(t *testing.T) {
	n := newTestNode(t)
	n.wanted = true
	p := n.follower(t).All[n.source]
	first, second := errors.New("first"), errors.New("second")
	for _, err := range []error{first, second, fs.ErrNotExist, first, second} {
		p.Note(err)
	}
	logs := n.logs.String()
	if strings.Count(logs, `pod="pod a" error=first`) != 2 || strings.Contains(logs, "second") || p.Err != second {
		t.Errorf("it keeps %v, and has logged %q", p.Err, logs)
	}
}

func TestTheRestAreReadOnlyForWhatIsUnexplained(t *testing.T) {
	for explained, want := range map[bool]string{true: "b", false: "bac"} {
		read := ""
		readLikely := func(pod string) bool {
			if pod == "b" {
				read += pod
			}
			return pod == "b"
		}
		pods := slices.Values([]string{"a", "b", "c"})
		readAll := ReadMoved(pods, readLikely, func() bool { return explained }, func(pod string) { read += pod })
		if read != want || readAll == explained {
			t.Errorf("explained: %t; it read %q, and says %t", explained, read, readAll)
		}
	}
}
