package memory

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const mib = units.MiB

// fakeNode is a cgroup v1 tree of plain files, with 10,000 MiB for pods.
type fakeNode struct {
	runtimes.Runtime
	t        *testing.T
	root     string
	settings Settings
	observe  bool
	now      time.Time
	specs    map[string]*podtracker.Pod
	uses     map[string]cgroups.MemoryUse

	accounts stats.Accounts
	part     *part
	pods     *inventory.Inventory
	close    func()
	// killed gets the ids of containers, and answers gives the runtime's answer to each.
	killed  chan string
	answers chan error
	// told holds the pods whose kill the cluster was told of.
	told []string
}

func newNode(t *testing.T) *fakeNode {
	n := &fakeNode{
		t: t, root: t.TempDir(), settings: DefaultSettings(), now: time.Unix(1e9, 0), specs: map[string]*podtracker.Pod{},
		uses:   map[string]cgroups.MemoryUse{},
		killed: make(chan string, 9), answers: make(chan error), close: func() {},
	}
	for _, file := range []string{"cpu/kubepods/cpu.shares", "cpuacct/x", "state/x"} {
		n.write(file, "2")
	}
	n.write("memory/kubepods/memory.limit_in_bytes", fmt.Sprint(int64(10_100*mib)))
	n.setMachine(0)
	t.Cleanup(func() { n.close() })
	return n
}

// setMachine gives the machine so much kernel memory that cannot be dropped.
func (n *fakeNode) setMachine(kernel units.Bytes) {
	free := fmt.Sprintf("MemFree: %d kB\n", 67108864-kernel/units.KiB)
	n.write("proc/meminfo", free+"SwapTotal: 0 kB\nSReclaimable: 0 kB\nMemTotal: 67108864 kB\n"+
		"MemAvailable: 60000000 kB\nActive(anon): 0 kB\nInactive(anon): 0 kB\nUnevictable: 0 kB\n"+
		"Active(file): 0 kB\nInactive(file): 0 kB\nMapped: 0 kB\n")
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

func containerOf(name string) string { return strings.Repeat(name, 64) }

// add makes a BE pod, whose name is one hexadecimal digit, with a sandbox and a container.
func (n *fakeNode) add(name string, limit units.Bytes, use cgroups.MemoryUse) {
	n.specs[name] = &podtracker.Pod{
		Namespace: "batch", Name: name, UID: types.UID(name), CgroupID: name, Class: podtracker.BE, MemoryLimit: limit,
		Containers: []podtracker.Container{{ID: containerOf(name), Started: n.now}},
	}
	for _, id := range []string{containerOf(name), containerOf("0")} {
		n.write("cpu/kubepods/pod"+name+"/"+id+"/x", "")
	}
	n.writeUse("/pod"+name+"/"+containerOf("0"), cgroups.MemoryUse{Anon: mib / 4})
	n.setLimit(name, limit)
	n.use(name, use)
}

func limitFile(name string) string { return "memory/kubepods/pod" + name + "/memory.limit_in_bytes" }

func (n *fakeNode) setLimit(name string, limit units.Bytes) {
	n.write(limitFile(name), fmt.Sprint(int64(limit)))
}

func (n *fakeNode) use(name string, use cgroups.MemoryUse) {
	n.uses[name] = use
	var all cgroups.MemoryUse
	for _, use := range n.uses {
		all = all.Plus(use)
	}
	n.writeUse("/pod"+name, use)
	n.writeUse("/pod"+name+"/"+containerOf(name), use)
	n.writeUse("", all)
}

func (n *fakeNode) writeUse(dir string, u cgroups.MemoryUse) {
	n.write("memory/kubepods"+dir+"/memory.stat",
		fmt.Sprintf("total_inactive_anon %d\ntotal_shmem %d\ntotal_inactive_file %d\n", u.Anon+u.Shmem, u.Shmem, u.Cache))
	n.write("memory/kubepods"+dir+"/memory.kmem.usage_in_bytes", fmt.Sprint(int64(u.Kernel)))
	n.write("memory/kubepods"+dir+"/memory.usage_in_bytes", fmt.Sprint(int64(u.Total())))
}

func (n *fakeNode) wantLimit(name string, want units.Bytes, why string) {
	n.t.Helper()
	n.part.writes.Wait()
	text, err := os.ReadFile(filepath.Join(n.root, limitFile(name)))
	n.must(err)
	if got := string(text); got != fmt.Sprint(int64(want)) {
		n.t.Fatalf("%s: the limit is %s, not %d", why, got, want)
	}
}

func (n *fakeNode) ledger() []string {
	files, _ := filepath.Glob(filepath.Join(n.root, "state/memory/*"))
	return files
}

func (n *fakeNode) Kill(ctx context.Context, id string) error {
	n.killed <- id[:1]
	select {
	case err := <-n.answers:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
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
	object := &corev1.Node{
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceMemory: apiresource.MustParse("10000Mi")}},
	}
	opened, err := Options{
		Settings: func() Settings { return n.settings }, Node: func() *corev1.Node { return object },
		ProcMount: filepath.Join(n.root, "proc"), Runtime: n,
		Killed: func(kill stats.Disruption) { n.told = append(n.told, kill.Pod.Name) },
	}.Open(resource.Node{
		Accounts: &n.accounts,
		Cgroups:  tree, Pods: n.pods, Holder: holder, Log: log,
		Announce: func(pods []*inventory.Pod) { n.part.Sync(pods, n.now) }, Post: func(resource.Task) bool { return false },
	})
	n.must(err)
	n.part, n.close = opened.(*part), func() { opened.Close(); n.pods.Close(); holder.Close() }
	n.part.clock = func() time.Time { return n.now }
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

// tick sets no interval, so that no look comes between ticks.
func (n *fakeNode) tick(after time.Duration) *memstats.Figures {
	n.part.writes.Wait()
	n.part.Sync(append(n.pods.Rescan(), n.list()...), n.now)
	n.now = n.now.Add(after)
	n.part.Holder.Advance(n.observe)
	figures, _ := n.part.Tick(resource.Tick{Now: n.now, Elapsed: after}).Figures.(*memstats.Figures)
	return figures
}

// lookAfter is a look between ticks.
func (n *fakeNode) lookAfter(after time.Duration) {
	n.part.writes.Wait()
	n.now = n.now.Add(after)
	n.part.lookBetweenTicks()
}

// answer lets the runtime answer a kill, and returns the pod that it was for once the part has heard.
func (n *fakeNode) answer(err error) string {
	name := <-n.killed
	n.answers <- err
	for heard := false; !heard; runtime.Gosched() {
		n.part.mu.Lock()
		heard = err == nil && n.part.reporter.count > 0 || err != nil && n.part.reporter.killErr != nil
		n.part.mu.Unlock()
	}
	return name
}

func (n *fakeNode) dying() (names string) {
	for _, name := range "abcdef" {
		for _, p := range n.pods.All() {
			if p.Dying && p.ID == string(name) {
				names += p.ID
			}
		}
	}
	return names
}
