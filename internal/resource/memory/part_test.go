package memory

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"golang.org/x/sys/unix"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	ownLimit = 16 * units.GiB
	// bound is all of the node but half of the target.
	bound = 9400*mib + boundMark
)

func withStreamer(t *testing.T) *fakeNode {
	n := newNode(t)
	n.add("a", ownLimit, cgroups.MemoryUse{Anon: 100 * mib, Cache: 9800 * mib})
	n.start()
	n.wantLimit("a", bound, "at the start")
	return n
}

// A later release must go on reading this.
func TestTheLedgerHasFormat1(t *testing.T) {
	n := withStreamer(t)
	text, err := os.ReadFile(filepath.Join(n.root, "state/memory/pod-a.json"))
	want := `"data":{"own":17179869184,"limit":17179869184}}`
	if err != nil || !strings.HasPrefix(string(text), `{"version":1,`) || !strings.HasSuffix(string(text), want) {
		t.Errorf("the record is %s: %v", text, err)
	}
}

// Release 0.2.0 wrote testdata/0.2.0 while it had given the pod this bound. Nodes hold such files: never write it anew.
func TestABoundOfRelease020IsGivenBack(t *testing.T) {
	const releasedBound = 9857400832
	for name, sequel := range map[string]func(*fakeNode){
		"by a restore with no list": func(n *fakeNode) { n.open(); n.part.Release(n.now) },
		"by an agent that has held it": func(n *fakeNode) {
			n.start()
			n.wantLimit("a", bound, "after the start")
			n.part.Stop(n.now)
		},
	} {
		n := newNode(t)
		n.add("a", ownLimit, cgroups.MemoryUse{Anon: 100 * mib, Cache: 9800 * mib})
		n.setLimit("a", releasedBound)
		n.must(os.CopyFS(filepath.Join(n.root, "state/memory"), os.DirFS("testdata/0.2.0")))
		sequel(n)
		n.wantLimit("a", ownLimit, name)
		if len(n.ledger()) > 0 {
			t.Errorf("%s: the ledger holds %v", name, n.ledger())
		}
	}
}

func TestABoundIsGivenBack(t *testing.T) {
	for name, do := range map[string]func(*fakeNode){
		"at an exit":        func(n *fakeNode) { n.part.Stop(n.now) },
		"when switched off": func(n *fakeNode) { n.settings.Protect = false; n.tick(time.Second) },
		"in observe mode":   func(n *fakeNode) { n.observe = true; n.tick(time.Second) },
		"to an HP pod": func(n *fakeNode) {
			n.specs["a"].Class = podtracker.HP
			n.tick(time.Second)
		},
		"when there is room": func(n *fakeNode) {
			n.use("a", cgroups.MemoryUse{Anon: 100 * mib})
			n.tick(time.Second)
		},
		"by an agent that is off from its start": func(n *fakeNode) { n.settings.Protect = false; n.start() },
		"by a restore with no list":              func(n *fakeNode) { n.open(); n.part.Release(n.now) },
		"if nothing can be measured":             func(n *fakeNode) { n.write("proc/meminfo", ""); n.tick(time.Second) },
	} {
		n := withStreamer(t)
		do(n)
		if n.wantLimit("a", ownLimit, name); len(n.ledger()) > 0 {
			t.Errorf("%s: the ledger holds %v", name, n.ledger())
		}
	}
}

func TestAResizeChangesWhatIsGivenBack(t *testing.T) {
	resize := func(n *fakeNode, stage podtracker.Resize) {
		n.specs["a"].MemoryLimit, n.specs["a"].Resize = 2*ownLimit, stage
		n.tick(time.Second)
	}
	for name, c := range map[string]struct {
		play func(*fakeNode)
		want units.Bytes
	}{
		"granted": {func(n *fakeNode) {
			resize(n, podtracker.ResizeUnseen)
			n.wantLimit("a", ownLimit, "while the kubelet decides")
			n.setLimit("a", 2*ownLimit)
			resize(n, podtracker.ResizeInProgress)
			n.wantLimit("a", 2*ownLimit, "while it writes")
			resize(n, podtracker.ResizeNone)
		}, 2 * ownLimit},
		"deferred": {func(n *fakeNode) { resize(n, podtracker.ResizeUnseen); resize(n, podtracker.ResizePending) }, ownLimit},
		"overwritten before the agent heard of it": {func(n *fakeNode) {
			n.setLimit("a", 2*ownLimit)
			n.tick(time.Second)
			resize(n, podtracker.ResizeNone)
		}, 2 * ownLimit},
		"while no agent ran": {func(n *fakeNode) {
			n.setLimit("a", 2*ownLimit)
			n.specs["a"].MemoryLimit = 2 * ownLimit
			n.start()
		}, 2 * ownLimit},
	} {
		n := withStreamer(t)
		c.play(n)
		n.tick(2 * resizeWindow)
		n.wantLimit("a", bound, name+", afterwards")
		n.part.Stop(n.now)
		n.wantLimit("a", c.want, name)
	}

	n := withStreamer(t)
	n.setLimit("a", 2*ownLimit)
	n.open()
	n.part.Release(n.now)
	n.wantLimit("a", 2*ownLimit, "a restore with no list leaves the kubelet's later limit")
}

