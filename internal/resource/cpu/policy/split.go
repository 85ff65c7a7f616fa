package policy

import (
	"cmp"
	"slices"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// defaultRequest is the weight of a pod that asks for no CPU. It is what the rewrite gives such a pod.
	defaultRequest units.Millicores = 100
	// bisections are enough to find a millicore among weights of 1m to 1,000 cores.
	bisections = 40
)

// podShare is one pod's part in the split.
type podShare struct {
	*Pod
	containers []*containerShare
	// demand is that of all its containers, and share is what it has been given.
	demand, share units.Millicores
	// least is the part of the demand that the minimum quotas cover, whatever the split.
	least units.Millicores
}

func newPodShare(pod *Pod, containers []*containerShare) podShare {
	p := podShare{Pod: pod, containers: containers}
	for _, c := range containers {
		p.demand += c.demand
		p.least += min(c.minimum, c.demand)
	}
	return p
}

func (p *podShare) weight() float64 { return float64(cmp.Or(p.Request, defaultRequest)) }

// shareOut gives the pods and their containers their shares of the budget and of the leeway. It returns what nobody
// demands.
//
// With leeway no quota binds, and the kernel decides. It serves Burstable pods before the others, and the pods of one
// QoS class alike. Where that is not the split that is wanted, the quotas must bind, and unequal is set.
func shareOut(pods []podShare, budget, leeway units.Millicores) (undemanded units.Millicores, unequal bool) {
	contended := splitByPriority(pods, budget) == 0
	largest := largestShare(pods)
	switch {
	case contended && qosClassesCompete(pods):
		// Any leeway would go to the Burstable pods, whatever their shares.
		shareAmongContainers(pods)
		return 0, true
	case contended && anyWantsMoreAndHasLess(pods, largest):
		shareAmongContainers(pods)
		giveLeewayToLargest(pods, largest, budget, leeway)
		return 0, true
	}
	undemanded = splitByPriority(pods, budget+leeway)
	shareAmongContainers(pods)
	return undemanded, false
}

// qosClassesCompete reports whether both Burstable pods and others have work.
func qosClassesCompete(pods []podShare) bool {
	var burstable, other bool
	for _, p := range pods {
		if p.Use > 0 || p.Awake {
			burstable = burstable || p.Burstable
			other = other || !p.Burstable
		}
	}
	return burstable && other
}

// largestShare returns the largest share that is more than its pod's minimums, or 0 if there is none.
func largestShare(pods []podShare) (largest units.Millicores) {
	for _, p := range pods {
		if p.share > p.least {
			largest = max(largest, p.share)
		}
	}
	return largest
}

// hasAbout reports whether the pod's share is no further below another than the dead band and rounding explain.
func (p *podShare) hasAbout(other units.Millicores) bool {
	return p.share >= other-quotaDeadBand.Of(other)-1
}

// anyWantsMoreAndHasLess reports whether some pod is held below both its demand and the largest share. Left to itself,
// the kernel would give that pod as much as any other.
func anyWantsMoreAndHasLess(pods []podShare, largest units.Millicores) bool {
	return slices.ContainsFunc(pods, func(p podShare) bool { return p.share < p.demand && !p.hasAbout(largest) })
}

// giveLeewayToLargest adds the leeway to the pods with the largest shares. The kernel serves those last, so it takes
// nothing from the others.
func giveLeewayToLargest(pods []podShare, largest, budget, leeway units.Millicores) {
	var given units.Millicores
	var receivers []*containerShare
	for _, p := range pods {
		given += p.share
		if p.share > p.least && p.hasAbout(largest) {
			receivers = append(receivers, p.containers...)
		}
	}
	// The minimums can come to more than the budget, and then use up leeway.
	overBudget := max(given-budget, 0)
	fillEqually(receivers, max(leeway-overBudget, 0), upToMaximum)
}

func shareAmongContainers(pods []podShare) {
	for _, p := range pods {
		fillEqually(p.containers, p.share, upToDemand)
	}
}

// splitByPriority sets each pod's share of an amount, and returns what nobody demands. Each pod gets its minimums, and
// the rest serves the priorities in turn. It may reorder the pods.
func splitByPriority(pods []podShare, amount units.Millicores) units.Millicores {
	var minimums, demand units.Millicores
	for i := range pods {
		p := &pods[i]
		p.share = p.demand
		minimums += p.least
		demand += p.demand
	}
	if demand <= amount {
		return amount - demand
	}

	slices.SortStableFunc(pods, func(a, b podShare) int { return cmp.Compare(b.Priority, a.Priority) })
	left := max(amount-minimums, 0)
	for rest := pods; len(rest) > 0; {
		peers := 1
		for peers < len(rest) && rest[peers].Priority == rest[0].Priority {
			peers++
		}
		left = splitByWeight(rest[:peers], left)
		rest = rest[peers:]
	}
	return 0
}

// splitByWeight shares an amount in proportion to the pods' weights, on top of their minimums, and returns what nobody
// demands. It bisects for the highest share per weight that the amount pays for.
func splitByWeight(pods []podShare, amount units.Millicores) units.Millicores {
	// At the share per weight high, every pod has all that it demands.
	var low, high float64
	for i := range pods {
		high = max(high, float64(pods[i].demand+1)/pods[i].weight())
	}
	allDemands := setShares(pods, high)
	if allDemands <= amount {
		return amount - allDemands
	}

	for range bisections {
		middle := (low + high) / 2
		cost := setShares(pods, middle)
		if cost <= amount {
			low = middle
		} else {
			high = middle
		}
	}
	leftByRounding := amount - setShares(pods, low)
	for i := range pods {
		p := &pods[i]
		isProportional := p.share == p.inProportion(low)
		if leftByRounding > 0 && isProportional && p.share < p.demand {
			p.share++
			leftByRounding--
		}
	}
	return 0
}

// setShares gives each pod so much for its weight, but no less than its minimums and no more than its demand. It
// returns what that costs beyond the minimums.
func setShares(pods []podShare, perWeight float64) (cost units.Millicores) {
	for i := range pods {
		p := &pods[i]
		p.share = min(max(p.inProportion(perWeight), p.least), p.demand)
		cost += p.share - p.least
	}
	return cost
}

func (p *podShare) inProportion(perWeight float64) units.Millicores {
	return units.Millicores(perWeight * p.weight())
}

// roomOfContainer says how much more a container may be given.
type roomOfContainer func(*containerShare) units.Millicores

func upToDemand(c *containerShare) units.Millicores  { return c.demand - c.share }
func upToMaximum(c *containerShare) units.Millicores { return c.maximum - c.share }

// fillEqually adds equal parts of an amount to the containers' shares, and returns what is left. What one has no room
// for goes to the others. It may reorder the containers.
func fillEqually(containers []*containerShare, amount units.Millicores, room roomOfContainer) units.Millicores {
	slices.SortStableFunc(containers, func(a, b *containerShare) int { return cmp.Compare(room(a), room(b)) })
	for i, c := range containers {
		equalPart := amount / units.Millicores(len(containers)-i)
		part := min(equalPart, room(c))
		c.share += part
		amount -= part
	}
	return amount
}
