package pids

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// fakeNode is a cgroup v2 tree of plain files, with a service and a BE pod, "batch".
type fakeNode struct {
	t       *testing.T
	root    string
	observe bool
	now     time.Time
	specs   map[string]*podtracker.Pod
	node    resource.Node
	part    resource.Part
	close   func()
}

func newNode(t *testing.T) *fakeNode {
	n := &fakeNode{t: t, root: t.TempDir(), now: time.Unix(1e9, 0), specs: map[string]*podtracker.Pod{}, close: func() {}}
	for path, text := range map[string]string{
		"cgroup.controllers": "", "kubepods/cpu.weight": "", "state/x": "", "kubepods/pids.max": "10000",
		"kubepods/pids.current": "100",
		"proc/loadavg":          "0.10 0.20 0.30 2/500 7777", "proc/sys/kernel/pid_max": "4194304",
		"proc/sys/kernel/threads-max": "128000",
	} {
		n.write(path, text)
	}
	n.add("service", podtracker.HP, 90)
	n.add("batch", podtracker.BE, 10)
	t.Cleanup(func() { n.close() })
	return n
}

func (n *fakeNode) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *fakeNode) write(path, text string) {
	path = filepath.Join(n.root, path)
	n.must(os.MkdirAll(filepath.Dir(path), 0o700))
	n.must(os.WriteFile(path, []byte(text+"\n"), 0o600))
}

func (n *fakeNode) add(name string, class podtracker.Class, inUse int) {
	n.specs[name] = &podtracker.Pod{Namespace: "ns", Name: name, CgroupID: name, Class: class}
	n.write("kubepods/pod"+name+"/pids.max", "max")
	n.write("kubepods/pod"+name+"/pids.current", fmt.Sprint(inUse))
}

// start ends any earlier agent as a crash would, and starts the next.
func (n *fakeNode) start() {
	n.close()
	log := slog.New(slog.DiscardHandler)
	tree, err := cgroups.Open(n.root)
	n.must(err)
	holder, err := hold.Open(n.t.Context(), filepath.Join(n.root, "state"), tree, log)
	n.must(err)
	pods, err := inventory.Open(tree, true, log)
	n.must(err)
	n.node = resource.Node{Cgroups: tree, Pods: pods, Holder: holder, Log: log}
	part, err := Options{ProcMount: filepath.Join(n.root, "proc")}.Open(n.node)
	n.must(err)
	n.part = part
	n.close = func() { part.Close(); pods.Close(); holder.Close() }
	n.list()
	holder.Advance(n.observe)
	part.Start(n.t.Context(), resource.Tick{Now: n.now})
}

func (n *fakeNode) list() []*inventory.Pod {
	var specs []podtracker.Pod
	for _, spec := range n.specs {
		specs = append(specs, *spec)
	}
	return n.node.Pods.SetList(specs)
}

func (n *fakeNode) sync() { n.part.Sync(append(n.node.Pods.Rescan(), n.list()...), n.now) }

func (n *fakeNode) tick() stats.Report {
	n.now = n.now.Add(repairEvery)
	n.node.Holder.Advance(n.observe)
	return n.part.Tick(resource.Tick{Now: n.now})
}

func (n *fakeNode) limit(name string) string {
	text, err := os.ReadFile(filepath.Join(n.root, "kubepods/pod"+name, "pids.max"))
	n.must(err)
	return strings.TrimSpace(string(text))
}

func (n *fakeNode) wantLimit(name string, least, most int) {
	n.t.Helper()
	if limit, err := strconv.Atoi(n.limit(name)); err != nil || limit < least || limit > most {
		n.t.Fatalf("%s has the limit %s, want %d to %d", name, n.limit(name), least, most)
	}
}

func (n *fakeNode) wantNoTrace(ownLimit string) {
	n.t.Helper()
	if _, err := os.Stat(filepath.Join(n.root, "state/pids")); err == nil || n.limit("batch") != ownLimit {
		n.t.Fatalf("the limit is %s, and the ledger's folder gives %v", n.limit("batch"), err)
	}
}

