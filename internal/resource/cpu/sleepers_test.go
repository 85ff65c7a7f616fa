package cpu

import (
	"fmt"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// sleepers is a node whose BE pods have all slept for a while.
type sleepers struct {
	*node
	jobs []*testPod
	used map[string]time.Duration
}

func sleepersStory(t *testing.T, play func(sleepers)) {
	story(t, func(n *node) {
		s := sleepers{
			n, []*testPod{n.add("a", be, bestEffort, 0, 0), n.add("b", be, bestEffort, 0, 0)}, map[string]time.Duration{},
		}
		s.write(s.jobs[0].dir, "cpu.pressure", "some total=0")
		n.start()
		n.tick(2 * sleeperTurns) // The first job has just had its turn.
		play(s)
	})
}

// use lets some cgroups run at a rate for a tick.
func (s sleepers) use(rate units.Millicores, dirs ...string) {
	for _, dir := range dirs {
		s.used[dir] += time.Duration(rate) * time.Millisecond
		s.write(dir, "cpu.stat", fmt.Sprintf("usage_usec %d\nnr_periods 0\nnr_throttled 0\n", s.used[dir].Microseconds()))
	}
	s.tick(1)
}

func TestASleeperThatWakesIsSeenAtTheNextTick(t *testing.T) {
	sleepersStory(t, func(s sleepers) {
		s.tick(3)
		s.use(1500, s.kubepods, s.jobs[0].dir, s.jobs[0].appDir)
		expect(s.node, "its use", s.last.Pods[0].Use, 1500)
		expect(s.node, "its container's", s.last.Pods[0].Containers[0].Use, 1500)
	})
}

func TestASleeperThatBarelyStirsIsReadInItsTurn(t *testing.T) {
	sleepersStory(t, func(s sleepers) {
		for range sleeperTurns - 1 {
			s.use(20, s.kubepods, s.jobs[0].dir)
			expect(s.node, "its use before its turn", s.last.Pods[0].Use, 0)
		}
		s.use(20, s.kubepods, s.jobs[0].dir)
		expect(s.node, "its use", s.last.Pods[0].Use, 20)
	})
}

func TestUseThatWentUnseenIsNotBookedToOneTick(t *testing.T) {
	sleepersStory(t, func(s sleepers) {
		s.use(1000, s.kubepods) // An HP pod, whose place the job then takes.
		for range 3 {
			s.use(1000, s.kubepods, s.jobs[0].dir)
		}
		s.use(1100, s.kubepods, s.jobs[0].dir)
		expect(s.node, "its use", s.last.Pods[0].Use, 1100)
	})
}

func TestSleepersAreReadWhereAWakingOneWouldNotShow(t *testing.T) {
	for name, change := range map[string]func(*node){
		"on a full node":     func(n *node) { n.load.setBusy(units.Core) },
		"under a tiny quota": func(n *node) { n.settings.Policy.MaxQuota.Fixed = 10; n.tick(1) },
	} {
		sleepersStory(t, func(s sleepers) {
			change(s.node)
			s.use(10, s.kubepods, s.jobs[0].dir)
			expect(s.node, "its use "+name, s.last.Pods[0].Use, 10)
		})
	}
}
