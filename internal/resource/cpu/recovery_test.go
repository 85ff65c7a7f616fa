package cpu

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
)

func TestACrashBetweenALedgerWriteAndItsEffect(t *testing.T) {
	// Each crash leaves the node as it is just after one write. Effects that follow it at once are undone.
	crashes := map[string]func(*node, *testPod){
		"before the idle class": func(n *node, p *testPod) {
			p.app.Started = time.Now()
			n.start()
			n.write(p.dir, "cpu.idle", "0")
			n.write(p.dir, "cpu.weight", "20")
		},
		"before the weight correction": func(n *node, _ *testPod) { n.start(); n.weighBurstable() },
		"before the runtime is asked":  func(n *node, _ *testPod) { n.runtime.inspects.shut(); n.start() },
		"before the update":            func(n *node, _ *testPod) { n.runtime.updates.shut(); n.start() },
		"while held":                   func(n *node, _ *testPod) { n.start(); n.tick(2) },
		"on leaving the idle class": func(n *node, p *testPod) {
			n.start()
			n.write(p.dir, "cpu.idle", "0")
			n.write(p.dir, "cpu.weight", "100")
		},
		"before the runtime's record is restored": func(n *node, _ *testPod) {
			n.start()
			n.runtime.updates.shut()
			n.loop.Mode = controller.Observe
			n.tick(1)
		},
		"before the entry is removed": func(n *node, _ *testPod) {
			n.start()
			entry := n.read(n.config.StateDir, "pod-job.json")
			n.loop.Mode = controller.Observe
			n.tick(1)
			n.write(n.config.StateDir, "pod-job.json", entry)
		},
	}
	sequels := map[string]func(*node, *testPod){
		"restore": func(n *node, _ *testPod) {
			released, err := n.restore()
			n.must(err)
			expect(n, "the number of pods released", released, 1)
		},
		"relabelled meanwhile": func(n *node, p *testPod) { p.Class = hp; n.start() },
		"held again": func(n *node, p *testPod) {
			n.start()
			n.tick(6)
			expect(n, "the runtime's record", n.runtime.record(p).Bandwidth, bandwidth(minimum))
			_, err := n.release()
			n.must(err)
		},
	}
	for when, crash := range crashes {
		for then, sequel := range sequels {
			t.Run(when+"/"+then, func(t *testing.T) {
				story(t, func(n *node) {
					job := n.add("job", be, burstable, 500, 1500)
					crash(n, job)
					n.kill()
					n.runtime.inspects.open()
					n.runtime.updates.open()
					n.loop.Mode = controller.Enforce
					sequel(n, job)
					n.expectReleased(job)
					n.expectBurstable(500)
				})
			})
		}
	}
}

func TestARestartCausesNoDip(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 500, 1500)
		n.start()
		n.tick(8)
		n.start()
		n.tick(2)
		expect(n, "the quota", n.quota(job), 1500)
		expect(n, "the number of writes", n.last.Counters.CgroupWrites, 0)
		expect(n, "the number of updates", n.runtime.record(job).updates, 1)
	})
}

func TestALostLedgerLeavesNoPodThrottled(t *testing.T) {
	for name, setUp := range map[string]func(*node) *testPod{
		"in the idle class": func(n *node) *testPod { return n.add("job", be, burstable, 500, 1500) },
		"on the quadratic scale": func(n *node) *testPod {
			n.scale = cgroups.Quadratic
			n.add("web", hp, guaranteed, 500, 500)
			return n.add("job", be, guaranteed, 1500, 1500)
		},
		"with only a quota to show for it": func(n *node) *testPod {
			n.withoutIdle()
			return n.add("job", be, bestEffort, 0, 0)
		},
		"placed, with a limit on its container alone": func(n *node) *testPod {
			job := n.add("job", be, bestEffort, 0, 1500)
			n.write(job.dir, "cpu.max", cpuMax(bandwidth(0)))
			return job
		},
		"with only the runtime's record to show for it": func(n *node) *testPod {
			n.settings.IdlePriority = false
			return n.add("job", be, burstable, 500, 1000)
		},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, func(n *node) {
				job := setUp(n)
				n.start()
				n.tick(8)
				n.loseLedger()
				n.start()
				job.Class = hp
				n.tick(1)
				n.expectReleased(job)
			})
		})
	}
}

// The pod's own quota, which a second container would account for, says nothing of this container's.
func TestALedgerWhoseFilesAreLostGivesBackTheExactValues(t *testing.T) {
	losses := map[string]func(*node){
		"damaged": func(n *node) { n.write(n.config.StateDir, "pod-job.json", `{"version":1,"cr`) },
		"deleted": func(n *node) { n.config.StateDir = n.TempDir() },
	}
	sequels := map[string]func(*node){
		"restore": func(n *node) { _, err := n.restore(); n.must(err) },
		"agent":   func(n *node) { n.start(); n.tick(1) },
	}
	for loss, lose := range losses {
		for then, sequel := range sequels {
			t.Run(loss+"/"+then, func(t *testing.T) {
				story(t, func(n *node) {
					job := n.add("job", be, burstable, 500, 1500)
					n.write(job.dir, "cpu.max", cpuMax(bandwidth(3000)))
					n.start()
					n.kill()
					job.Class = hp
					lose(n)
					sequel(n)
					n.expectReleased(job)
					n.expectBurstable(500)
				})
			})
		}
	}
}

