package memory

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
)

func TestAKillIsFollowedToItsEnd(t *testing.T) {
	n := newNode(t)
	n.add("a", ownLimit, cgroups.MemoryUse{Anon: 5000 * mib})
	n.add("b", ownLimit, cgroups.MemoryUse{Anon: 4500 * mib})
	n.start()
	if m := n.tick(time.Second / 2); n.dying() != "a" || m.Kills != 0 {
		t.Fatalf("before the runtime answers, dying are %q: %+v", n.dying(), m)
	}
	if n.answer(nil) != "a" || len(n.killed) > 0 || !n.part.Urgent(n.now) {
		t.Fatal("the kill was not of the one container, or waits for its report")
	}
	n.use("a", cgroups.MemoryUse{})
	m := n.tick(time.Second)
	if len(m.NewKills) != 1 || m.NewKills[0].Held != 5000*mib ||
		!strings.Contains(m.NewKills[0].Why, "headroom was 500Mi") || n.dying() != "" {
		t.Errorf("dying are %q: %+v", n.dying(), m)
	}
	if m = n.tick(time.Second); len(m.NewKills) > 0 || len(m.LastKills) != 1 || m.Kills != 1 || m.Action != memstats.None {
		t.Errorf("the next report is %+v", m)
	}
	want := (9500 * mib).For(time.Second/2) + (4500 * mib).For(2*time.Second)
	if len(n.accounts) != 1 || n.accounts[0].Kills != 1 || n.accounts[0].Memory != want {
		t.Errorf("the accounts are %+v, and not of %v", n.accounts, want)
	}
}

// withVictim has a node on which the pod "a" is being killed, and the runtime has yet to answer.
func withVictim(t *testing.T) *fakeNode {
	n := newNode(t)
	n.add("a", ownLimit, cgroups.MemoryUse{Anon: 5000 * mib})
	n.add("b", ownLimit, cgroups.MemoryUse{Anon: 4000 * mib})
	n.add("c", ownLimit, cgroups.MemoryUse{Anon: 500 * mib})
	n.specs["c"].Class = podtracker.HP
	n.start()
	return n
}

func TestAKillThatFailsIsReportedAndNotCountedOnBesideAGrowingService(t *testing.T) {
	n := withVictim(t)
	n.answer(errors.New("the shim hangs"))
	m := n.tick(time.Second)
	if n.dying() != "a" || m.Kills != 0 || m.Protected || !strings.Contains(m.Problem, "the shim hangs") {
		t.Errorf("dying are %q: %+v", n.dying(), m)
	}
	n.use("c", cgroups.MemoryUse{Anon: 900 * mib})
	if n.tick(time.Second); n.dying() != "ab" {
		t.Errorf("beside a growing service, dying are %q", n.dying())
	}
	if n.part.Stop(n.now); n.dying() != "" {
		t.Errorf("after the stop, %q keep the CPU of the dying", n.dying())
	}
}

func TestAVictimGetsNoMoreRoomAndDiesOnce(t *testing.T) {
	n := withVictim(t)
	const most = 5017*mib + boundMark
	n.wantLimit("a", most, "at the kill")
	if !slices.Equal(n.told, []string{"a"}) {
		t.Errorf("before the runtime answers, the cluster was told of %q", n.told)
	}
	n.use("a", cgroups.MemoryUse{Anon: 5010 * mib})
	n.tick(time.Second)
	n.wantLimit("a", most, "as it grows")

	n.tick(signalAgainAfter)
	n.answer(nil)
	n.answer(nil)
	n.use("a", cgroups.MemoryUse{})
	if m := n.tick(time.Second); m.Kills != 1 || len(n.told) != 1 || n.dying() != "" {
		t.Errorf("the cluster was told of %q, and dying are %q: %+v", n.told, n.dying(), m)
	}
}

func TestASandboxIsNotKilled(t *testing.T) {
	sandbox := cgroups.MemoryUse{Anon: 5 * mib}
	leaveSandbox := func(n *fakeNode) {
		n.use("a", sandbox)
		n.writeUse("/poda/"+containerOf("a"), cgroups.MemoryUse{})
		n.writeUse("/poda/"+containerOf("0"), sandbox)
		n.use("c", cgroups.MemoryUse{Anon: 9900 * mib})
	}
	for name, c := range map[string]struct {
		before func(*fakeNode)
		kills  int
	}{
		"of a pod that has yet to start": {func(n *fakeNode) {
			n.must(os.RemoveAll(filepath.Join(n.root, "cpu/kubepods/poda", containerOf("a"))))
			leaveSandbox(n)
		}, 0},
		"of a victim": {func(*fakeNode) {}, 1},
	} {
		n := newNode(t)
		n.add("a", ownLimit, cgroups.MemoryUse{Anon: 9000 * mib})
		n.add("c", ownLimit, cgroups.MemoryUse{Anon: 500 * mib})
		n.specs["c"].Class = podtracker.HP
		c.before(n)
		n.start()
		leaveSandbox(n)
		n.tick(time.Second)
		if m := n.tick(time.Second); m.Kills != int64(c.kills) || len(n.told) != c.kills {
			t.Errorf("%s: the cluster was told of %q: %+v", name, n.told, m)
		}
	}
}
