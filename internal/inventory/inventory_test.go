package inventory

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, poll bool) (n *Inventory, burstable string) {
	mount := t.TempDir()
	must(t, os.CopyFS(mount, fstest.MapFS{"cgroup.controllers": {}, "kubepods/burstable/podold/cpu.weight": {}}))
	tree, err := cgroups.Open(mount)
	must(t, err)
	n, err = Open(tree, poll, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(n.Close)
	return n, filepath.Join(mount, "kubepods/burstable")
}

// next returns the one pod that the next change to the tree is about.
func next(t *testing.T, n *Inventory) *Pod {
	t.Helper()
	changed := []*Pod(nil)
	if n.Stale() {
		changed = n.Rescan()
	}
	for events, _ := n.Changes(); !n.Stale() && len(changed) == 0; {
		select {
		case event := <-events:
			changed = n.Notice(event)
		case <-time.After(time.Minute):
			t.Fatal("no event")
		}
	}
	if len(changed) != 1 {
		t.Fatalf("%d pods changed", len(changed))
	}
	return changed[0]
}

func TestCgroupsComeAndGoOnePodAtATime(t *testing.T) {
	for _, poll := range []bool{false, true} {
		n, burstable := open(t, poll)
		dir, id := filepath.Join(burstable, "podnew"), strings.Repeat("a", 64)
		must(t, errors.Join(os.Mkdir(filepath.Join(burstable, "no-pod"), 0o700), os.Mkdir(dir, 0o700)))
		p := next(t, n)
		if p.ID != "new" || p.QoS != corev1.PodQOSBurstable || p.Group.Dir() != dir || p.Containers != nil {
			t.Fatalf("got %+v", p)
		}
		n.Follow(p)
		n.Follow(p)
		n.Unfollow(p)
		must(t, os.Mkdir(filepath.Join(dir, id), 0o700))
		if next(t, n) != p || p.Containers[id] == nil {
			t.Fatalf("with a container: %+v", p)
		}
		must(t, os.Remove(filepath.Join(dir, id)))
		if next(t, n) != p || len(p.Containers) > 0 {
			t.Fatalf("without it: %+v", p)
		}
		must(t, os.Remove(dir))
		if next(t, n) != p || !p.Gone() || len(n.All()) != 1 || len(n.followed) > 0 {
			t.Fatalf("without a cgroup: %+v", p)
		}
	}
}

func TestAPodKeepsItsSpecForAsLongAsItHasACgroup(t *testing.T) {
	n, _ := open(t, true)
	old := podtracker.Pod{CgroupID: "old", UID: "1", Class: podtracker.BE}
	pending := podtracker.Pod{CgroupID: "pending", Class: podtracker.HP}
	if n.SetList([]podtracker.Pod{old, pending}); n.Count(podtracker.BE) != 1 || n.Count(podtracker.HP) != 1 {
		t.Errorf("it counts %v", n.classes)
	}
	mirror := old
	mirror.UID = "2"
	n.Apply(podtracker.Event{Type: podtracker.Added, Pod: mirror})
	if n.Apply(podtracker.Event{Type: podtracker.Deleted, Pod: old}); n.Count(podtracker.BE) != 1 {
		t.Errorf("after a static pod's mirror was made anew it counts %v", n.classes)
	}
	changed, all := n.SetList(nil), n.All()
	if len(changed) != 2 || len(all) != 1 || all[0].Listed || all[0].Spec.Class != podtracker.BE ||
		n.Count(podtracker.BE) != 0 {
		t.Errorf("an empty list changed %+v, and left %+v", changed, all)
	}
}

func TestATreeThatCannotBeListedLosesNoPod(t *testing.T) {
	n, burstable := open(t, true)
	must(t, os.WriteFile(filepath.Join(burstable, "../besteffort"), nil, 0o600))
	if changed := n.Rescan(); len(changed) > 0 || n.Err() == nil || n.All()[0].Group == nil {
		t.Errorf("it changed %+v, with the error %v", changed, n.Err())
	}
}
