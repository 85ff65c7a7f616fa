package disk

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// fakeNode is a cgroup v2 tree of plain files, and one disk on which each request takes latency.
type fakeNode struct {
	t        *testing.T
	root     string
	settings Settings
	observe  bool
	suppress bool
	verdict  verdict.Verdict
	now      time.Time
	specs    map[string]*podtracker.Pod
	// rates is each pod's writes of 1 MiB a second, and writes their sum so far.
	rates, writes map[string]int
	latency       time.Duration
	took          uint32

	part  *part
	pods  *inventory.Inventory
	close func()
	tasks chan resource.Task
}

// newNode has a service that waits for the disk beside a BE pod, "batch".
func newNode(t *testing.T) *fakeNode {
	n := &fakeNode{
		t: t, root: t.TempDir(), settings: DefaultSettings(), now: time.Unix(1e9, 0), specs: map[string]*podtracker.Pod{},
		rates: map[string]int{}, writes: map[string]int{"system": 1}, latency: 10 * time.Millisecond,
		tasks: make(chan resource.Task, 99), close: func() {},
	}
	for _, file := range []string{"cgroup.controllers", "kubepods/cpu.weight", "kubepods/io.max", "state/x"} {
		n.write(file, "")
	}
	n.setKernel("6.18.0")
	n.add("service", podtracker.HP, 300)
	n.add("batch", podtracker.BE, 500)
	t.Cleanup(func() { n.close() })
	return n
}

func (n *fakeNode) must(err error) {
	if n.t.Helper(); err != nil {
		n.t.Fatal(err)
	}
}

func (n *fakeNode) write(path, text string) {
	path = filepath.Join(n.root, path)
	n.must(os.MkdirAll(filepath.Dir(path), 0o700))
	n.must(os.WriteFile(path, []byte(text), 0o600))
}

func (n *fakeNode) setKernel(release string) { n.write("proc/sys/kernel/osrelease", release+"\n") }

func (n *fakeNode) add(name string, class podtracker.Class, rate int) {
	n.specs[name], n.rates[name] = &podtracker.Pod{Namespace: "ns", Name: name, CgroupID: name, Class: class}, rate
	n.write("kubepods/pod"+name+"/io.max", "")
	n.count(0)
}

// count moves the counters on by some seconds.
func (n *fakeNode) count(seconds int) {
	all := 0
	counts := func(dir string, writes int) {
		n.write(dir+"/io.stat", fmt.Sprintf("999:0 rbytes=0 wbytes=%d rios=0 wios=%d dbytes=0 dios=0\n", writes<<20, writes))
	}
	for name, rate := range n.rates {
		n.writes[name] += seconds * rate
		n.took += uint32(time.Duration(seconds*rate) * n.latency / time.Millisecond)
		all += n.writes[name]
		counts("kubepods/pod"+name, n.writes[name])
	}
	counts("kubepods", all)
	all += n.writes["system"]
	n.write("proc/diskstats",
		fmt.Sprintf("   7 0 loop0 0 0 0 0 0 0 0 0 0 0 0\n   999 0 sda 0 0 0 0 %d 0 %d %d 0 0 0\n"+
			"   999 1 sda1 0 0 0 0 %[1]d 0 %d %d 0 0 0\n", all, all<<11, n.took))
	n.write("sys/dev/block/999:1/partition", "1")
}

// open ends any earlier agent as a crash would, and opens the next.
func (n *fakeNode) open() {
	n.close()
	log := slog.New(slog.DiscardHandler)
	tree, err := cgroups.Open(n.root)
	n.must(err)
	holder, err := hold.Open(n.t.Context(), filepath.Join(n.root, "state"), tree, log)
	n.must(err)
	n.pods, err = inventory.Open(tree, true, log)
	n.must(err)
	opened, err := Options{
		Settings: func() Settings { return n.settings }, ProcMount: filepath.Join(n.root, "proc"),
		SysMount: filepath.Join(n.root, "sys"),
	}.Open(
		resource.Node{
			Cgroups: tree, Pods: n.pods, Holder: holder, Log: log,
			Post: func(task resource.Task) bool { n.tasks <- task; return true },
		})
	n.must(err)
	n.part, n.close = opened.(*part), func() { opened.Close(); n.pods.Close(); holder.Close() }
	n.part.timer = time.NewTimer(time.Hour) // Tests check for stalls themselves.
}

func (n *fakeNode) list() []*inventory.Pod {
	var specs []podtracker.Pod
	for _, spec := range n.specs {
		specs = append(specs, *spec)
	}
	return n.pods.SetList(specs)
}

func (n *fakeNode) start() {
	n.open()
	n.list()
	n.part.Holder.Advance(n.observe)
	n.part.Start(n.t.Context(), resource.Tick{Now: n.now})
}

func (n *fakeNode) tick() *diskstats.Figures {
	n.part.Sync(append(n.pods.Rescan(), n.list()...), n.now)
	n.count(1)
	n.now = n.now.Add(time.Second)
	n.part.Holder.Advance(n.observe)
	tick := resource.Tick{Now: n.now, Verdict: n.verdict, Suppress: n.suppress}
	figures, _ := n.part.Tick(tick).Figures.(*diskstats.Figures)
	for _, disk := range n.part.devices.all {
		if disk.preparing {
			(<-n.tasks)(n.now)
		}
	}
	if figures == nil {
		return nil
	}
	return n.part.report() // With what those tasks did.
}

func (n *fakeNode) limits(name string) units.DiskRates {
	all, err := n.part.Cgroups.Pod(cgroups.PodRef{ID: name, QoS: "Guaranteed"}).DiskLimits()
	n.must(err)
	return all["999:0"]
}

func (n *fakeNode) wantWrites(name string, want units.Throughput, why string) {
	if n.t.Helper(); n.limits(name).Write.Bytes != want {
		n.t.Fatalf("%s: %s has %+v, not %v", why, name, n.limits(name), want)
	}
}

func (n *fakeNode) wantNoTrace(why string) {
	n.t.Helper()
	if _, err := os.Stat(filepath.Join(n.root, "state/disk")); err == nil || n.limits("batch") != (units.DiskRates{}) {
		n.t.Fatalf("%s: the limits are %+v, and the ledger's folder gives %v", why, n.limits("batch"), err)
	}
}
