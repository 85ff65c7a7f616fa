package cpu

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestAPodIsAdmittedGrowsIsCutAndReleased(t *testing.T) {
	story(t, func(n *node) {
		web, job := n.add("web", hp, burstable, 500, 2000), n.add("job", be, burstable, 1000, 1500)
		n.start()
		expect(n, "cpu.idle", n.read(job.dir, "cpu.idle"), "1")
		expect(n, "the first quota", n.quota(job), minimum)
		expect(n, "the runtime's record", n.runtime.record(job).Bandwidth, bandwidth(minimum))
		n.expectBurstable(500)

		n.tick(8)
		expect(n, "the quota on a quiet node", n.quota(job), 1500)
		n.load.setBusy(units.Core)
		n.tick(1)
		expect(n, "the quota on a full node", n.quota(job), minimum)
		n.expectOwn(web)

		job.Class = hp
		n.tick(1)
		n.expectReleased(job)
		n.expectBurstable(1500)
		expect(n, "updates of the HP pod", n.runtime.record(web).updates, 0)
	})
}

func TestAQuietNodeCostsNoWriteCallOrLogLine(t *testing.T) {
	story(t, func(n *node) {
		n.settings.Policy.Period = 20_000
		tiny := n.add("tiny", be, burstable, 5, 5)
		n.add("big", be, guaranteed, 4096, 4096)
		n.write(n.add("bursty", be, bestEffort, 0, 0).appDir, "cpu.max.burst", "30000")
		n.start()
		n.tick(20)
		counters, logs := n.last.Counters, n.logs.String()
		n.tick(100)
		expect(n, "the counters", n.last.Counters, counters)
		expect(n, "the log", n.logs.String(), logs)
		expect(n, "the quota under a tiny limit", n.quota(tiny), 10)
	})
}

func TestAKernelWithoutTheIdleClass(t *testing.T) {
	story(t, func(n *node) {
		n.withoutIdle()
		job := n.add("job", be, burstable, 1000, 0)
		job.app.Started = time.Now()
		n.start()
		expect(n, "the weight", n.read(job.dir, "cpu.weight"), "1")
		expect(n, "the quota, with no delay", n.quota(job), minimum)
		n.tick(8)
		expect(n, "the budget", n.last.Budget, 2800)
		const fallback = stats.NoIdleClass
		expect(n, "the fallbacks", fmt.Sprint(n.last.Platform.Fallbacks), "["+fallback+"]")
		expect(n, "the number of warnings", n.logged(fallback), 1)
		n.loop.Mode = controller.Observe
		n.tick(1)
		n.expectReleased(job)
	})
}

func TestAnEmptyOrPartialListReleasesNothing(t *testing.T) {
	story(t, func(n *node) {
		n.add("web", hp, burstable, 500, 0)
		job := n.add("job", be, burstable, 1000, 0)
		n.load.setBusy(units.Core)
		n.start()
		for _, name := range []string{"web", "job"} {
			n.pods.hidden[name] = true
			n.weighBurstable()
			n.tick(2)
			n.expectBurstable(500)
		}
		n.start()
		n.tick(2)
		expect(n, "cpu.idle", n.read(job.dir, "cpu.idle"), "1")
		expect(n, "the quota", n.quota(job), minimum)
		n.expectBurstable(500)
	})
}

func TestAFinishedPodLeavesNoWarningAndNoState(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.start()
		n.pods.hidden["job"] = true
		n.must(os.RemoveAll(job.appDir))
		n.tick(15)
		expect(n, "the number of warnings", n.logged("level=WARN"), 0)
		n.must(os.RemoveAll(job.dir))
		n.tick(1)
		expect(n, "the number of pods", len(n.part.pods.All), 0)
		expect(n, "the number of ledger files", len(n.ledgerFiles()), 0)
	})
}

func TestQuotasDoNotGrowOnUnknownLoadOrAfterAStall(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.start()
		n.tick(2)
		before := n.quota(job)
		if before <= minimum || before > 3000 {
			n.Fatalf("the quota is %v, want one that is still growing", before)
		}
		n.hang(time.Minute)
		expect(n, "the quota after a stall", n.quota(job), before)
		expect(n, "the number of late ticks", n.last.Counters.LateTicks, 1)

		n.load.err = errors.New("the counters ran backwards")
		n.tick(3)
		expect(n, "the quota without a load", n.quota(job), before)
		expect(n, "the reported load", n.last.Load, nil)
		n.tick(5)
		expect(n, "the quota after long without a load", n.quota(job), minimum)
		expect(n, "the number of warnings", n.logged("load is unknown"), 1)
	})
}

