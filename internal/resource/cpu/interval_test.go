package cpu

import (
	"fmt"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// pass lets some time go by as the loop does, and calls each, if set, before every step.
func (n *node) pass(span time.Duration, each func()) {
	for end := time.Now().Add(span - afterTick); time.Now().Before(end); {
		n.step(each)
	}
}

func atEveryInterval(t *testing.T, play func(*node)) {
	for _, interval := range []time.Duration{time.Second, 1500 * time.Millisecond, 31 * time.Second, time.Minute} {
		t.Run(interval.String(), func(t *testing.T) {
			story(t, func(n *node) {
				n.loop.Interval = interval
				play(n)
			})
		})
	}
}

func TestACalmNodeTicksOnceAnInterval(t *testing.T) {
	atEveryInterval(t, func(n *node) {
		n.add("job", be, bestEffort, 0, 0)
		n.start()
		n.pass(3*n.loop.Interval, nil)
		expect(n, "the number of ticks", n.part.tick.Cycle, 3)
	})
}

func TestWhatCannotWaitBringsATick(t *testing.T) {
	atEveryInterval(t, func(n *node) {
		var signal verdict.Signal
		n.config.Signal = func(time.Time) verdict.Signal { return signal }
		job := n.add("job", be, bestEffort, 0, 0)
		job.app.Started = time.Now()
		n.start()
		n.pass(6*time.Second, nil)
		expect(n, "the number of admissions", n.part.counters.Admissions, 1)

		signal = verdict.Signal{Source: stats.SLO, Known: true, Slack: -1}
		n.pass(time.Second, nil)
		expect(n, "the quota beside a missed SLO", n.quota(job), 10)

		signal, job.Terminating = verdict.Signal{}, true
		n.pass(time.Second, nil)
		expect(n, "a terminating pod's cpu.idle", n.read(job.dir, "cpu.idle"), "0")

		n.loop.Mode = controller.Suppress
		n.pass(time.Second, nil)
		expect(n, "the mode", n.last.Mode, string(controller.Suppress))
	})
}

func TestReliefComesInTimeAtEveryInterval(t *testing.T) {
	atEveryInterval(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.write(job.dir, "cpu.pressure", "some total=0\n")
		n.start()
		n.pass(2*time.Second, nil)
		n.load.setBusy(units.Core)
		began := time.Now()
		n.pass(9*time.Second, func() {
			n.write(n.kubepods, "cpu.stat", fmt.Sprintf("usage_usec %d\n", 4*time.Since(began).Microseconds()))
			n.write(job.dir, "cpu.pressure", fmt.Sprintf("some total=%d\n", time.Since(began).Microseconds()))
		})
		expect(n, "a starved pod's cpu.idle", n.read(job.dir, "cpu.idle"), "0")
	})
}

func TestAShortPeriodDoesNotRaiseTheMinimum(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.loop.Mode, n.settings.Policy.Period = controller.Suppress, units.MinPeriod
		n.start()
		n.tick(3)
		expect(n, "the quota", n.quota(job), minimum)
		expect(n, "the runtime's record", n.runtime.record(job).Bandwidth.Limit(), minimum)
		expect(n, "the reported quota", n.last.BEQuota, 200)
	})
}
