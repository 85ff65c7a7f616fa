package policy

import (
	"cmp"
	"slices"

	"gleaner.dev/gleaner/pkg/units"
)

// defaultRequest is the weight of a pod that asks for no CPU. It is what the rewrite gives such a pod.
const defaultRequest units.Millicores = 100

// stake is one pod's part in the split.
type stake struct {
	*Pod
	claims []*claim
	// least is the part of the demand that the minimum quotas cover, whatever the split.
	least, demand, share units.Millicores
}

func (s *stake) weight() float64 { return float64(cmp.Or(s.Request, defaultRequest)) }

// shareOut gives the claims their shares of the budget and of the leeway, and returns what nobody demands.
//
// With leeway no quota binds, and the kernel decides: it serves Burstable pods before the others, and the pods of
// one class alike. Where that is not the split that is wanted, quotas must bind, and ranked is set. The leeway
// then goes to the largest shares only, which the kernel serves last.
func shareOut(stakes []stake, budget, leeway units.Millicores) (left units.Millicores, ranked bool) {
	var largest units.Millicores
	var burstable, other bool
	if split(stakes, budget) == 0 {
		for _, s := range stakes {
			if s.share > s.least {
				largest = max(largest, s.share)
			}
			if s.Use > 0 || s.Awake {
				burstable, other = burstable || s.Burstable, other || !s.Burstable
			}
		}
	}
	isLargest := func(s stake) bool { return s.share >= largest-quotaDeadBand.Of(largest)-1 }
	mixed := burstable && other
	if ranked = mixed || slices.ContainsFunc(stakes, func(s stake) bool { return s.share < s.demand && !isLargest(s) }); !ranked {
		left = split(stakes, budget+leeway)
	}
	var first []*claim
	for _, s := range stakes {
		budget -= s.share // The minimums can come to more.
		fill(s.claims, s.share, func(c *claim) units.Millicores { return c.demand })
		if ranked && !mixed && isLargest(s) && s.share > s.least {
			first = append(first, s.claims...)
		}
	}
	fill(first, max(min(budget, 0)+leeway, 0), func(c *claim) units.Millicores { return c.ceiling })
	return left, ranked
}

// split serves the priorities in turn, and returns what is left.
func split(stakes []stake, amount units.Millicores) units.Millicores {
	var least, demand units.Millicores
	for i := range stakes {
		s := &stakes[i]
		s.share, least, demand = s.demand, least+s.least, demand+s.demand
	}
	if demand <= amount {
		return amount - demand
	}
	slices.SortStableFunc(stakes, func(a, b stake) int { return cmp.Compare(b.Priority, a.Priority) })
	amount = max(amount-least, 0)
	for rest := stakes; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Priority == rest[0].Priority {
			n++
		}
		amount, rest = splitByWeight(rest[:n], amount), rest[n:]
	}
	return 0
}

// splitByWeight finds the highest share per weight that the amount pays for, on top of the minimums. It returns what is left.
func splitByWeight(stakes []stake, amount units.Millicores) units.Millicores {
	costAt := func(level float64) (cost units.Millicores) {
		for i := range stakes {
			s := &stakes[i]
			s.share = min(max(units.Millicores(level*s.weight()), s.least), s.demand)
			cost += s.share - s.least
		}
		return cost
	}
	var low, high float64
	for i := range stakes {
		high = max(high, float64(stakes[i].demand+1)/stakes[i].weight())
	}
	if cost := costAt(high); cost <= amount {
		return amount - cost
	}
	for range 40 { // Enough to find a millicore among weights of 1m to 1,000 cores.
		if middle := (low + high) / 2; costAt(middle) <= amount {
			low = middle
		} else {
			high = middle
		}
	}
	amount -= costAt(low)
	for i := range stakes { // What rounding has left.
		if s := &stakes[i]; amount > 0 && s.share < s.demand && s.share == units.Millicores(low*s.weight()) {
			s.share, amount = s.share+1, amount-1
		}
	}
	return 0
}
