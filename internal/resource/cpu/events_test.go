package cpu

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
)

func (n *node) notify(op fsnotify.Op, path string) {
	n.onLoop(func(now time.Time) {
		n.part.Pods.Journal.Sync()
		if changed := n.part.Pods.Notice(fsnotify.Event{Op: op, Name: path}); changed != nil {
			n.part.Sync(changed, now)
		}
	})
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
		for round := range 5 * maxRewrites {
			rewrite()
			n.expectBurstable(1500) // The kubelet has yet to read it back.
			n.sleepUntil(time.Now().Add(readBackTime))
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
		n.pods.publish()
		n.notify(fsnotify.Create, job.dir)
		n.tick(1)
		expect(n, "cpu.idle", n.read(job.dir, "cpu.idle"), "0")

		n.makeCgroup(sandbox, 1, 0)
		n.notify(fsnotify.Create, sandbox)
		expect(n, "cpu.idle", n.read(job.dir, "cpu.idle"), "1")
	})
}

func TestAnEventTouchesOnlyItsOwnPod(t *testing.T) {
	story(t, func(n *node) {
		other, job := n.add("other", be, burstable, 500, 0), n.add("job", hp, burstable, 700, 0)
		n.start()
		n.write(other.dir, "cpu.idle", "0")
		job.Class = be
		n.publish()
		expect(n, "the relabelled pod's cpu.idle", n.read(job.dir, "cpu.idle"), "1")
		n.expectBurstable(0)
		expect(n, "the other's, before the tick", n.read(other.dir, "cpu.idle"), "0")
		n.tick(1)
		expect(n, "the other's", n.read(other.dir, "cpu.idle"), "1")
	})
}
