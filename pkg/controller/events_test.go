package controller

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
)

func (n *node) notify(op fsnotify.Op, path string) {
	if n.c.onCgroupEvent(fsnotify.Event{Op: op, Name: path}) {
		n.c.reconcile(time.Now())
	}
	n.settle()
}

func TestTheKubeletsWeightIsCorrectedBetweenTicks(t *testing.T) {
	story(t, func(n *node) {
		n.add("web", hp, burstable, 500, 0)
		n.add("job", be, burstable, 1000, 0)
		n.start()
		rewrite := func() {
			n.weighBurstable()
			n.notify(fsnotify.Write, filepath.Join(n.kubepods, "burstable", "cpu.weight"))
		}
		for round := range maxRewrites + 3 {
			rewrite()
			n.expectBurstable(1500) // The kubelet has yet to read it back.
			n.c.correctWeights(<-n.c.qos.due)
			n.c.qos.due = nil
			n.expectBurstable(500)
			if round == 0 {
				expect(n, "the number of warnings", n.logged("keeps changing a QoS cgroup's weight"), 0)
			}
		}
		expect(n, "the number of warnings", n.logged("keeps changing a QoS cgroup's weight"), 1)
	})
}

func TestAStaticPodThatComesBackStartsAfresh(t *testing.T) {
	story(t, func(n *node) {
		first := n.add("static", be, burstable, 500, 1000)
		n.start()
		n.must(os.RemoveAll(first.dir))
		n.pods.all = nil
		second := n.add("static", be, burstable, 500, 1000)
		n.notify(fsnotify.Remove, first.dir)
		expect(n, "cpu.idle", n.read(second.dir, "cpu.idle"), "1")
		expect(n, "the quota", n.quota(second), minimum)
		second.Class = hp
		n.tick(1)
		n.expectReleased(second)
	})
}

func TestANewPodIsLeftToTheKubeletUntilItsSandboxAppears(t *testing.T) {
	story(t, func(n *node) {
		n.start()
		job := n.add("job", be, burstable, 500, 1000)
		sandbox := filepath.Join(job.dir, "crio-f"+job.id[1:])
		n.must(os.RemoveAll(job.appDir))
		n.must(os.RemoveAll(sandbox))
		n.c.takeSnapshot()
		n.notify(fsnotify.Create, job.dir)
		n.tick(1)
		expect(n, "cpu.idle", n.read(job.dir, "cpu.idle"), "0")

		n.makeCgroup(sandbox, 1, 0)
		n.notify(fsnotify.Create, sandbox)
		expect(n, "cpu.idle", n.read(job.dir, "cpu.idle"), "1")
	})
}
