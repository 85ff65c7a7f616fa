package cpu

import (
	"os"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

func TestARuntimeWithoutEventsIsAskedAboutNewCgroups(t *testing.T) {
	story(t, func(n *node) {
		n.start()
		job := n.add("job", be, bestEffort, 0, 0)
		job.app.ID = "" // The kubelet has yet to report it.
		n.tick(1)
		expect(n, "the quota", n.quota(job), minimum)
		expect(n, "the sandbox's cpu.max", n.read(job.dir, "crio-f"+job.id[1:]+"/cpu.max"), "max 100000")
	})
}

// startUnreported starts a pod of which only the runtime tells.
func (n *node) startUnreported() *testPod {
	n.tick(1) // It starts between two ticks.
	job := n.add("job", be, bestEffort, 0, 0)
	job.app.ID = ""
	n.runtime.change(job.id, func(k *fakeContainer) { k.Started = time.Now() })
	n.publish()
	for _, id := range []string{job.id, "f" + job.id[1:]} {
		n.onLoop(func(now time.Time) { n.part.onRuntimeEvent(runtimes.Event{Type: runtimes.Started, ID: id}, now) })
	}
	n.settle()
	return job
}

func TestAContainerThatHasJustStartedCostsNoCallUntilItsAdmission(t *testing.T) {
	story(t, func(n *node) {
		n.start()
		job := n.startUnreported()
		n.tick(3)
		expect(n, "the number of calls", n.part.calls.made.Load(), 0)
		n.tick(1)
		expect(n, "the quota within the delay", n.quota(job), 0)
		n.tick(2)
		expect(n, "whether it has a quota after the delay", n.quota(job) > 0, true)
	})
}

func TestAContainerThatHasJustStartedIsAdmittedAtOnceIfItMustBe(t *testing.T) {
	story(t, func(n *node) {
		n.start()
		job := n.startUnreported()
		n.loop.Mode = controller.Suppress
		n.tick(1)
		expect(n, "whether it has a quota", n.quota(job) > 0, true)
	})
}

func TestARuntimeThatAcceptsAnUpdateAndChangesNoCgroup(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 100, 1000)
		n.runtime.change(job.id, func(k *fakeContainer) { k.apply = func(units.Bandwidth) {} })
		n.start()
		expect(n, "the quota", n.quota(job), minimum)
		n.tick(10)
		expect(n, "the number of updates", n.runtime.record(job).updates, maxReadBacks)
		expect(n, "the number of warnings", n.logged("did not apply it"), 1)
		job.Class = hp
		n.tick(1)
		n.expectReleased(job)
	})
}

func TestAHungRuntimeDelaysNeitherQuotaNorRelease(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.loop.Mode = controller.Suppress
		n.runtime.inspects.shut()
		n.start()
		n.tick(2)
		expect(n, "the quota", n.quota(job), minimum)
		n.tick(30)
		expect(n, "the number of warnings", n.logged("does not answer"), 1)
		n.runtime.inspects.open()
		n.tick(6)
		expect(n, "the runtime's record", n.runtime.record(job).Bandwidth, bandwidth(minimum))

		n.runtime.inspects.shut()
		job.Class = hp
		n.tick(1)
		expect(n, "the quota after release", n.quota(job), 0)
		n.runtime.inspects.open()
		n.tick(1)
		n.expectReleased(job)
	})
}

func TestAnAdmissionThatLandsAfterTheReleaseIsUndone(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.runtime.updates.shut()
		n.start()
		job.Class = hp
		n.tick(1)
		n.runtime.inspects.shut()
		n.runtime.updates.open()
		n.tick(1)
		expect(n, "the runtime's record", n.runtime.record(job).Bandwidth, bandwidth(minimum))
		expect(n, "the quota while the runtime hangs", n.quota(job), 0)
		n.runtime.inspects.open()
		n.tick(1)
		n.expectReleased(job)
	})
}

