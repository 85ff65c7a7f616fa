package policy

import (
	"math/rand/v2"
	"testing"

	"gleaner.dev/gleaner/pkg/units"
)

// mixedNode has a busy Guaranteed service, a sleeping Burstable one, and a Burstable hog.
func mixedNode() (n *node, guaranteed, neighbour *Service) {
	n = newNode(4)
	n.add(endless, 200)
	n.seen.Pods[0].Burstable = true
	n.seen.Others = 2000
	n.seen.Services = []Service{
		{ID: "guaranteed", Guaranteed: true, Request: 1600, Use: 1500}, {ID: "neighbour", Request: 1600},
	}
	return n, &n.seen.Services[0], &n.seen.Services[1]
}

func claimIn(plan Plan, s *Service) units.Millicores {
	if claim, cut := plan.Guard.Claims[s.ID]; cut {
		return claim
	}
	return s.Request
}

func TestASleeperGetsItsClaimBackAtOnceAndLosesItSlowly(t *testing.T) {
	n, _, neighbour := mixedNode()
	check := func(when string, ticks int, claim units.Millicores) {
		t.Helper()
		plan, _ := n.run(ticks)
		if claimIn(plan, neighbour) != claim || plan.Guard.Exposed || plan.Guard.Least != 100 {
			t.Errorf("%s: got %+v, want a claim of %v and no other change", when, plan.Guard, claim)
		}
	}
	check("asleep", 1, 0)
	neighbour.Use = 10
	check("barely awake", 1, 100)
	neighbour.Use = 200
	check("awake", 1, 1600)
	neighbour.Use = 0
	check("after a pause", 5, 1600)
	check("asleep again", 60, 0)
}

func TestQuotasBindBesideAGuaranteedServiceThatExceedsItsRequest(t *testing.T) {
	for use, binds := range map[units.Millicores]bool{1000: false, 1700: false, 2000: true} {
		n, guaranteed, neighbour := mixedNode()
		n.settings.Leeway, guaranteed.Use, neighbour.Use = 30, use, 200
		if plan, _ := n.run(10); plan.QuotasBind != binds || (n.quota(0) <= plan.Budget) != binds {
			t.Errorf("at a use of %v the quota is %v of a budget of %v, and short is %v",
				use, n.quota(0), plan.Budget, plan.QuotasBind)
		}
	}
}

func TestNothingIsGuardedWithoutNeed(t *testing.T) {
	for name, change := range map[string]func(*node, *Service){
		"the hog sleeps":                func(n *node, _ *Service) { n.wants["0"] = 0 },
		"the hog is not Burstable":      func(n *node, _ *Service) { n.seen.Pods[0].Burstable = false },
		"the Guaranteed service sleeps": func(_ *node, s *Service) { s.Use = 0 },
		"HP pods fill the node":         func(n *node, _ *Service) { n.seen.Others = 3900 },
		"the load is unknown":           func(n *node, _ *Service) { n.seen.Measured = false },
	} {
		n, guaranteed, _ := mixedNode()
		change(n, guaranteed)
		if plan, _ := n.run(3); len(plan.Guard.Claims) > 0 {
			t.Errorf("%s: got %+v", name, plan.Guard)
		}
	}
}

func TestLeewayEndsAtTheTargetAndOnAFullNode(t *testing.T) {
	for others, want := range map[units.Millicores]units.Millicores{0: 3800, 1800: 2600, 3900: 200} {
		n := newNode(4)
		n.settings.Leeway, n.settings.MaxQuota, n.seen.Others = 30, units.Amount{Share: 100}, others
		n.add(endless, 200)
		n.run(10)
		if n.quota(0) != want {
			t.Errorf("beside %v of other work the quota is %v, want %v", others, n.quota(0), want)
		}
	}
}

func TestAClaimCoversEightTimesTheUseOrIsTheRequest(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	n, _, neighbour := mixedNode()
	for range 5000 {
		neighbour.Request, neighbour.Use = 1+upTo(r, 4000), pick(r, 0, 0, 0, upTo(r, 20), upTo(r, 2000))
		plan, _ := n.run(1 + r.IntN(20))
		if claim := claimIn(plan, neighbour); claim > neighbour.Request || claim < min(neighbour.Request, 8*neighbour.Use) {
			t.Fatalf("%+v has a claim of %v", *neighbour, claim)
		}
	}
}
