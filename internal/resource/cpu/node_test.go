package cpu

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	be, hp                = podtracker.BE, podtracker.HP
	guaranteed, burstable = corev1.PodQOSGuaranteed, corev1.PodQOSBurstable
	bestEffort            = corev1.PodQOSBestEffort
	// minimum is 5% of the four CPUs of a test node.
	minimum units.Millicores = 200

	copyAttribute = "user.gleaner.ledger"
)

// node is a cgroup v2 tree of plain files, with a stand-in for the kubelet and an agent on it.
type node struct {
	testing.TB
	mount, kubepods string
	scale           cgroups.Scale
	noIdle          bool
	unwritable      bool

	pods    fakePods
	load    fakeLoad
	runtime fakeRuntime

	config   controller.Config
	loop     controller.Settings
	options  Options
	settings Settings

	c    *controller.Controller
	part *part
	// stopRun is nil unless the loop runs. nextStep is when it looks at the clock again.
	stopRun  func()
	nextStep time.Time
	last     *stats.Record
	logs     bytes.Buffer
}

// testPod has a sandbox and one container.
type testPod struct {
	podtracker.Pod
	app             podtracker.Container
	id, dir, appDir string
}

// story runs a test on a fake clock.
func story(t *testing.T, play func(*node)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { play(newNode(t)) })
}

func newNode(t testing.TB) *node {
	n := &node{TB: t, mount: t.TempDir(), scale: cgroups.Linear}
	n.kubepods = filepath.Join(n.mount, "kubepods")
	n.write(n.mount, "cgroup.controllers", "cpu cpuset")
	for _, class := range []string{"", "burstable", "besteffort"} {
		n.makeCgroup(filepath.Join(n.kubepods, class), 1, 0)
	}
	n.write(n.kubepods, "cpu.pressure", "some total=0\n")
	n.pods.hidden, n.runtime.containers = map[string]bool{}, map[string]*fakeContainer{}
	n.load.cpus = []units.Load{{ID: 0}, {ID: 1}, {ID: 2}, {ID: 3}}
	n.loop, n.settings = controller.DefaultSettings(), DefaultSettings()
	n.options = Options{Settings: func() Settings { return n.settings }, Load: &n.load, Runtime: &n.runtime}
	n.config = controller.Config{
		StateDir: t.TempDir(), Poll: true, Pods: &n.pods, Logger: slog.New(slog.NewTextHandler(&n.logs, nil)),
		Settings: func() controller.Settings { return n.loop }, Report: func(r *stats.Record) { n.last = r },
	}
	t.Cleanup(n.kill)
	return n
}

func (n *node) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

// write replaces a file's content in place, as the agent keeps files open.
func (n *node) write(dir, name, text string) {
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		n.Error(err)
	}
}

func (n *node) read(dir, name string) string {
	n.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	n.must(err)
	return string(text)
}

func bandwidth(limit units.Millicores) units.Bandwidth {
	if limit == 0 {
		return units.Bandwidth{Quota: units.NoQuota, Period: units.DefaultPeriod}
	}
	return limit.Per(units.DefaultPeriod)
}

func cpuMax(b units.Bandwidth) string {
	return strings.Replace(fmt.Sprintf("%d %d", b.Quota, b.Period), "-1", "max", 1)
}

func (n *node) makeCgroup(dir string, weight cgroups.Weight, limit units.Millicores) {
	n.must(os.MkdirAll(dir, 0o700))
	n.write(dir, "cpu.weight", fmt.Sprint(weight))
	n.write(dir, "cpu.max", cpuMax(bandwidth(limit)))
	n.write(dir, "cpu.stat", "usage_usec 0\nnr_periods 0\nnr_throttled 0\n")
	n.write(dir, "cpuset.cpus.effective", "0-3")
	if !n.noIdle {
		n.write(dir, "cpu.idle", "0")
	}
}

// withoutIdle and readOnly change the kernel. They come before the first pod.
func (n *node) withoutIdle() {
	n.noIdle = true
	n.must(os.Remove(filepath.Join(n.kubepods, "cpu.idle")))
}

// readOnly makes the agent find the tree read-only. Root could still write plain files, so an
// agent that has tried to fails the test when it ends.
func (n *node) readOnly() {
	n.unwritable = true
	n.must(os.Remove(filepath.Join(n.kubepods, "cpu.weight")))
}

// loseLedger removes the ledger's files and their copies.
func (n *node) loseLedger() {
	n.kill()
	n.config.StateDir = n.TempDir()
	n.loseCopies()
}

// loseCopies leaves the node as a kernel without extended attributes would.
func (n *node) loseCopies() {
	_ = unix.Removexattr(n.kubepods, copyAttribute) // It may have none.
	for _, p := range n.pods.all {
		_ = unix.Removexattr(p.dir, copyAttribute)
	}
}