func TestABoundWithNoRecordIsFound(t *testing.T) {
	n := withStreamer(t)
	n.must(os.RemoveAll(filepath.Join(n.root, "state/memory")))
	// Not every file system has them.
	_ = unix.Removexattr(filepath.Join(n.root, "cpu/kubepods/poda"), "user.gleaner.ledger.memory")
	n.open()
	n.part.Audit(n.now)
	left, mayFinish := n.part.Release(n.now)
	if len(left) != 1 || mayFinish || !strings.Contains(left[0].Error(), "--node-name") {
		t.Errorf("with no list, a restore says %v", left)
	}
	n.part.Sync(n.list(), n.now)
	if left, _ := n.part.Release(n.now); len(left) > 0 {
		t.Error(left)
	}
	n.wantLimit("a", ownLimit, "from the spec")
}

func TestNoBoundWithoutARecord(t *testing.T) {
	n := newNode(t)
	n.add("a", ownLimit, cgroups.MemoryUse{Anon: 100 * mib})
	n.start()
	n.write("state/memory", "a file in the folder's place")
	n.use("a", cgroups.MemoryUse{Anon: 100 * mib, Cache: 9800 * mib})
	m := n.tick(time.Second)
	if m.Protected || !strings.Contains(m.Problem, "batch/a cannot be confined: write the ledger") {
		t.Errorf("the report is %+v", m)
	}
	n.wantLimit("a", ownLimit, "with no ledger")
}

func TestSomePodsAreNeverTouched(t *testing.T) {
	for name, edit := range map[string]func(*fakeNode, *podtracker.Pod){
		"HP":        func(_ *fakeNode, p *podtracker.Pod) { p.Class = podtracker.HP },
		"DaemonSet": func(_ *fakeNode, p *podtracker.Pod) { p.Owner.Kind = "DaemonSet" },
		"static":    func(_ *fakeNode, p *podtracker.Pod) { p.Owner.Kind = "Node" },
		"critical":  func(_ *fakeNode, p *podtracker.Pod) { p.Priority = 2_000_000_000 },
		"unlisted":  func(n *fakeNode, _ *podtracker.Pod) { delete(n.specs, "a") },
		"observed":  func(n *fakeNode, _ *podtracker.Pod) { n.observe = true },
		"any other": nil,
	} {
		n := newNode(t)
		if n.add("a", ownLimit, cgroups.MemoryUse{Anon: 9900 * mib}); edit != nil {
			edit(n, n.specs["a"])
		}
		n.start()
		n.tick(time.Second)
		if touched := n.dying() != "" || len(n.ledger()) > 0; touched != (edit == nil) {
			t.Errorf("%s: dying are %q, and the ledger holds %v", name, n.dying(), n.ledger())
		}
	}
}

func TestANodeWithoutTheControllerSaysSo(t *testing.T) {
	n := newNode(t)
	n.start()
	if m := n.tick(time.Second); m.Use != nil || m.Protected || !strings.Contains(m.Problem, "memory controller") {
		t.Errorf("the report is %+v", m)
	}
}

func TestAYoungPodIsChargedForWhatItTakesBetweenSweeps(t *testing.T) {
	n := newNode(t)
	n.add("a", ownLimit, cgroups.MemoryUse{Anon: mib})
	n.start()
	n.use("a", cgroups.MemoryUse{Anon: 50 * mib})
	if n.tick(time.Second); n.accounts[0].Memory != (50 * mib).For(time.Second) {
		t.Errorf("the accounts are %+v", n.accounts)
	}
}

