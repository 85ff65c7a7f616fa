package cpu

import (
	"fmt"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

func TestWithoutPressureInformationAGuessBringsReliefAndOnlyItsUseProvesStarvation(t *testing.T) {
	story(t, func(n *node) {
		hog := n.add("hog", be, bestEffort, 0, 0)
		probed := n.add("probed", be, bestEffort, 0, 0)
		sleeper := n.add("sleeper", be, bestEffort, 0, 0)
		n.load.setBusy(1000)
		n.start()
		used := map[*testPod]int{}
		for second := range 12 {
			used[hog], used[probed], used[sleeper] = used[hog]+2000, used[probed]+2000, 100*(second/5)
			if n.read(hog.dir, "cpu.idle") == "0" {
				used[hog] += 90_000
			}
			if second == 9 {
				used[probed] += 60_000
			}
			for p, microseconds := range used {
				n.write(p.dir, "cpu.stat", fmt.Sprintf("usage_usec %d\n", microseconds))
			}
			n.tick(1)
		}
		for i, want := range []struct {
			*testPod
			idle    string
			starved bool
		}{{hog, "0", true}, {probed, "0", false}, {sleeper, "1", false}} {
			expect(n, want.Name+"'s cpu.idle", n.read(want.dir, "cpu.idle"), want.idle)
			expect(n, "whether "+want.Name+" is called starved", n.last.Pods[i].Starved, want.starved)
		}
		expect(n, "the hog's weight", n.read(hog.dir, "cpu.weight"), fmt.Sprint(n.scale.Weight(100)))
		expect(n, "the count of starvations", n.last.Counters.Starvations, 1)

		n.tick(10)
		expect(n, "cpu.idle after the relief", n.read(hog.dir, "cpu.idle"), "1")
	})
}

func TestAPodThatIsKilledGetsTheCPUToDie(t *testing.T) {
	story(t, func(n *node) {
		n.add("web", hp, burstable, 500, 0)
		job := n.add("job", be, burstable, 100, 1500)
		n.load.setBusy(units.Core)
		n.start()
		setDying := func(dying bool) {
			n.onLoop(func(time.Time) {
				for _, p := range n.part.Pods.All() {
					if p.Spec.Name == job.Name {
						n.part.Announce(n.part.Pods.SetDying(p, dying))
					}
				}
			})
			n.tick(1)
		}
		setDying(true)
		expect(n, "cpu.idle", n.read(job.dir, "cpu.idle"), "0")
		expect(n, "the weight", n.read(job.dir, "cpu.weight"), fmt.Sprint(n.scale.Weight(units.Core)))
		expect(n, "the quota", n.quota(job), 1500)
		n.expectBurstable(1500)

		setDying(false)
		expect(n, "cpu.idle afterwards", n.read(job.dir, "cpu.idle"), "1")
		expect(n, "the quota afterwards", n.quota(job), minimum)
		n.expectBurstable(500)
	})
}
