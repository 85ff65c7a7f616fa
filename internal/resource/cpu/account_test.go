package cpu

import (
	"fmt"
	"os"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

func ms(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// counted sets a pod's counters, and its container's.
func (n *node) counted(p *testPod, used, throttled time.Duration) {
	for _, dir := range []string{p.dir, p.appDir} {
		n.write(dir, "cpu.stat",
			fmt.Sprintf("usage_usec %d\nnr_periods %d\nnr_throttled %[2]d\nthrottled_usec %[2]d\n", used.Microseconds(),
				throttled.Microseconds()))
	}
}

// charges returns a function that adds up all that has been reported, by namespace.
func (n *node) charges() func() string {
	sums := map[string]stats.NamespaceUse{}
	n.config.Report = func(r *stats.Record) {
		for _, use := range r.Namespaces {
			sums[use.Namespace] = sums[use.Namespace].Plus(use)
		}
		n.last = r
	}
	return func() string { return fmt.Sprint(sums, " ", n.last.Reclaimed) }
}

func TestAPodThatLivesBetweenTwoTicksIsCharged(t *testing.T) {
	story(t, func(n *node) {
		n.loop.Interval = time.Minute
		sums := n.charges()
		n.start()
		n.tick(3)
		job := n.add("job", be, bestEffort, 0, 0)
		n.counted(job, time.Second, 0) // It has run before the agent hears of it.
		n.publish()
		n.counted(job, 4*time.Second, 0)
		n.must(os.RemoveAll(job.appDir))
		n.publish()
		n.must(os.RemoveAll(job.dir))
		n.pods.all = nil
		n.publish()
		n.load.cpus[0].Busy = 100
		n.tick(60)
		expect(n, "the charge", sums(), "map[test:{test 4 0 0 0 0 0}] 4")
		expect(n, "the load of BE work in that minute", n.last.Load.BEUse, 67)
	})
}

func TestOnlyUseAsBEWorkUnderThisAgentIsCharged(t *testing.T) {
	story(t, func(n *node) {
		sums := n.charges()
		old := n.add("old", be, bestEffort, 0, 0)
		n.counted(old, time.Hour, time.Hour)
		n.start()
		n.tick(2)
		n.counted(old, time.Hour+2*time.Second, time.Hour+500*time.Millisecond)

		turned := n.add("turned", hp, bestEffort, 0, 0)
		turned.Namespace = "other"
		n.publish()
		for i, class := range []podtracker.Class{be, hp, be} {
			n.counted(turned, time.Duration(2*i+1)*time.Second, 0)
			n.tick(1)
			turned.Class = class
			n.publish()
			n.counted(turned, time.Duration(2*i+2)*time.Second, 0)
			n.tick(1)
		}
		n.tick(10)
		expect(n, "the charge", sums(), "map[other:{other 3 0 0 0 0 0} test:{test 2 0.5 0.2 0 0 0}] 5")

		n.loop.Mode = controller.Observe
		n.tick(1)
		n.counted(old, time.Hour+3*time.Second, time.Hour+500*time.Millisecond)
		n.tick(20)
		expect(n, "the charge after observing", sums(), "map[other:{other 3 0 0 0 0 0} test:{test 3 0.5 0.2 0 0 0}] 5")
	})
}

func TestAShortageIsOfWhatTheAgentWithholds(t *testing.T) {
	story(t, func(n *node) {
		n.loop.Mode = controller.Suppress
		hog := n.add("a", be, bestEffort, 0, 0)
		limited := n.add("b", be, burstable, 100, minimum)
		light := n.add("c", be, bestEffort, 0, 0)
		n.start()
		second := 0
		run := func(seconds int) {
			for range seconds {
				second++
				n.counted(hog, ms(second*200), ms(min(second, 40)*1800))
				n.counted(limited, ms(second*200), ms(second*1800))
				n.counted(light, ms(second*5), ms(second*20))
				n.tick(1)
			}
		}
		run(25)
		expect(n, "the pods that are short at first", n.last.PodCounts.Short, 0)
		run(15)
		if expect(n, "the pods that are short", n.last.PodCounts.Short, 1); n.last.Pods[0].Shortage != nil {
			expect(n, "the hog's shortage", *n.last.Pods[0].Shortage,
				stats.Shortage{Use: 200, Demand: 2000, Cause: stats.Suppressed})
		}
		run(25) // It waits no more.
		expect(n, "the pods that are short a little later", n.last.PodCounts.Short, 1)
		run(6)
		expect(n, "the pods that are short in the end", n.last.PodCounts.Short, 0)
	})
}

func TestAWaitForACPUIsAShortageUnlessTheOwnLimitExplainsIt(t *testing.T) {
	for mode, want := range map[controller.Mode]string{
		controller.Enforce: "true false", controller.Observe: "false false",
	} {
		story(t, func(n *node) {
			n.loop.Mode = mode
			waiting, limited := n.add("a", be, bestEffort, 0, 0), n.add("b", be, burstable, 10, 100)
			limited.Limit = 0 // Another of its containers has none.
			n.write(limited.dir, "cpu.max", cpuMax(bandwidth(0)))
			n.start()
			for second := range 40 {
				n.counted(waiting, ms(second*60), 0)
				n.counted(limited, ms(second*100), ms(second*900))
				for _, p := range n.pods.all {
					n.write(p.dir, "cpu.pressure", fmt.Sprintf("some total=%d\n", second*900_000))
				}
				n.tick(1)
			}
			expect(n, "which pods are short in "+string(mode)+" mode",
				fmt.Sprint(n.last.Pods[0].Shortage != nil, n.last.Pods[1].Shortage != nil), want)
		})
	}
}
