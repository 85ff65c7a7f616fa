package cpu

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// writeUnseen changes a file through a link in another directory, which the journal does not hear of.
func (n *node) writeUnseen(dir, name, text string) {
	elsewhere := n.TempDir()
	n.must(os.Link(filepath.Join(dir, name), filepath.Join(elsewhere, name)))
	n.write(elsewhere, name, text)
}

// tickUntilRecheck ends on the tick that reads the first pod's controls in any case.
func (n *node) tickUntilRecheck() {
	n.tick(2*recheckTicks - int(n.part.tick.Cycle%recheckTicks))
}

func TestASleepersOverwrittenValuesAreRepairedAtTheNextTick(t *testing.T) {
	for name, journal := range map[string]bool{"with the journal": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			story(t, func(n *node) {
				job := n.add("job", be, burstable, 500, 1000)
				n.start()
				n.tickUntilRecheck()
				if !journal {
					n.part.Pods.Journal.Close()
				}
				n.tick(1)
				quota := n.quota(job)
				n.write(job.dir, "cpu.idle", "0")
				n.write(job.appDir, "cpu.max", "7000 100000")
				n.tick(1)
				expect(n, "cpu.idle", n.read(job.dir, "cpu.idle"), "1")
				expect(n, "the quota", n.quota(job), quota)
				expect(n, "the number of repairs", n.last.Counters.DriftRepairs, 2)
			})
		})
	}
}

func TestAWriteThatWentUnnotedIsRepairedAtTheRecheck(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 500, 1000)
		n.start()
		n.tickUntilRecheck()
		n.writeUnseen(job.appDir, "cpu.max", "7000 100000")
		n.tick(2*recheckTicks - 3)
		n.writeUnseen(job.dir, "cpu.stat", "usage_usec 1000")
		n.writeUnseen(n.kubepods, "cpu.stat", "usage_usec 100000")
		n.tick(2)
		expect(n, "the quota before its first recheck awake", n.quota(job), 70)
		n.tick(1)
		expect(n, "the quota", n.quota(job), 1000)
		expect(n, "the number of repairs", n.last.Counters.DriftRepairs, 1)
	})
}

func TestSleepersDoNotKeepThePoolAtItsOldSize(t *testing.T) {
	story(t, func(n *node) {
		jobs := []*testPod{n.add("a", be, burstable, 0, 0), n.add("b", be, burstable, 0, 0), n.add("c", be, burstable, 0, 0)}
		n.start()
		n.tickUntilRecheck()
		for _, job := range jobs {
			n.writeUnseen(job.appDir, "cpuset.cpus.effective", "0-1")
		}
		n.tick(1)
		expect(n, "the pool", n.last.Pool, 2*units.Core)

		n.write(jobs[2].appDir, "cpuset.cpus.effective", "3")
		n.tick(2)
		expect(n, "the pool with one container elsewhere", n.last.Pool, 3*units.Core)
	})
}

func TestAReleasedPodIsNoLongerFollowed(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 500, 1000)
		n.start()
		job.Class = hp
		n.publish()
		n.expectReleased(job)
		expect(n, "the number of containers followed", len(n.part.containers)+len(n.part.Pods.All()[0].Containers), 0)
	})
}

func TestASleeperThatStartsToWaitIsSeenToStarve(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 0, 0)
		waited := func(d time.Duration) { n.write(job.dir, "cpu.pressure", fmt.Sprint("some total=", d.Microseconds())) }
		waited(0)
		n.start()
		n.tick(5)
		n.load.setBusy(units.Core)
		for second := range 7 {
			expect(n, "the number of starvations", n.last.Counters.Starvations, 0)
			waited(time.Duration(second+1) * time.Second)
			n.tick(1)
		}
		expect(n, "the number of starvations", n.last.Counters.Starvations, 1)
	})
}
