package controller

import (
	"testing"

	"gleaner.dev/gleaner/pkg/podtracker"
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
		job.Resize = podtracker.ResizeInProgress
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
		n.tick(1)
		job.askResize(500, 2000, podtracker.ResizeNone)
		n.expectReleased(job)
	})
}
