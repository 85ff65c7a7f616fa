package policy

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestQuotasStayBetweenTheMinimumAndTheLimits(t *testing.T) {
	throughUpheaval(t, func(n *node, plan Plan) {
		for _, o := range n.outcomes(plan) {
			if o.planned < o.floor || o.planned > o.ceiling {
				t.Errorf("out of bounds: %+v", o)
			}
			if (n.settings.Suppress || o.Fresh) && o.planned != o.floor {
				t.Errorf("suppressed or just admitted, and above the minimum: %+v", o)
			}
		}
	})
}

func TestThrottledContainersFitTheBudget(t *testing.T) {
	throughUpheaval(t, func(n *node, plan Plan) {
		var sum units.Millicores
		for _, o := range n.outcomes(plan) {
			if least := o.planned - units.Percent(3).Of(o.planned); o.Throttled && least > o.floor {
				sum += least
			}
		}
		most := plan.Budget
		if !n.seen.Unprotected {
			most += n.settings.Leeway.Of(most)
		}
		if plan.Feedback.Capped {
			most = min(most, plan.Feedback.Ceiling)
		}
		if n.seen.Measured && sum > most {
			t.Errorf("quotas add up to %v, with a budget of %v", sum, plan.Budget)
		}
	})
}

func TestNoThrottledPodGetsLessThanAnotherOfItsKind(t *testing.T) {
	throughUpheaval(t, func(n *node, plan Plan) {
		least, most := endless, units.Millicores(0)
		for _, o := range n.outcomes(plan) {
			hasOnlyThis := func(p Pod) bool { return len(p.Containers) == 1 && p.Containers[0].ID == o.ID }
			if !slices.ContainsFunc(n.seen.Pods, hasOnlyThis) {
				continue
			}
			band := units.Percent(3).Of(o.planned)
			if o.Throttled && !o.Fresh && o.planned+band < o.ceiling {
				least = min(least, o.planned+band)
			}
			if o.Throttled && o.planned > o.floor {
				most = max(most, o.planned-band)
			}
		}
		if n.seen.Measured && most > least+1 {
			t.Errorf("one pod gets %v, while another is throttled at %v", most, least)
		}
	})
}

func TestBudgetIsCutAtOnceAndGrowsInSteps(t *testing.T) {
	throughUpheaval(t, func(n *node, plan Plan) {
		if !n.state.started {
			return
		}
		growth, room := plan.Budget-n.state.budget, max(n.settings.Target.Of(n.seen.Pool)-n.seen.Others, 0)
		switch {
		case n.seen.Measured && plan.Budget > room+n.seen.Pool/50:
			t.Errorf("a budget of %v, with room for %v", plan.Budget, room)
		case growth > n.seen.Pool/5:
			t.Errorf("grew by %v in a pool of %v", growth, n.seen.Pool)
		case growth > 0 && (!n.seen.Measured || n.seen.Elapsed > 3*n.settings.Interval):
			t.Errorf("grew by %v: %s", growth, plan.Reason)
		case (growth > 0) != (plan.Action == stats.Grow):
			t.Errorf("grew by %v, and called it %s", growth, plan.Action)
		}
	})
}

func TestSuppressedWorkHasAQuarterOfTheNodeAtMostInTheKernelsTerms(t *testing.T) {
	onRandomNodes(t, func(_ *rand.Rand, n *node) {
		n.settings.Suppress = true
		plan, _ := n.run(1)
		most := max(n.seen.Node/4/units.Millicores(len(n.wants)), 10)
		for i, pod := range plan.Pods {
			for _, quota := range pod.Quotas {
				b := quota.Per(PeriodOf(quota, n.settings.Period))
				if quota > 0 && (b.Limit() > max(most, plan.Pods[i].Relief) || b.Limit() > quota || b.Period > units.MaxPeriod) {
					t.Errorf("a quota of %v is written as %v", quota, b)
				}
			}
		}
	})
}

