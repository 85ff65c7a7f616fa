package cpu

import (
	"testing"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

func TestAResizeIsHonouredAtRelease(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 500, 1000)
		n.start()
		job.askResize(1000, 2000, podtracker.ResizeInProgress)
		n.tick(1)
		n.grantResize(job)
		n.tick(10)
		expect(n, "cpu.idle", n.read(job.dir, "cpu.idle"), "1")
		expect(n, "the quota", n.quota(job), 2000)
		job.Class = hp
		n.tick(1)
		n.expectReleased(job)
	})
}

func TestAResizeThatWasPendingBeforeTheHoldIsHonoured(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 500, 1000)
		job.askResize(1000, 2000, podtracker.ResizePending)
		n.start()
		n.tick(8)
		expect(n, "the quota before the resize", n.quota(job), 1000)
		job.askResize(1000, 2000, podtracker.ResizeInProgress)
		n.tick(1)
		n.grantResize(job)
		n.tick(2)
		job.Class = hp
		n.tick(1)
		n.expectReleased(job)
	})
}

func TestADeferredResizeIsNotGivenBack(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 500, 2000)
		n.start()
		job.askResize(800, 1000, podtracker.ResizePending)
		n.tick(10)
		expect(n, "the quota", n.quota(job), 1000)
		n.start()
		job.Class = hp
		n.tick(6)
		job.askResize(500, 2000, podtracker.ResizeNone)
		n.expectReleased(job)
	})
}

// The label goes at each stage of the resize in turn, and the limit is also the one that the agent sends.
func TestAResizeThatCrossesAReleaseIsHonoured(t *testing.T) {
	for _, limit := range []units.Millicores{minimum, 300, 2000} {
		for unlabelAt := range 4 {
			story(t, func(n *node) {
				job := n.add("job", be, burstable, 100, 600)
				n.start()
				for stage, step := range []func(){
					func() { job.askResize(150, limit, podtracker.ResizeUnseen) },
					func() { job.askResize(150, limit, podtracker.ResizeInProgress) },
					func() { n.grantResize(job) },
					func() {},
				} {
					if step(); stage == unlabelAt {
						job.Class = hp
					}
					n.tick(1)
				}
				n.tick(3)
				n.expectReleased(job)
			})
		}
	}
}

func TestAGrantedResizeIsKeptWhenADeferredOneFollowsUnnoticed(t *testing.T) {
	for name, setUp := range map[string]func(*node, *testPod){
		"by the runtime's record": func(*node, *testPod) {},
		"by the status":           func(_ *node, p *testPod) { p.Devices, p.app.Applied = true, 900 },
	} {
		for _, heldLonger := range []int{0, 3} {
			t.Run(name, func(t *testing.T) {
				story(t, func(n *node) {
					job := n.add("job", be, burstable, 100, 600)
					setUp(n, job)
					n.start()
					job.askResize(500, 900, podtracker.ResizeInProgress)
					n.tick(1)
					n.grantResize(job)
					job.askResize(3000, 3000, podtracker.ResizePending)
					n.tick(heldLonger)
					job.Class = hp
					n.tick(7)
					job.askResize(500, 900, podtracker.ResizeNone)
					n.expectReleased(job)
				})
			})
		}
	}
}

func TestAnEntryThatHoldsAResizeThatWasNeverGrantedIsCorrected(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 100, 600)
		n.start()
		record, wrong := n.part.byName()[0].Record, bandwidth(1000)
		entry := record.Data
		entry.Weight, entry.Request, entry.Limit = n.scale.Weight(1000), 1000, 1000
		entry.Containers[job.id].Own, entry.Containers[job.id].Stored, entry.Containers[job.id].Limit = wrong, &wrong, 1000
		record.Changed()
		n.must(record.Save())
		job.askResize(1000, 1000, podtracker.ResizePending)
		n.start()
		_, err := n.release()
		n.must(err)
		job.askResize(100, 600, podtracker.ResizeNone)
		n.expectReleased(job)
	})
}

func TestAnExitDoesNotWaitForEverForTheKubelet(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, burstable, 100, 600)
		n.start()
		job.askResize(200, 300, podtracker.ResizeUnseen)
		_, err := n.release()
		n.must(err)
		job.askResize(100, 600, podtracker.ResizeNone)
		n.expectReleased(job)
	})
}

func TestRestoreKeepsAResizeThatNoAgentSaw(t *testing.T) {
	story(t, func(n *node) {
		n.withoutIdle()
		job := n.add("job", be, burstable, 100, 600)
		n.start()
		n.kill()
		job.askResize(500, 900, podtracker.ResizeInProgress)
		n.write(job.dir, "cpu.idle", "0")
		n.grantResize(job)
		_, err := n.restore()
		n.must(err)
		n.expectReleased(job)
	})
}
