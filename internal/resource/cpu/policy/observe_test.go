package policy

import (
	"slices"
	"testing"

	"k8s.io/utils/cpuset"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestTheLoadIsSplitAmongThoseWhoTookIt(t *testing.T) {
	// CPU 0 is a BE container's own, and CPU 3 is isolated.
	seen, load := Observe(Reading{
		CPUs: []units.Load{
			{ID: 0, Busy: 1000}, {ID: 1, Busy: 800, Stolen: 200}, {ID: 2, Busy: 600}, {ID: 3, Busy: 400, Isolated: true},
		},
		Pool: cpuset.New(1, 2, 3), Pods: []Pod{{Use: 1000}, {Use: 200}}, Exclusive: 1000, InPods: 2600, InPodsKnown: true,
	})
	if seen.Pool != 2000 || seen.Others != 1400 || seen.Unprotected ||
		*load != (stats.Load{Total: 70, BE: 30, HP: 35, System: 5, Stolen: 5}) {
		t.Errorf("got %+v and %+v", seen, load)
	}
}

func TestAPodIsGuessedToWaitOnlyOnACrowdedNode(t *testing.T) {
	for busy, want := range map[units.Millicores]bool{849: false, 850: true} {
		seen, _ := Observe(Reading{
			CPUs: []units.Load{{Busy: busy}}, Pods: []Pod{{Runnable: true, Guessed: true}, {Runnable: true}},
		})
		if seen.Pods[0].Runnable != want || !seen.Pods[1].Runnable {
			t.Errorf("beside %v: got %+v", busy, seen.Pods)
		}
	}
}

func TestDaemonsMakeQuotasBindOnlyNearWhatTheirWeightAssures(t *testing.T) {
	for _, c := range []struct {
		scale        cgroups.Scale
		weight       cgroups.Weight
		cores        units.Millicores
		within, over units.Millicores
	}{
		{cgroups.Shares, 1024, 2, 320, 500}, {cgroups.Shares, 1024, 64, 450, 500},
		{cgroups.Linear, 100, 2, 500, 600}, {cgroups.Linear, 100, 16, 1000, 1200},
		{cgroups.Linear, 100, 64, 1200, 1300}, {cgroups.Linear, 100, 192, 1200, 1300},
	} {
		node := c.cores * units.Core
		for use, want := range map[units.Millicores]bool{c.within: false, c.over: true} {
			// Interrupts and kernel threads take a tenth of the node, and no weight holds them up.
			seen, _ := Observe(Reading{
				Node: node, CPUs: slices.Repeat([]units.Load{{Busy: units.Core}}, int(c.cores)),
				InPods: node*9/10 - use, InPodsKnown: true,
				Daemons: []Daemons{{Use: use, Weight: c.weight, PodsWeight: c.scale.Weight(node)}},
			})
			if seen.Unprotected != want {
				t.Errorf("on %v, beside daemons that use %v with a weight of %d, Unprotected is %v",
					node, use, c.weight, seen.Unprotected)
			}
		}
	}
}