// A pod frees its heap while its cache grows just as fast, so its total does not show that its memory.stat is old.
func TestAHeapThatHasGoneDoesNotRaiseABound(t *testing.T) {
	n := newNode(t)
	n.add("a", ownLimit, cgroups.MemoryUse{Anon: 1000 * mib, Cache: 8200 * mib})
	n.start()
	n.wantLimit("a", bound, "with its heap")
	n.use("a", cgroups.MemoryUse{Anon: 100 * mib, Cache: 9100 * mib})
	n.writeUse("/poda", cgroups.MemoryUse{Anon: 1000 * mib, Cache: 8200 * mib})
	n.tick(time.Second)
	n.wantLimit("a", bound, "without it")
}

func TestAPodThatHasGoneIsNotKeptInMemory(t *testing.T) {
	n := withStreamer(t)
	tracked := weak.Make(n.part.expendable[0])
	delete(n.specs, "a")
	for _, controller := range []string{"cpu", "memory"} {
		n.must(os.RemoveAll(filepath.Join(n.root, controller, "kubepods/poda")))
	}
	n.tick(sweepEvery)
	if runtime.GC(); tracked.Value() != nil {
		t.Error("it was not collected")
	}
}

// On v1 a pod that reaches its bound is killed, and at the bound its total does not move.
func TestABoundRisesBetweenTicksBeforeAHeapHasTakenItsRoom(t *testing.T) {
	n := newNode(t)
	n.add("a", ownLimit, cgroups.MemoryUse{Anon: 100 * mib, Cache: 256 * mib})
	n.add("b", ownLimit, cgroups.MemoryUse{Cache: 9400 * mib})
	n.specs["b"].Class = podtracker.HP
	n.settings.Headroom = units.MemoryAmount{Share: 50}
	n.start()
	n.wantLimit("a", 356*mib+boundMark, "at the start")
	n.use("a", cgroups.MemoryUse{Anon: 200 * mib, Cache: 156 * mib})
	n.lookAfter(100 * time.Millisecond)
	n.wantLimit("a", 456*mib+boundMark, "after its heap has grown")
}

func TestKernelMemoryIsHeldUnlessTheMachineCouldDropIt(t *testing.T) {
	for undroppable, want := range map[units.Bytes]units.Bytes{9000 * mib: 1900 * mib, 1000 * mib: 8900 * mib} {
		n := newNode(t)
		n.setMachine(undroppable)
		n.add("a", ownLimit, cgroups.MemoryUse{Anon: 100 * mib, Kernel: 8000 * mib})
		n.start()
		if got := n.tick(time.Second).Use.Headroom; got != want {
			t.Errorf("where the machine cannot drop %v, the headroom is %v, not %v", undroppable, got, want)
		}
	}
}

func TestAPlacedPodIsNotLeftWithALimitThatOnlyItsContainersHad(t *testing.T) {
	n := withStreamer(t)
	placed := *n.specs["a"]
	placed.QoS = corev1.PodQOSBestEffort
	n.specs["a"] = &placed
	n.tick(time.Second)
	n.tick(2 * resizeWindow)
	n.part.Stop(n.now)
	n.wantLimit("a", -1, "once it is given back") // That is how v1 is told of none.
}

// On a full node, one pod's cache can take the place of another's while the whole stands still.
func TestAPodWithoutABoundIsReadAtEveryLookWhileOthersAreConfined(t *testing.T) {
	n := newNode(t)
	n.add("a", ownLimit, cgroups.MemoryUse{Anon: 100 * mib, Cache: 256 * mib})
	n.add("b", ownLimit, cgroups.MemoryUse{Cache: 9400 * mib})
	n.add("c", ownLimit, cgroups.MemoryUse{})
	n.specs["b"].Class = podtracker.HP
	n.settings.Headroom = units.MemoryAmount{Share: 50}
	n.start()
	n.wantLimit("c", ownLimit, "before anything runs in it")
	n.use("b", cgroups.MemoryUse{Cache: 9099 * mib})
	n.use("c", cgroups.MemoryUse{Anon: mib, Cache: 300 * mib})
	n.lookAfter(100 * time.Millisecond)
	n.wantLimit("c", 257*mib+boundMark, "once it takes the service's cache")
}
