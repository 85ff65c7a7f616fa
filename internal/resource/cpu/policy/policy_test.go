package policy

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestASleepersShareGoesToAThrottledContainer(t *testing.T) {
	for cpus := 1; cpus <= 256; cpus++ {
		n := newNode(cpus)
		size := n.seen.Node
		n.seen.Others = size * 35 / 100
		n.add(endless, size/20)
		n.add(endless, size/20)
		n.run(10)
		if n.quota(0) != size*3/10 || n.quota(1) != size*3/10 {
			t.Fatalf("%d CPUs, both busy: quotas are %v and %v", cpus, n.quota(0), n.quota(1))
		}
		n.wants["1"] = 0
		n.run(3)
		if n.quota(0) != size*6/10 || n.quota(1) != size/20 {
			t.Fatalf("%d CPUs, one asleep: quotas are %v and %v", cpus, n.quota(0), n.quota(1))
		}
	}
}

func TestANewAgentAdoptsQuotasWithoutADip(t *testing.T) {
	for _, measured := range []bool{true, false} {
		n := newNode(4)
		n.seen.Others, n.seen.Measured = 800, measured
		n.add(endless, 1500)
		n.add(endless, 1500)
		if _, changes := n.run(3); changes > 0 {
			t.Errorf("load known %t: quotas went to %v and %v", measured, n.quota(0), n.quota(1))
		}
	}
}

func TestALoadThatStaysUnknownEndsAtTheMinimum(t *testing.T) {
	n := newNode(4)
	n.add(endless, 1000)
	n.seen.Measured = false
	if _, changes := n.run(5); changes > 0 {
		t.Fatalf("the quota went to %v within five ticks", n.quota(0))
	}
	if plan, _ := n.run(1); plan.Action != stats.Reset || n.quota(0) != 200 {
		t.Fatalf("got %s and %v, want a reset to 200m", plan.Action, n.quota(0))
	}
}

func TestSuppressAndBack(t *testing.T) {
	n := newNode(4)
	n.add(endless, 3000)
	for i, step := range []struct {
		suppress bool
		action   stats.Action
		quota    units.Millicores
	}{{true, stats.Disable, 200}, {true, stats.None, 200}, {false, stats.Enable, 200}, {false, stats.Grow, 800}} {
		n.settings.Suppress = step.suppress
		if plan, _ := n.run(1); plan.Action != step.action || n.quota(0) != step.quota || plan.Cutting != step.suppress {
			t.Fatalf("tick %d: got %+v, want %+v", i, plan, step)
		}
	}
}

func TestAContainerBeforeAdmissionIsChargedButGetsNoQuota(t *testing.T) {
	n := newNode(4)
	n.add(endless, 3800)
	n.add(1000, 0)
	n.run(1)
	if n.quota(0) != 2800 || n.quota(1) != 0 {
		t.Fatalf("quotas are %v and %v, want 2800m and none", n.quota(0), n.quota(1))
	}
}

func TestAStarvedPodGetsThirteenSecondsOfReliefAfterSeven(t *testing.T) {
	n := newNode(1)
	n.seen.Others = units.Core
	n.add(1, 50) // It waits for a CPU, and gets next to nothing.
	n.add(0, 50)
	for second := 1; second <= 25; second++ {
		var relief units.Millicores
		if second >= 7 && second < 20 {
			relief = 100
		}
		plan, _ := n.run(1)
		if got := plan.Pods[0]; got.Relief != relief || got.Starved != (relief > 0) || got.Quotas[0] != max(relief, 50) {
			t.Fatalf("second %d: got %+v, want relief of %v", second, got, relief)
		}
		if plan.Pods[1].Relief > 0 {
			t.Fatalf("second %d: relief for a sleeping pod", second)
		}
	}
}