// add starts a pod whose admission delay has passed.
func (n *node) add(
	name string, class podtracker.Class, qos corev1.PodQOSClass, request, limit units.Millicores,
) *testPod {
	p := &testPod{id: fmt.Sprintf("%064x", len(n.pods.all)+1), dir: filepath.Join(n.kubepods, "pod"+name)}
	if qos != guaranteed {
		p.dir = filepath.Join(n.kubepods, strings.ToLower(string(qos)), "pod"+name)
	}
	p.appDir = filepath.Join(p.dir, "crio-"+p.id)
	p.Pod = podtracker.Pod{
		Namespace: "test", Name: name, CgroupID: name, Class: class, QoS: qos, Ready: true, Request: request, Limit: limit,
	}
	p.app = podtracker.Container{
		Name: "app", Kind: podtracker.Regular, ID: p.id, Request: request, Limit: limit, Started: time.Now().Add(-time.Hour),
	}
	n.makeCgroup(p.dir, n.scale.Weight(request), limit)
	n.makeCgroup(p.appDir, n.scale.Weight(request), limit)
	n.makeCgroup(filepath.Join(p.dir, "crio-f"+p.id[1:]), 1, 0)
	n.runtime.mu.Lock()
	n.runtime.containers[p.id] = &fakeContainer{
		ContainerState: runtimes.ContainerState{
			Name: "app", Running: true, Started: p.app.Started, Bandwidth: bandwidth(limit),
		},
		apply: func(b units.Bandwidth) { n.write(p.appDir, "cpu.max", cpuMax(b)) },
	}
	n.runtime.mu.Unlock()
	n.pods.all = append(n.pods.all, p)
	n.weighBurstable()
	return p
}

func (n *node) burstableRequests() (sum units.Millicores) {
	for _, p := range n.pods.all {
		if p.QoS == burstable {
			sum += p.Request
		}
	}
	return sum
}

func (n *node) weighBurstable() {
	n.write(n.kubepods, "burstable/cpu.weight", fmt.Sprint(n.scale.Weight(n.burstableRequests())))
}

// askResize changes the spec alone, and grantResize does the kubelet's part.
func (p *testPod) askResize(request, limit units.Millicores, stage podtracker.Resize) {
	if p.Allocated = p.Granted(); stage == podtracker.ResizeInProgress {
		p.Allocated = request
	}
	p.Request, p.Limit, p.app.Request, p.app.Limit, p.Resize = request, limit, request, limit, stage
}

func (n *node) grantResize(p *testPod) {
	n.Helper()
	expect(n, "cpu.idle during a resize", n.read(p.dir, "cpu.idle"), "0")
	n.write(p.dir, "cpu.weight", fmt.Sprint(n.scale.Weight(p.Request)))
	n.write(p.dir, "cpu.max", cpuMax(bandwidth(p.Limit)))
	n.runtime.set(p.id, bandwidth(p.Limit))
	n.weighBurstable()
	p.Resize = podtracker.ResizeNone
}

func (n *node) quota(p *testPod) units.Millicores {
	n.Helper()
	group := n.tree().Pod(cgroups.PodRef{ID: p.Name, QoS: p.QoS})
	groups, err := group.Containers()
	n.must(err)
	defer groups[p.id].Close()
	b, err := groups[p.id].Bandwidth()
	n.must(err)
	return b.Limit()
}

func (n *node) logged(text string) int { return strings.Count(n.logs.String(), text) }

func (n *node) ledgerFiles() []string {
	files, err := filepath.Glob(filepath.Join(n.config.StateDir, "*.json"))
	n.must(err)
	return files
}

func expect[T comparable](n *node, what string, got, want T) {
	n.Helper()
	if got != want {
		n.Errorf("%s is %v, want %v", what, got, want)
	}
}

func (n *node) expectBurstable(requests units.Millicores) {
	n.Helper()
	expect(n, "the burstable weight", n.read(n.kubepods, "burstable/cpu.weight"), fmt.Sprint(n.scale.Weight(requests)))
}

// expectOwn checks that a pod's cgroups and its runtime record are the kubelet's.
func (n *node) expectOwn(p *testPod) {
	n.Helper()
	if !n.noIdle {
		expect(n, p.Name+"'s cpu.idle", n.read(p.dir, "cpu.idle"), "0")
	}
	expect(n, p.Name+"'s weight", n.read(p.dir, "cpu.weight"), fmt.Sprint(n.scale.Weight(p.Request)))
	expect(n, p.Name+"'s cpu.max", n.read(p.appDir, "cpu.max"), cpuMax(bandwidth(p.Limit)))
	expect(n, p.Name+"'s runtime record", n.runtime.record(p).Bandwidth, bandwidth(p.Limit))
}

func (n *node) expectReleased(p *testPod) {
	n.Helper()
	n.expectOwn(p)
	expect(n, "the ledger", fmt.Sprint(n.ledgerFiles()), "[]")
	expect(n, "that a copy of the ledger is left", hasCopy(p.dir) || hasCopy(n.kubepods), false)
}

func hasCopy(dir string) bool {
	_, err := unix.Getxattr(dir, copyAttribute, nil)
	return err == nil
}
