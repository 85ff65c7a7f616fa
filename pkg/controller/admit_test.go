package controller

import (
	"testing"
	"time"
)

func TestASleeperNeverHasTheMinimumWhileNothingIsShort(t *testing.T) {
	story(t, func(n *node) {
		n.start()
		n.tick(10)
		runners := []*testPod{n.add("one", be, bestEffort, 0, 0), n.add("two", be, bestEffort, 0, 0)}
		runners[0].app.Started, runners[1].app.Started = time.Now(), time.Now()
		for second := range 10 {
			n.tick(1)
			if quota := n.quota(runners[0]); quota != 3800 && (quota != 0 || second > 5) {
				n.Errorf("second %d: the quota is %v", second, quota)
			}
		}
		expect(n, "the runtime's record", n.runtime.record(runners[0]).Bandwidth, bandwidth(minimum))
	})
}