func TestACancelledAdmissionIsNotSent(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.runtime.change(job.id, func(k *fakeContainer) {
			k.onInspect = func() { k.onInspect = nil; n.runtime.inspects.shut() }
		})
		n.start()
		job.Class = hp
		n.runtime.change(job.id, func(k *fakeContainer) {
			k.apply = func(b units.Bandwidth) { expect(n, "what is sent for the HP pod", b, bandwidth(0)) }
		})
		n.tick(1)
		n.runtime.inspects.open()
		n.tick(1)
		n.expectReleased(job)
	})
}

func TestRelabellingBackAndForthWhileCallsHang(t *testing.T) {
	// Each bit of a schedule says whether updates hang during one change of the label.
	for schedule := range 16 {
		story(t, func(n *node) {
			job := n.add("job", hp, burstable, 500, 1500)
			n.start()
			for step := range 4 {
				if n.runtime.updates.open(); schedule>>step&1 == 1 {
					n.runtime.updates.shut()
				}
				if job.Class = be; step%2 == 1 {
					job.Class = hp
				}
				n.tick(1)
			}
			n.runtime.updates.open()
			n.tick(1)
			n.expectReleased(job)
		})
	}
}

func TestAPodWithDevicesGetsNoUpdate(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 500, 1500)
		job.Devices = true
		n.start()
		expect(n, "the quota", n.quota(job), minimum)
		_, err := n.restore()
		n.must(err)
		n.expectReleased(job)
		expect(n, "the number of updates", n.runtime.record(job).updates, 0)
	})
}

func TestAReadOnlyTreeRemembersWhatTheRuntimeHoldsOverCrashes(t *testing.T) {
	story(t, func(n *node) {
		n.readOnly()
		job := n.add("job", be, bestEffort, 0, 0)
		n.start()
		n.runtime.updates.shut()
		n.tick(3)
		n.start()
		n.tick(3)
		n.kill()
		n.runtime.updates.open()
		expect(n, "the runtime's record", n.runtime.record(job).Bandwidth, bandwidth(minimum))
		_, err := n.restore()
		n.must(err)
		n.expectReleased(job)
	})
}

// CRI-O's record falls back to the container's first limit when it restarts, while systemd keeps the update.
func TestReleaseDoesNotDependOnTheRuntimeRememberingAnUpdate(t *testing.T) {
	for _, resized := range []bool{false, true} {
		story(t, func(n *node) {
			job := n.add("job", be, burstable, 500, 1500)
			var unit units.Bandwidth
			n.runtime.change(job.id, func(k *fakeContainer) {
				apply := k.apply
				k.apply = func(b units.Bandwidth) { unit = b; apply(b) }
			})
			n.start()
			if resized {
				job.askResize(500, 2000, podtracker.ResizeInProgress)
				n.tick(1)
				n.grantResize(job)
				n.tick(6)
			}
			expect(n, "systemd's quota while held", unit, bandwidth(minimum))
			n.runtime.change(job.id, func(k *fakeContainer) { k.Bandwidth = bandwidth(1500) })
			_, err := n.restore()
			n.must(err)
			expect(n, "systemd's quota", unit, bandwidth(job.Limit))
			n.expectReleased(job)
		})
	}
}

func TestRestoreThroughAnotherRuntimeFails(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.start()
		n.options.Runtime = &fakeRuntime{}
		if _, err := n.restore(); err == nil || !strings.Contains(err.Error(), "--runtime-endpoint") {
			n.Errorf("restore returned %v, and the container's own runtime still holds the minimum", err)
		}
		n.options.Runtime = &n.runtime
		_, err := n.restore()
		n.must(err)
		n.expectReleased(job)
	})
}

func TestARuntimeIsSeenToBeBackThoughItsContainersHaveGone(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.runtime.inspects.shut()
		n.start()
		n.tick(12)
		n.pods.hidden["job"] = true
		n.must(os.RemoveAll(job.dir))
		n.tick(30)
		expect(n, "that the hung runtime is up", n.last.Platform.RuntimeUp, false)
		n.runtime.inspects.open()
		n.tick(7)
		expect(n, "that the runtime is up", n.last.Platform.RuntimeUp, true)
		calls := n.last.Counters.RuntimeCalls
		n.tick(10)
		expect(n, "the number of calls", n.last.Counters.RuntimeCalls, calls)
	})
}