// A probe with the default settings comes every 10 s, and fails unless the pod has CPU for all of its second.
func TestNoTwoProbesInARowFindAPodStarved(t *testing.T) {
	n := newNode(1)
	n.seen.Others, n.seen.Elapsed = units.Core, 1010*time.Millisecond
	n.add(1, 50)
	starved := []bool{true} // The first tick is yet to come.
	for range 100 {
		plan, _ := n.run(1)
		starved = append(starved, plan.Pods[0].Relief == 0)
	}
	fails := func(second int) bool { return starved[second] || starved[second+1] }
	for second := range 80 {
		if fails(second) && fails(second+10) {
			t.Fatalf("the probes of second %d and the next fail", second)
		}
	}
}

func TestASleeperKeepsAllTheRoomUntilSomethingIsShort(t *testing.T) {
	for others, want := range map[units.Millicores]int{0: 8, 4000: 5, 7000: 1} {
		for _, neighbour := range []units.Millicores{0, 1000, endless} {
			n := newNode(8)
			n.settings.Target, n.settings.Leeway, n.seen.Others = 97, 30, others
			n.add(neighbour, 100)
			for range 10 {
				n.add(5, 100)
			}
			n.run(10)
			if wholeCPUs(n.quota(1)) != want {
				t.Errorf("beside %v of other work and a BE pod that wants %v, a sleeper has %v, want %d CPUs",
					others, neighbour, n.quota(1), want)
			}
			n.signal = verdict.Signal{Source: stats.SLO, Known: true, Slack: 0.1}
			if plan, _ := n.run(1); n.quota(1) > max(plan.Budget, 181) {
				t.Errorf("a sleeper keeps %v under a budget of %v from feedback", n.quota(1), plan.Budget)
			}
		}
	}
}

func TestNoReliefForAPodThatOnlyItsQuotaHoldsBack(t *testing.T) {
	n := newNode(1)
	n.settings.MinQuota, n.seen.Others, n.seen.Elapsed = units.Amount{Fixed: 20}, units.Core, 10*time.Second
	n.add(endless, 20)
	if plan, _ := n.run(1); plan.Pods[0].Relief > 0 {
		t.Fatalf("got %+v", plan.Pods[0])
	}
}

func TestTerminatingPodsShareAQuarterOfTheNodeAtMost(t *testing.T) {
	for pods, want := range map[int]units.Millicores{1: 100, 10: 25, 500: 1} {
		n := newNode(1)
		for i := range pods {
			n.add(0, 10)
			n.seen.Pods[i].Terminating = true
		}
		if plan, _ := n.run(1); plan.Pods[0].Relief != want || plan.Pods[0].Starved {
			t.Errorf("%d pods: got %+v, want relief of %v", pods, plan.Pods[0], want)
		}
	}
}

func TestCPUIsShortUnlessPriorityAloneHoldsBEWorkBack(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*node)
		short  bool
	}{
		"a quiet node": {func(*node) {}, false},
		"a full node":  {func(n *node) { n.seen.Others = n.seen.Pool }, false},
		"a service with slack": {
			func(n *node) { n.signal = verdict.Signal{Source: stats.SLO, Known: true, Slack: 0.9} }, false,
		},
		"one with little": {
			func(n *node) { n.signal = verdict.Signal{Source: stats.SLO, Known: true, Slack: 0.25} }, true,
		},
		"suppress mode":     {func(n *node) { n.settings.Suppress = true }, true},
		"no leeway":         {func(n *node) { n.settings.Leeway = 0 }, true},
		"a bound on growth": {func(n *node) { n.settings.GrowBelow = 60 }, true},
		"unprotected work":  {func(n *node) { n.seen.Unprotected = true }, true},
		"unknown load":      {func(n *node) { n.seen.Measured = false }, true},
	} {
		n := newNode(4)
		n.settings.Leeway = 30
		n.add(endless, 200)
		c.change(n)
		if plan, _ := n.run(2); plan.QuotasBind != c.short {
			t.Errorf("%s: QuotasBind is %t", name, plan.QuotasBind)
		}
	}
}
