package policy

import (
	"math"
	"slices"
	"testing"

	"gleaner.dev/gleaner/pkg/units"
)

// contend plays the kernel too: Burstable pods come first, and those of one class get the same, up to their quotas.
func (n *node) contend(ticks int) (uses []units.Millicores) {
	for range ticks {
		n.observe()
		left := n.seen.Pool - n.seen.Others
		for _, burstable := range []bool{true, false} {
			var shares []*containerShare
			for i := range n.seen.Pods {
				if pod := &n.seen.Pods[i]; pod.Burstable == burstable {
					shares = append(shares, &containerShare{demand: pod.Use, planned: &pod.Use})
				}
			}
			left = fillEqually(shares, left, upToDemand)
			for _, c := range shares {
				*c.planned = c.share
			}
		}
		uses = nil
		for i := range n.seen.Pods {
			pod := &n.seen.Pods[i]
			c := &pod.Containers[0]
			c.Throttled = c.Throttled && pod.Use == c.Use
			c.Use = pod.Use
			uses = append(uses, pod.Use)
		}
		n.apply(Decide(n.settings, n.seen, n.state))
	}
	return uses
}

func TestBEPodsShareByPriorityAndRequest(t *testing.T) {
	type pod struct {
		priority            int32
		request, wants, got units.Millicores
		burstable           bool
	}
	five := func(p pod) []pod { return slices.Repeat([]pod{p}, 5) }
	for name, pods := range map[string][]pod{
		"alike":                     {{got: 3500}, {got: 3500}},
		"by request":                {{request: 3000, got: 3500}, {request: 2000, got: 2333}, {request: 1000, got: 1167}},
		"no request is a small one": {{request: 600, got: 6000}, {got: 1000}},
		"what one leaves goes on": {
			{request: 8000, wants: 400, got: 400}, {request: 200, got: 4300}, {request: 100, got: 2100},
		},
		"priority before parallelism": append(
			five(pod{priority: -100, request: 4000, got: 100}), pod{priority: -1, got: 6500},
		),
		"a modest pod of high priority": append(
			five(pod{priority: -100, got: 840}), pod{priority: -1, wants: 2000, got: 2000},
		),
		"a limit is no advantage":   {{request: 500, burstable: true, got: 3350}, {request: 500, got: 3350}},
		"nor does it beat priority": {{burstable: true, got: 100}, {priority: 1, got: 6600}},
	} {
		for _, leeway := range []units.Percent{0, leewayWithIdle} {
			n := newNode(10)
			n.settings.Target, n.settings.Leeway = targetWithIdle, leeway
			n.settings.MinQuota = units.Amount{Fixed: 100}
			n.seen.Others = 3000
			for i, p := range pods {
				n.add(units.Tightest(p.wants, endless), 5000)
				seen := &n.seen.Pods[i]
				seen.Priority, seen.Request, seen.Burstable = p.priority, p.request, p.burstable
				seen.Awake, seen.Runnable = true, false
			}
			n.contend(30)
			for range 2 {
				for i, use := range n.contend(1) {
					if want := pods[i].got; math.Abs(float64(use-want)) > 0.06*float64(want) {
						t.Errorf("%s, with a leeway of %v: pod %d gets %v, not %v", name, leeway, i, use, want)
					}
				}
			}
		}
	}
}

func TestAPodGainsNothingByMoreContainers(t *testing.T) {
	n := newNode(10)
	n.add(endless, 500)
	n.add(endless, 500)
	n.wants["more"] = endless
	n.seen.Pods[1].Containers = append(n.seen.Pods[1].Containers, Container{ID: "more", Quota: 500})
	n.run(20)
	if n.quota(0) != 4750 || n.quota(1) != 2375 {
		t.Errorf("the pods are %+v", n.seen.Pods)
	}
}

func TestPodsThatAreAlikeKeepTheirLeeway(t *testing.T) {
	n := newNode(10)
	n.settings.Leeway, n.seen.Others = leewayWithIdle, 3500
	n.add(endless, 500)
	n.add(endless, 500)
	n.add(0, 500)
	n.seen.Pods[2].Priority, n.seen.Pods[2].Burstable = 5, true
	n.contend(30)
	if n.quota(0) < 3700 || n.quota(1) < 3700 {
		t.Errorf("quotas bind beside a sleeper: %+v", n.seen.Pods)
	}
}