func TestOnlyABEPodIsLimited(t *testing.T) {
	n := newNode(t)
	n.start()
	n.wantLimit("batch", 2500, 5000)
	if got := n.limit("service"); got != "max" {
		t.Errorf("the service has the limit %s", got)
	}
}

func TestTheTightestOfTheNodesLimitsCounts(t *testing.T) {
	for path, text := range map[string]string{
		"kubepods/pids.max": "1100", "proc/sys/kernel/pid_max": "1500", "proc/sys/kernel/threads-max": "1500",
		"proc/loadavg": "1.00 1.00 1.00 1/127000 1",
	} {
		n := newNode(t)
		n.write(path, text)
		n.start()
		n.wantLimit("batch", 250, 510)
	}
}

func TestTheKubeletsLimitStaysThoughItComesAfterTheCgroup(t *testing.T) {
	n := newNode(t)
	n.add("batch", podtracker.BE, 0)
	n.start()
	n.write("kubepods/podbatch/pids.max", "9000")
	n.write("kubepods/podbatch/pids.current", "1")
	n.sync()
	n.tick()
	n.wantNoTrace("9000")
}

func TestANewPodIsLimitedBeforeTheNextTick(t *testing.T) {
	n := newNode(t)
	n.start()
	n.add("new", podtracker.BE, 1)
	n.sync()
	n.wantLimit("new", 100, 2500)
}

func TestOnlyAPodThatCanGrowNoFurtherIsReported(t *testing.T) {
	n := newNode(t)
	n.start()
	if got := n.tick().Conditions; len(got) > 0 {
		t.Errorf("at rest it reports %v", got)
	}
	n.write("kubepods/podbatch/pids.current", "5000")
	n.write("kubepods/pids.current", "5090")
	got := n.tick().Conditions
	if len(got) != 1 || !strings.HasPrefix(got[0].String(), "ns/batch: this best-effort pod has the 5000 PIDs") {
		t.Errorf("it reports %v", got)
	}
}

func TestAWipedLimitIsRepaired(t *testing.T) {
	n := newNode(t)
	n.start()
	n.write("kubepods/podbatch/pids.max", "max")
	n.tick()
	n.wantLimit("batch", 2500, 5000)
}

func TestAWipedLimitIsRepairedAtOnceIfThePodForks(t *testing.T) {
	n := newNode(t)
	n.start()
	n.tick()
	n.write("kubepods/podbatch/pids.max", "max")
	n.write("kubepods/podbatch/pids.current", "11")
	n.write("kubepods/pids.current", "101")
	n.part.Urgent(n.now.Add(time.Second))
	n.wantLimit("batch", 2500, 5000)
}

func TestALimitOutlastsItsAgentAndIsGivenBackByTheNext(t *testing.T) {
	for name, giveBack := range map[string]func(*fakeNode){
		"in observe mode": func(n *fakeNode) { n.observe = true; n.tick() },
		"to an HP pod":    func(n *fakeNode) { n.specs["batch"].Class = podtracker.HP; n.sync() },
		"at a release": func(n *fakeNode) {
			if left, _ := n.part.Release(n.now); len(left) > 0 {
				n.t.Errorf("%v is left", left)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.start()
			n.part.Stop(n.now)
			n.wantLimit("batch", 2500, 5000)
			n.start()
			giveBack(n)
			n.wantNoTrace("max")
		})
	}
}

func TestAPodThatHasGoneLeavesTheLedger(t *testing.T) {
	n := newNode(t)
	n.start()
	n.must(os.RemoveAll(filepath.Join(n.root, "kubepods/podbatch")))
	n.sync()
	if _, err := os.Stat(filepath.Join(n.root, "state/pids")); err == nil {
		t.Error("the ledger's folder is still there")
	}
}