func TestRestoreDoesNotGuessWhatNoRecordSays(t *testing.T) {
	for name, setUp := range map[string]func(*node) *testPod{
		"in the idle class":    func(n *node) *testPod { return n.add("job", be, burstable, 500, 1500) },
		"at the lowest weight": func(n *node) *testPod { n.withoutIdle(); return n.add("job", be, burstable, 500, 1500) },
		"with only a quota":    func(n *node) *testPod { n.withoutIdle(); return n.add("job", be, bestEffort, 0, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			story(t, func(n *node) {
				job, web := setUp(n), n.add("web", hp, burstable, 20, 300)
				n.start()
				n.loseLedger()
				job.Class = hp
				_, err := n.restore()
				if err == nil || !strings.Contains(err.Error(), "pod job: it is held back") ||
					strings.Contains(err.Error(), "web") {
					n.Errorf("restore returned %v, want it to name the held pod alone", err)
				}
				expect(n, "cpu.max", n.read(job.appDir, "cpu.max"), cpuMax(bandwidth(minimum)))

				released, err := n.restoreWith(&n.pods)
				n.must(err)
				expect(n, "the number of pods released", released, 1)
				n.expectReleased(job)
				expect(n, "updates of the HP pod", n.runtime.record(web).updates, 0)
			})
		})
	}
}

func TestAnHPPodThatAnotherAgentHoldsIsLeftAlone(t *testing.T) {
	story(t, func(n *node) {
		web := n.add("web", hp, burstable, 500, 1500)
		n.write(web.dir, "cpu.idle", "1")
		n.start()
		n.tick(2)
		expect(n, "the number of writes", n.last.Counters.CgroupWrites, 0)
	})
}

func TestWithoutCopiesAnAgentReleasesAPodThatLostItsLabelAndItsRecord(t *testing.T) {
	story(t, func(n *node) {
		n.readOnly()
		job := n.add("job", be, burstable, 500, 1500)
		n.start()
		n.loseLedger()
		job.Class = hp
		n.start()
		n.tick(1)
		n.expectReleased(job)
	})
}

func TestAPodThatCannotBeRebuiltIsReported(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.write(job.dir, "cpu.idle", "1")
		n.write(job.dir, "cpu.max", "unreadable")
		n.start()
		n.tick(3)
		expect(n, "the number of errors", n.logged("cannot change a pod"), 1)
		expect(n, "the number of warnings", n.logged("not in the ledger"), 0)

		n.write(n.config.StateDir, "pod-job.json", "damaged")
		if _, err := n.restore(); err == nil {
			n.Error("restore reports success, and the pod is still idle")
		}
	})
}

func TestTheEntryOfAListedPodWithoutACgroupIsDropped(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.start()
		n.must(os.RemoveAll(job.dir))
		n.start()
		_, err := n.release()
		n.must(err)
		expect(n, "the number of ledger files", len(n.ledgerFiles()), 0)
	})
}

func TestRestoreFailsIfItCannotListThePods(t *testing.T) {
	story(t, func(n *node) {
		n.add("job", be, burstable, 500, 0)
		n.start()
		n.must(os.RemoveAll(filepath.Join(n.kubepods, "besteffort")))
		n.write(n.kubepods, "besteffort", "not a directory")
		if _, err := n.restore(); err == nil || !strings.Contains(err.Error(), "list the pods' cgroups") {
			n.Errorf("restore returned %v, want the failure to list", err)
		}
	})
}

func TestAFullDiskStopsNewHoldsButNoRelease(t *testing.T) {
	story(t, func(n *node) {
		held := n.add("held", be, burstable, 500, 1500)
		n.start()
		// A directory in the place of the scratch file fails every write, and no removal.
		n.must(os.MkdirAll(filepath.Join(n.config.StateDir, "writing.tmp", "full"), 0o700))
		late := n.add("late", be, guaranteed, 500, 500)
		n.tick(5)
		n.expectOwn(late)
		expect(n, "the number of errors", n.logged("level=ERROR"), 1)
		held.Class = hp
		n.tick(1)
		n.expectReleased(held)

		n.must(os.RemoveAll(filepath.Join(n.config.StateDir, "writing.tmp")))
		n.tick(1)
		expect(n, "the runtime's record once there is space", n.runtime.record(late).Bandwidth, bandwidth(minimum))
	})
}

func TestRestoreWithoutTheRuntimeKeepsWhatIsLeft(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.start()
		n.options.Runtime = nil
		if _, err := n.restore(); err == nil {
			n.Error("restore reports success, and the runtime still holds the minimum")
		}
		expect(n, "cpu.max", n.read(job.appDir, "cpu.max"), "max 100000")
		n.options.Runtime = &n.runtime
		_, err := n.restore()
		n.must(err)
		n.expectReleased(job)
	})
}

func TestOnlyOneAgentActs(t *testing.T) {
	story(t, func(n *node) {
		n.start()
		ctx, cancel := context.WithTimeout(n.Context(), time.Second)
		defer cancel()
		_, err := controller.Open(ctx, controller.Config{StateDir: n.TempDir(), Cgroups: n.tree()})
		if !errors.Is(err, hold.ErrLocked) {
			n.Errorf("a second Open returned %v, want %v", err, hold.ErrLocked)
		}
	})
}