// underDrawnThresholds checks a property of a hog that has had all the room, for each drawn config.
func underDrawnThresholds(t *testing.T, property func(w watched, reaches func(what string, ok func(Plan) bool))) {
	onRandomNodes(t, func(_ *rand.Rand, drawn *node) {
		w := watched{newNode(10), t}
		w.settings, w.seen.Elapsed = drawn.settings, min(drawn.settings.Interval, time.Second)
		w.thresholds = drawn.thresholds
		w.add(endless, 500)
		w.run(10)
		property(w, func(what string, ok func(Plan) bool) {
			var plan Plan
			for passed := time.Duration(0); passed < time.Hour; passed += w.seen.Elapsed {
				plan, _ = w.run(1)
				if ok(plan) {
					return
				}
			}
			t.Errorf("no %s within an hour of %+v: feedback is %+v", what, w.signal, plan.Feedback)
		})
	})
}

func TestEveryConfigCutsAndRecovers(t *testing.T) {
	underDrawnThresholds(t, func(w watched, reaches func(string, func(Plan) bool)) {
		w.signal = verdict.Signal{Source: stats.SLO, Known: true, Slack: -20, Window: time.Second}
		if plan, _ := w.run(1); w.quota(0) > 10 {
			t.Errorf("a miss by far leaves %v, with %+v", w.quota(0), plan.Feedback)
		}
		w.signal.Slack = w.thresholds.GrowAbove + 0.2
		reaches("recovery", func(plan Plan) bool { return !plan.Feedback.Capped })

		w.signal = verdict.Signal{Source: stats.Pressure, Known: true, Slack: -20, Window: time.Second}
		reaches("cut for pressure", func(plan Plan) bool { return plan.Action == stats.Shrink })
	})
}

func TestNoConfigHoldsBEWorkForAnUnreachableTarget(t *testing.T) {
	underDrawnThresholds(t, func(w watched, reaches func(string, func(Plan) bool)) {
		w.signal = verdict.Signal{Source: stats.SLO, Known: true, Slack: -3, Window: time.Second}
		reaches("CPU back", func(plan Plan) bool { return plan.Feedback.NotTheCause && !plan.Feedback.Capped })
	})
}

func TestSteadyInputSettles(t *testing.T) {
	onRandomNodes(t, func(_ *rand.Rand, n *node) {
		for i := range n.seen.Pods {
			n.seen.Pods[i].Runnable = false // Relief comes and goes by design.
		}
		n.run(30)
		if plan, changes := n.run(10); changes > 0 || plan.Action != stats.None {
			t.Errorf("%d changes in ten ticks, the last with action %s", changes, plan.Action)
		}
	})
}

func TestDecideChangesNoArgumentAndRepeatsItself(t *testing.T) {
	onRandomNodes(t, func(_ *rand.Rand, n *node) {
		for range 5 {
			n.observe()
			seen, state := n.seen, n.state
			seen.Pods = slices.Clone(seen.Pods)
			for i := range seen.Pods {
				seen.Pods[i].Containers = slices.Clone(seen.Pods[i].Containers)
			}
			state.starvation = maps.Clone(state.starvation)
			state.postponedCuts = maps.Clone(state.postponedCuts)
			plan := Decide(n.settings, n.seen, n.state)
			if !reflect.DeepEqual(seen, n.seen) || !reflect.DeepEqual(state, n.state) {
				t.Error("an argument changed")
			}
			if !reflect.DeepEqual(plan, Decide(n.settings, seen, state)) {
				t.Error("the same arguments gave another plan")
			}
			n.apply(plan)
		}
	})
}

func TestMinimumsShrinkPastAQuarterOfTheNode(t *testing.T) {
	for cpus := 1; cpus <= 256; cpus++ {
		n := newNode(cpus)
		for _, containers := range []int{1, 5, 6, 50, 250, 10_000} {
			want := n.seen.Node / 20
			if containers > 5 {
				want = max(n.seen.Node/4/units.Millicores(containers), 10) // 10m is 1 ms in 100.
			}
			if got := Minimum(n.settings, n.seen.Node, containers); got != want {
				t.Fatalf("%d containers on %d CPUs: got %v, want %v", containers, cpus, got, want)
			}
		}
	}
}
