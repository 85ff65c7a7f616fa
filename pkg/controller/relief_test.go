package controller

import (
	"fmt"
	"testing"
)

func TestWithoutPressureInformationOnlyAPodThatRunsIsTakenForStarved(t *testing.T) {
	story(t, func(n *node) {
		starved, sleeper := n.add("starved", be, bestEffort, 0, 0), n.add("sleeper", be, bestEffort, 0, 0)
		n.load.setBusy(1000)
		n.start()
		for second := range 12 {
			n.write(starved.dir, "cpu.stat", fmt.Sprintf("usage_usec %d\n", 2000*(second+1)))
			n.write(sleeper.dir, "cpu.stat", fmt.Sprintf("usage_usec %d\n", 100*(second/5)))
			n.tick(1)
		}
		expect(n, "the starved pod's cpu.idle", n.read(starved.dir, "cpu.idle"), "0")
		expect(n, "the starved pod's weight", n.read(starved.dir, "cpu.weight"), fmt.Sprint(n.scale.Weight(100)))
		expect(n, "the sleeper's cpu.idle", n.read(sleeper.dir, "cpu.idle"), "1")
		expect(n, "the count of starvations", n.last.Counters.Starvations, 1)

		n.tick(10)
		expect(n, "cpu.idle after the relief", n.read(starved.dir, "cpu.idle"), "1")
	})
}
