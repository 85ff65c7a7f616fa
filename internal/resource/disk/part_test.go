package disk

import (
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const floor = 4 * units.MiBPerSecond

func boundedNode(t *testing.T) *fakeNode {
	n := newNode(t)
	n.start()
	n.tick()
	n.wantWrites("batch", floor, "the service waits")
	return n
}

func TestOnlyBEPodsThatLoadTheDiskAreLimited(t *testing.T) {
	n := newNode(t)
	n.add("asleep", podtracker.BE, 0)
	n.count(1000)
	n.took = math.MaxUint32 - 5 // It is about to wrap.
	n.count(0)
	n.start()
	report := n.tick()
	want := diskstats.Use{Writes: 800, HPWrites: 300, BEWrites: 500, ReadLimit: 100, WriteLimit: 100}
	if *report.Use != want || report.Limited != 1 || len(report.Devices) != 1 || report.Devices[0].Latency != n.latency ||
		len(report.HeldBack) != 1 {
		t.Fatalf("got %+v and %+v", report, report.Use)
	}
	if held := report.HeldBack[0]; held.Use != (units.DiskRate{Bytes: floor, Ops: 100}) {
		t.Errorf("just after the cut, the writer %v", held)
	}
	n.wantWrites("service", 0, "it is HP")
	n.wantWrites("asleep", 0, "it uses no disk")
	n.rates["asleep"] = 9
	n.tick()
	n.wantWrites("asleep", floor, "it has woken, and uses little")
	n.rates["asleep"] = 500
	n.suppress = true
	n.tick()
	n.wantWrites("batch", floor/2, "it shares")
}

func TestLimitsAreGivenBack(t *testing.T) {
	batch := func(n *fakeNode) (found *inventory.Pod) {
		for source := range n.part.pods.All {
			if source.ID == "batch" {
				found = source
			}
		}
		return found
	}
	restore := func(n *fakeNode) {
		n.open()
		n.part.Holder.Advance(true)
		n.part.Audit(n.now)
		if left, _ := n.part.Release(n.now); left != nil {
			t.Error(left)
		}
	}
	loseCopy := func(n *fakeNode) {
		// The file system may keep none.
		_ = unix.Removexattr(filepath.Join(n.root, "kubepods/podbatch"), "user.gleaner.ledger.disk")
	}
	for name, cause := range map[string]func(*fakeNode){
		"a label":      func(n *fakeNode) { n.specs["batch"].Class = podtracker.HP; n.part.Sync(n.list(), n.now) },
		"a kill":       func(n *fakeNode) { n.part.Sync(n.pods.SetDying(batch(n), true), n.now) },
		"observe mode": func(n *fakeNode) { n.observe = true; n.tick() },
		"the config":   func(n *fakeNode) { n.settings.Protect = false; n.tick() },
		"an exit":      func(n *fakeNode) { n.part.Stop(n.now) },
		"a successor":  func(n *fakeNode) { n.settings.Protect = false; n.start() },
		"a restore":    restore,
		"a lost ledger": func(n *fakeNode) {
			loseCopy(n)
			n.must(os.RemoveAll(filepath.Join(n.root, "state/disk")))
			restore(n)
		},
		"a damaged ledger": func(n *fakeNode) { loseCopy(n); n.write("state/disk/pod-batch.json", "{"); n.start() },
		"no counters": func(n *fakeNode) {
			n.part.kubepods.Close()
			n.count(1)
			n.must(os.Remove(filepath.Join(n.root, "kubepods/io.stat")))
			if n.part.look(n.now.Add(time.Second)); !strings.Contains(n.part.report().Problem, "cannot be measured") {
				t.Error(n.part.report())
			}
		},
	} {
		n := boundedNode(t)
		cause(n)
		n.wantNoTrace(name)
	}
}

// Release 0.2.0 wrote testdata/0.2.0 while it had given the pod these limits. Nodes hold such files:
// never write it anew.
func TestLimitsOfRelease020AreGivenBack(t *testing.T) {
	own := units.DiskRates{Read: units.DiskRate{Ops: 5000}, Write: units.DiskRate{Bytes: units.MiBPerSecond}}
	for name, sequel := range map[string]func(*fakeNode){
		"by a restore with no list": func(n *fakeNode) { n.open(); n.part.Release(n.now) },
		"by the next agent":         (*fakeNode).start,
	} {
		n := newNode(t)
		n.write("kubepods/podbatch/io.max", "999:0 rbps=4195075 wbps=1048576 riops=100 wiops=100\n")
		n.must(os.CopyFS(filepath.Join(n.root, "state/disk"), os.DirFS("testdata/0.2.0")))
		sequel(n)
		if _, err := os.Stat(filepath.Join(n.root, "state/disk")); err == nil || n.limits("batch") != own {
			t.Errorf("%s: the limits are %+v, and the ledger's folder gives %v", name, n.limits("batch"), err)
		}
	}
}

func TestALimitOfThePodsOwnIsNeverRaised(t *testing.T) {
	n := newNode(t)
	n.write("kubepods/podbatch/io.max", "999:0 rbps=max wbps=1048576 riops=5000 wiops=max\n")
	own := units.DiskRates{Read: units.DiskRate{Ops: 5000}, Write: units.DiskRate{Bytes: units.MiBPerSecond}}
	n.start()
	n.tick()
	if n.limits("batch").Write != (units.DiskRate{Bytes: own.Write.Bytes, Ops: 100}) || n.limits("batch").Read.Ops != 100 {
		t.Errorf("got %+v", n.limits("batch"))
	}
	if n.start(); n.limits("batch") != own {
		t.Errorf("after a crash it has %+v", n.limits("batch"))
	}
}

func TestNothingIsLimitedThatCannotBeRecorded(t *testing.T) {
	n := newNode(t)
	n.start()
	n.write("state/disk", "a file in the folder's place")
	if report := n.tick(); !strings.Contains(report.Problem, "ns/batch cannot be bounded") {
		t.Errorf("got %+v", report)
	}
	n.wantWrites("batch", 0, "there is no ledger")
	n.must(os.Remove(filepath.Join(n.root, "state/disk")))
	n.tick()
	n.wantWrites("batch", floor, "the ledger is back")
}

func TestAnObserverWritesNothingAndSaysWhatItWould(t *testing.T) {
	n := newNode(t)
	n.observe = true
	n.rates["batch"], n.latency = 0, 100*time.Microsecond
	n.start()
	n.tick()
	n.tick()
	n.rates["batch"], n.latency = 500, 10*time.Millisecond
	report := n.tick()
	n.wantNoTrace("it observes")
	prepared, _ := os.ReadFile(filepath.Join(n.root, "kubepods/io.max"))
	if len(prepared) > 0 || report.Devices[0].BoundBytes != floor || n.part.asks != nil {
		t.Errorf("it wrote %q, and says %+v", prepared, report)
	}
}

func TestABacklogIsLeftToDrainWhileTheCacheIsMadeSmall(t *testing.T) {
	n := boundedNode(t)
	unwritten := func(amount units.Bytes) {
		n.write("kubepods/podbatch/memory.stat", fmt.Sprintf("file_dirty %d\nfile_writeback %[1]d\n", amount/2))
	}
	unwritten(500 * units.MiB)
	report := n.tick()
	asks := stats.Asks{"batch": {Cache: 32 * units.MiB}}
	if report.Devices[0].Cached != 500*units.MiBPerSecond || !maps.Equal(n.part.asks, asks) {
		t.Errorf("got %+v, and it asks for %v", report, n.part.asks)
	}
	if got := n.limits("batch"); got.Read.Ops != 100 || got.Write != (units.DiskRate{}) {
		t.Errorf("with a backlog it has %+v", got)
	}
	unwritten(20 * units.MiB)
	n.tick()
	if got := n.limits("batch").Write; got != (units.DiskRate{Ops: 4}) {
		t.Errorf("without one it has %+v", got)
	}
	n.specs["batch"].Terminating = true
	if n.tick(); n.part.asks != nil {
		t.Errorf("for a pod that is ending it asks for %v", n.part.asks)
	}
}

func TestABacklogThatStaysIsReported(t *testing.T) {
	n := boundedNode(t)
	n.write("kubepods/podbatch/memory.stat", "file_dirty 999999999\nfile_writeback 0\n")
	for range 9 {
		n.tick()
	}
	conditions := n.tick().Report(false).Conditions
	if len(conditions) != 1 || conditions[0].Reason != "DiskCachedWrites" {
		t.Errorf("got %+v", conditions)
	}
}

func TestTheNodesDaemonsCountAsAService(t *testing.T) {
	n := newNode(t)
	n.rates["service"] = 0
	n.start()
	for writes := range 3 {
		n.wantWrites("batch", 0, "nobody is known to wait")
		n.write("system.slice/io.stat", fmt.Sprintf("999:0 wbytes=1 wios=%d\n", 1+writes*10))
		n.write("system.slice/io.pressure", fmt.Sprintf("some avg10=0.00 total=%d\n", writes*900_000))
		n.tick()
	}
	n.wantWrites("batch", floor, "they wait")
	if cause := n.part.report().Devices[0].Cause; cause != diskstats.DaemonsWaited {
		t.Errorf("the cause is %q", cause)
	}
}

func TestServicesThatDoNotWaitNeedNoBound(t *testing.T) {
	n := newNode(t)
	n.write("kubepods/podservice/io.pressure", "some avg10=0.00 total=7\n")
	n.start()
	for range 7 {
		n.tick()
	}
	n.wantNoTrace("the service has no pressure")
	n.verdict.Verdict = stats.Verdict{Source: stats.SLO, Band: stats.AtMinimum}
	n.tick()
	n.wantWrites("batch", floor, "it misses its SLO")
}

func TestAServiceThatWritesHidesNoOthersStall(t *testing.T) {
	n := newNode(t)
	n.add("other", podtracker.HP, 300)
	n.suppress = true
	n.start()
	for range 5 {
		n.tick()
	}
	check := func(times int) {
		for range times {
			n.count(1)
			n.part.checkStalls(n.now)
		}
	}
	for stalls := range int64(2) {
		n.wantWrites("batch", floor, "before a stall")
		n.rates["service"] = 0
		n.write("sys/dev/block/999:0/stat", "0 0 0 0 0 0 0 0 3")
		check(9)
		n.wantWrites("batch", floor, "the disk is busy")
		n.write("sys/dev/block/999:0/stat", "0 0 0 0 0 0 0 0 0")
		check(3 + 4*int(stalls))
		n.wantNoTrace("the service has stopped")
		n.rates["service"] = 300
		if check(1); n.part.report().Undone != stalls {
			t.Fatalf("got %+v", n.part.report())
		}
	}
	n.tick()
	n.wantNoTrace("it is undone")
}

func TestAMaximumHoldsOnItsDiskAlone(t *testing.T) {
	for device, want := range map[string]units.IOPS{
		"": 650, "sda": 650, "/dev/sda": 650, "999:0": 650, "sdb": 0, "sda1": 0,
	} {
		n := newNode(t)
		n.latency, n.settings.Device, n.settings.Maximum = 0, device, policy.Maximum{Write: 1000}
		n.start()
		if report := n.tick(); n.limits("batch").Write != (units.DiskRate{Ops: want}) || report.Protected != (want > 0) {
			t.Errorf("%q: got %+v, and %+v", device, n.limits("batch"), report)
		}
	}
}

func TestAPodThatGoesLeavesNothing(t *testing.T) {
	n := boundedNode(t)
	delete(n.specs, "batch")
	delete(n.rates, "batch")
	n.must(os.RemoveAll(filepath.Join(n.root, "kubepods/podbatch")))
	n.tick()
	_, err := os.Stat(filepath.Join(n.root, "state/disk"))
	if err == nil || len(n.part.pods.All) != 1 || len(n.part.be) != 0 || len(n.part.active) > 1 {
		t.Errorf("%v, %+v", err, n.part)
	}
}

func TestLinux61BoundsOnlyTheNodesOwnDisks(t *testing.T) {
	// The root is on a mapped volume, which is on a partition of the disk.
	own := func(n *fakeNode) {
		volume := "sys/dev/block/" + string(deviceOf("/"))
		n.write("sys/devices/sda/dev", "999:0\n")
		n.write("sys/devices/sda/sda1/partition", "1\n")
		n.must(os.MkdirAll(filepath.Join(n.root, volume, "slaves"), 0o700))
		n.must(os.Symlink(filepath.Join(n.root, "sys/devices/sda/sda1"), filepath.Join(n.root, volume, "slaves/sda1")))
	}
	for name, c := range map[string]struct {
		release string
		edit    func(*fakeNode)
		want    units.Throughput
	}{
		"another disk":   {"6.1.0-59-cloud-amd64", func(*fakeNode) {}, 0},
		"another kernel": {"6.12.78", func(*fakeNode) {}, floor},
		"on request":     {"6.1.155", func(n *fakeNode) { n.settings.RemovableDisks = true }, floor},
		"its own disk":   {"6.1.155", own, floor},
	} {
		n := newNode(t)
		n.setKernel(c.release)
		c.edit(n)
		n.start()
		if report := n.tick(); report.Devices[0].Spared != (c.want == 0) {
			t.Errorf("%s: got %+v", name, report)
		}
		n.wantWrites("batch", c.want, name)
	}
}
