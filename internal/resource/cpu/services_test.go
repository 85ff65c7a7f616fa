package cpu

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/units"
)

// mixed is a node with a busy Guaranteed service, a Burstable neighbour and a Burstable hog.
type mixed struct {
	*node
	service, neighbour, hog *testPod
	used                    map[*testPod]time.Duration
}

func mixedStory(t *testing.T, play func(mixed)) {
	story(t, func(n *node) {
		n.load.setBusy(600)
		play(mixed{
			n, n.add("service", hp, guaranteed, 1600, 1600), n.add("neighbour", hp, burstable, 1600, 0),
			n.add("hog", be, burstable, 500, 0), map[*testPod]time.Duration{},
		})
	})
}

func (m mixed) run(ticks int, neighbour units.Millicores) {
	for range ticks {
		for p, use := range map[*testPod]units.Millicores{m.service: 1400, m.neighbour: neighbour, m.hog: 1000} {
			m.used[p] += time.Duration(use) * time.Millisecond
			m.write(p.dir, "cpu.stat", fmt.Sprintf("usage_usec %d\n", m.used[p].Microseconds()))
		}
		m.tick(1)
	}
}

func (m mixed) expectPeriod(want string) {
	m.Helper()
	expect(m.node, "the hog's period", strings.Fields(m.read(m.hog.appDir, "cpu.max"))[1], want)
}

func TestOnAMixedNodeBurstableWeighsWhatIsAwake(t *testing.T) {
	mixedStory(t, func(m mixed) {
		m.start()
		m.expectBurstable(1600)
		m.run(5, 0)
		m.expectBurstable(100)

		m.weighBurstable()
		m.run(1, 0)
		m.expectBurstable(100)

		m.run(1, 300)
		m.expectBurstable(1600)
		m.expectPeriod("100000")
		expect(m.node, "the target", m.last.Target, 97)
		expect(m.node, "the count of repairs", m.last.Counters.DriftRepairs, 0)

		m.hog.Class = hp
		m.run(2, 0)
		m.expectBurstable(2100)
		m.expectReleased(m.hog)
		expect(m.node, "the number of HP pods followed", len(m.part.observer.reading.Services), 0)
	})
}

func TestASleeperThatWakesIsSeenBetweenTicks(t *testing.T) {
	mixedStory(t, func(m mixed) {
		m.start()
		m.run(2, 0)
		after := func(used time.Duration) {
			m.used[m.neighbour] += used
			m.write(m.neighbour.dir, "cpu.stat", fmt.Sprintf("usage_usec %d\n", m.used[m.neighbour].Microseconds()))
			m.sleepUntil(time.Now().Add(wakeInterval))
		}
		after(3 * time.Millisecond) // a probe
		m.expectBurstable(100)
		after(20 * time.Millisecond)
		m.expectBurstable(1600)
		expect(m.node, "that the timer runs, with nobody left to watch", m.part.wakes.timer.Stop(), false)
	})
}

func TestQuotasHaveLeewayOnlyWhilePriorityProtectsAllOtherWork(t *testing.T) {
	// All that runs outside pods runs in this cgroup. With a weight of 100, it is assured of 1556m.
	withDaemons := func(weight cgroups.Weight) func(mixed) {
		return func(m mixed) {
			m.write(m.kubepods, "cpu.weight", "157")
			m.makeCgroup(filepath.Join(m.mount, "system.slice"), weight, 0)
		}
	}
	for name, c := range map[string]struct {
		change func(mixed)
		// inPods is the part of the node's 2400m that pods use.
		inPods, neighbour units.Millicores
		leeway            bool
	}{
		"protected":                  {func(mixed) {}, 2400, 0, true},
		"busy daemons":               {withDaemons(100), 1500, 0, false},
		"daemons within their share": {withDaemons(100), 2000, 0, true},
		"daemons with much weight":   {withDaemons(1000), 1500, 0, true},
		"daemons in the background":  {withDaemons(30), 1500, 0, true},
		"interrupts":                 {func(mixed) {}, 1500, 0, true},
		"an awake neighbour":         {func(mixed) {}, 2400, 300, true},
		"a service over its request": {func(m mixed) { m.service.Request = 1000 }, 2400, 300, false},
		"a BestEffort HP pod":        {func(m mixed) { m.add("low", hp, bestEffort, 0, 0) }, 2400, 0, false},
		"no guard":                   {func(m mixed) { m.settings.MixedGuard = false }, 2400, 0, false},
		"an operator's target":       {func(m mixed) { m.settings.Policy.Target = 97 }, 2400, 0, false},
	} {
		mixedStory(t, func(m mixed) {
			c.change(m)
			m.start()
			for second := range 10 {
				m.write(m.kubepods, "cpu.stat", fmt.Sprintf("usage_usec %d\n", 1000*int(c.inPods)*(second+1)))
				_ = os.WriteFile(filepath.Join(m.mount, "system.slice/cpu.stat"), // Most cases have no such cgroup.
					fmt.Appendf(nil, "usage_usec %d\n", 1000*int(2400-c.inPods)*(second+1)), 0o600)
				m.write(m.hog.appDir, "cpu.stat", fmt.Sprintf("usage_usec 0\nnr_periods %d\nnr_throttled %[1]d\n", second))
				m.run(1, c.neighbour)
			}
			expect(m.node, name+": whether the quota is above the budget", m.quota(m.hog) > m.last.Budget, c.leeway)
		})
	}
}

func TestANewServiceCountsInFull(t *testing.T) {
	mixedStory(t, func(m mixed) {
		m.start()
		m.run(2, 0)
		m.add("new", hp, burstable, 400, 0)
		m.run(1, 0)
		m.expectBurstable(400)
	})
}

func TestAnAgentThatLeavesGivesSleepersTheirWeightBack(t *testing.T) {
	mixedStory(t, func(m mixed) {
		m.start()
		m.run(2, 0)
		m.stopRun()
		m.expectBurstable(1600)
		m.start()
		m.run(2, 0)
		m.expectBurstable(100)
		m.start() // after a kill
		m.expectBurstable(1600)
	})
}

func TestTheGuardIsOffInObserveModeOrOnRequest(t *testing.T) {
	mixedStory(t, func(m mixed) {
		m.loop.Mode = controller.Observe
		m.start()
		m.run(3, 0)
		m.expectBurstable(2100)
		m.loop.Mode, m.settings.MixedGuard = controller.Enforce, false
		m.start()
		m.run(3, 0)
		m.expectBurstable(1600)
	})
}
