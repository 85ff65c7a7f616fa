package cpu

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

func TestAdmissionFollowsItsStates(t *testing.T) {
	running := []event{runtimeAsked, identified, recorded, checkBegun}
	for name, c := range map[string]struct {
		events []event
		want   state
	}{
		"the usual way":                     {append(running, minimumSent, settled), admitted},
		"a resize":                          {append(running, minimumSent, settled, recordStale), unchecked},
		"a refusal stands":                  {append(running, refused, recordStale, settled), direct},
		"a release ignores late answers":    {append(running, releaseBegun, settled, recordStale), releasing},
		"held again during a release":       {append(running, releaseBegun, recorded), unchecked},
		"released, and to be admitted anew": {append(running, releaseBegun, released), delayed},
		"an exit is final": {
			append(running, processEnded, releaseBegun, released, recorded, identified), exited,
		},
		"the sandbox is never held": {[]event{runtimeAsked, settled, recordStale, releaseBegun}, asked},
	} {
		var a admission
		for _, e := range c.events {
			a.on(e)
		}
		if a.state != c.want {
			t.Errorf("%s: got state %d, want %d", name, a.state, c.want)
		}
	}
}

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

func TestAPlacedPodStartsFromTheMinimumOnlyWhileCPUIsShort(t *testing.T) {
	for target, fromMinimum := range map[units.Percent]bool{0: false, 90: true} {
		story(t, func(n *node) {
			n.settings.Policy.Target = target
			n.start()
			n.tick(5)
			job := n.add("job", be, bestEffort, 0, 1500)
			job.BatchCPU = 500
			n.tick(1)
			expect(n, "that the quota is the minimum", n.quota(job) == minimum, fromMinimum)
			expect(n, "the runtime's record", n.runtime.record(job).Bandwidth, bandwidth(minimum))
		})
	}
}
