package policy

import (
	"testing"

	"k8s.io/utils/cpuset"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestTheLoadIsSplitAmongThoseWhoTookIt(t *testing.T) {
	// CPU 0 is a BE container's own, and CPU 3 is isolated.
	seen, load := Observe(Reading{
		CPUs: []units.Load{{ID: 0, Busy: 1000}, {ID: 1, Busy: 800, Stolen: 200}, {ID: 2, Busy: 600}, {ID: 3, Busy: 400, Isolated: true}},
		Pool: cpuset.New(1, 2, 3), Pods: []Pod{{Use: 1000}, {Use: 200}}, Exclusive: 1000, InPods: 2600, InPodsKnown: true,
	})
	if seen.Pool != 2000 || seen.Others != 1400 || seen.Unprotected || *load != (stats.Load{Total: 70, BE: 30, HP: 35, System: 5, Stolen: 5}) {
		t.Errorf("got %+v and %+v", seen, load)
	}
}

func TestAPodIsGuessedToWaitOnlyOnACrowdedNode(t *testing.T) {
	for busy, want := range map[units.Millicores]bool{849: false, 850: true} {
		seen, _ := Observe(Reading{CPUs: []units.Load{{Busy: busy}}, Pods: []Pod{{Runnable: true, Guessed: true}, {Runnable: true}}})
		if seen.Pods[0].Runnable != want || !seen.Pods[1].Runnable {
			t.Errorf("beside %v: got %+v", busy, seen.Pods)
		}
	}
}
