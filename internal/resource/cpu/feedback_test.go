package cpu

import (
	"fmt"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// stall lets a hog run for some ticks, while a service goes without a CPU for 40% of the time.
func (n *node) stall(service, hog *testPod, ticks int, throttled bool) {
	for range ticks {
		seconds := n.part.tick.Cycle + 1
		n.write(hog.dir, "cpu.stat", fmt.Sprintf("usage_usec %d\n", seconds*1_000_000))
		n.write(service.dir, "cpu.pressure", fmt.Sprintf("some total=%d\nfull total=%d\n", seconds*900_000, seconds*400_000))
		if throttled {
			n.write(service.appDir, "cpu.stat", fmt.Sprintf("usage_usec 0\nnr_periods %d\nnr_throttled %[1]d\n", seconds))
		}
		n.tick(1)
	}
}

func pressureStory(t *testing.T, play func(n *node, service, hog *testPod)) {
	story(t, func(n *node) {
		n.write(n.kubepods, "cpu.pressure", "some total=0\nfull total=0\n")
		n.load.setBusy(500)
		play(n, n.add("service", hp, burstable, 500, 1000), n.add("hog", be, bestEffort, 0, 0))
	})
}

func TestPressureCutsBEWorkUnlessThePodThrottlesItself(t *testing.T) {
	pressureStory(t, func(n *node, service, hog *testPod) {
		n.start()
		n.stall(service, hog, 15, true)
		expect(n, "the source", n.last.Feedback.Source, stats.Pressure)
		expect(n, "the slack of a throttled pod", n.last.Feedback.Slack, 1)

		n.stall(service, hog, 9, false)
		expect(n, "the band", n.last.Feedback.Band, stats.Shrinking)
		expect(n, "the pod that waits", n.last.Feedback.App, "test/service")
		expect(n, "whether the hog was cut", n.quota(hog) < 1000, true)
		expect(n, "the verdict that other parts get", n.last.Verdict, stats.Verdict{})
	})
}

func TestPressureIsLeftUnreadBesideAQoSApplication(t *testing.T) {
	pressureStory(t, func(n *node, service, hog *testPod) {
		n.config.Signal = func(time.Time) verdict.Signal { return verdict.Signal{Source: stats.SLO} }
		n.start()
		n.stall(service, hog, 15, false)
		expect(n, "the source", n.last.Feedback.Source, stats.SLO)
		expect(n, "the cap", n.last.Feedback.Capped, false)
	})
}

func TestAMissedSLODisablesBEWorkAndIsLoggedOnce(t *testing.T) {
	story(t, func(n *node) {
		hog := n.add("hog", be, bestEffort, 0, 0)
		n.config.Signal = func(time.Time) verdict.Signal {
			return verdict.Signal{Source: stats.SLO, Known: true, App: "test/shop", Slack: -1, Window: time.Second}
		}
		n.start()
		n.tick(20)
		expect(n, "the quota", n.quota(hog), 10)
		n.tick(80)
		expect(n, "the quota once BE work is cleared", n.quota(hog), 3800)
		for _, line := range []string{"is disabled", "not the cause", "enabled again"} {
			expect(n, "lines with "+line, n.logged(line), 1)
		}
	})
}

func TestNewSettingsTakeEffectOnHeldPods(t *testing.T) {
	story(t, func(n *node) {
		hog := n.add("hog", be, burstable, 500, 0)
		n.start()
		n.tick(10)
		n.settings.IdlePriority, n.settings.Policy.Period, n.settings.Policy.MaxQuota.Fixed = false, 50_000, 300
		n.tick(1)
		expect(n, "cpu.max", n.read(hog.appDir, "cpu.max"), "15000 50000")
		expect(n, "cpu.idle", n.read(hog.dir, "cpu.idle"), "0")
		n.expectBurstable(500)

		n.settings = DefaultSettings()
		n.tick(1)
		expect(n, "cpu.idle", n.read(hog.dir, "cpu.idle"), "1")
		_, err := n.release()
		n.must(err)
		n.expectReleased(hog)
	})
}

func TestANewContainerHasNoDelayWhileFeedbackCapsTheBudget(t *testing.T) {
	for slack, want := range map[stats.Slack]units.Millicores{0.9: 0, 0.25: minimum, -1: 10} {
		story(t, func(n *node) {
			n.config.Signal = func(time.Time) verdict.Signal {
				return verdict.Signal{Source: stats.SLO, Known: true, Slack: slack}
			}
			n.start()
			n.tick(10)
			job := n.add("job", be, bestEffort, 0, 0)
			job.app.Started = time.Now()
			n.publish()
			expect(n, fmt.Sprint("the first quota at a slack of ", slack), n.quota(job), want)
		})
	}
}