func TestAJumpOfTheWallClockCannotStretchTheAdmissionDelay(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		job.app.Started = time.Now().Add(24 * time.Hour)
		n.start()
		n.tick(4)
		expect(n, "the quota during the delay", n.quota(job), 0)
		n.tick(1)
		expect(n, "the runtime's record after it", n.runtime.record(job).Bandwidth, bandwidth(minimum))
	})
}

func TestIsolatedAndExclusiveCPUsAreNoRoom(t *testing.T) {
	story(t, func(n *node) {
		owner, job := n.add("owner", be, guaranteed, 1000, 1000), n.add("job", be, bestEffort, 0, 0)
		n.write(owner.appDir, "cpuset.cpus.effective", "0")
		n.write(owner.appDir, "cpu.max", "max 100000")
		n.write(job.appDir, "cpuset.cpus.effective", "1-3")
		n.load.cpus[3].Isolated = true
		n.start()
		n.tick(8)
		expect(n, "the pool", n.last.Pool, 2000)
		expect(n, "the budget", n.last.Budget, 1940)
		expect(n, "the owner's quota", n.quota(owner), 0)
		expect(n, "updates of the owner", n.runtime.record(owner).updates, 0)
	})
}

func TestTheQuadraticScaleSurvivesARestart(t *testing.T) {
	story(t, func(n *node) {
		n.scale = cgroups.Quadratic
		n.add("web", hp, burstable, 500, 0)
		job := n.add("job", be, burstable, 2000, 0)
		n.start()
		n.expectBurstable(500)
		n.start()
		n.expectBurstable(500)
		n.loop.Mode = controller.Observe
		n.tick(1)
		n.expectReleased(job)
		n.expectBurstable(2500)
	})
}

func TestATerminatingPodGetsReliefOnTheKubeletsScale(t *testing.T) {
	story(t, func(n *node) {
		n.scale = cgroups.Quadratic
		job := n.add("job", be, guaranteed, 1500, 1500)
		n.start()
		job.Terminating = true
		n.tick(1)
		expect(n, "cpu.idle", n.read(job.dir, "cpu.idle"), "0")
		expect(n, "the weight", n.read(job.dir, "cpu.weight"), fmt.Sprint(n.scale.Weight(100)))
	})
}

func TestDriftIsRepairedAndAFightLoggedOnce(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.loop.Mode = controller.Suppress
		n.start()
		for range 10 {
			n.write(job.dir, "cpu.idle", "0")
			n.write(job.appDir, "cpu.max", "max 100000")
			n.tick(1)
			expect(n, "cpu.idle", n.read(job.dir, "cpu.idle"), "1")
			expect(n, "the quota", n.quota(job), minimum)
		}
		expect(n, "the number of repairs", n.last.Counters.DriftRepairs, 20)
		expect(n, "the number of warnings", n.logged("another writer keeps changing"), 1)
	})
}

func TestAPodIsJudgedByWhereItsProcessesAreAndNotByItsRuntimeClass(t *testing.T) {
	for place, reported := range map[string]bool{
		"its own cgroup": false, "the pod's cgroup": true, "a cgroup of another name": true,
	} {
		t.Run(place, func(t *testing.T) {
			story(t, func(n *node) {
				job := n.add("job", be, burstable, 1000, 0)
				job.RuntimeClass = "sandbox"
				busy := []string{job.dir}
				switch place {
				case "its own cgroup":
					busy = append(busy, job.appDir)
				case "a cgroup of another name":
					n.must(errors.Join(os.RemoveAll(job.appDir), os.RemoveAll(job.dir+"/crio-f"+job.id[1:])))
				}
				n.start()
				for second := range 15 {
					for _, dir := range busy {
						n.write(dir, "cpu.stat", fmt.Sprintf("usage_usec %d\nnr_periods 0\nnr_throttled 0\n", second*200_000))
					}
					n.tick(1)
				}
				expect(n, "cpu.idle", n.read(job.dir, "cpu.idle"), "1")
				expect(n, "that it is reported", n.logged("no quota holds them") == 1 && n.last.Pods[0].NotEnforced != "", reported)
				if !reported {
					expect(n, "that it has a quota", n.quota(job) > 0, true)
				}
			})
		})
	}
}

func TestAnotherPartsAskGoesBelowTheMinimumQuota(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.loop.Mode = controller.Suppress
		n.start()
		n.tick(1)
		for _, step := range []struct{ asked, want units.Millicores }{{4, 4}, {2000, minimum}, {40, 40}, {0, minimum}} {
			n.part.Sync(n.part.Pods.SetAsks(stats.Asks{job.CgroupID: {CPU: step.asked}}), time.Now())
			expect(n, "the quota", n.quota(job), step.want)
		}
	})
}
