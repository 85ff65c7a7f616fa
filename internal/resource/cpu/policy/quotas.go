package policy

import (
	"slices"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// mostForMinimums is the share of the node that all minimum quotas may add up to. So may all relief.
	mostForMinimums units.Percent = 25
	// A container's demand is a quarter above its use, which leaves it room to show that it wants more.
	demandMarginDivisor = 4
	// The quota of a busy container stays as it is if the new one is within quotaDeadBand of it.
	quotaDeadBand units.Percent = 3
	// The quota of a quiet container stays as it is unless the new one differs by more than this factor.
	quietChangeFactor = 2
	// ticksBeforeCut is how many ticks in a row must call for cutting the quota of a quiet container.
	ticksBeforeCut = 3
)

// Minimum returns the least quota of each of a node's BE containers, before their limits.
func Minimum(settings Settings, node units.Millicores, containers int) units.Millicores {
	affordable := mostForMinimums.Of(node) / units.Millicores(max(containers, 1))
	minimum := min(settings.MinQuota.On(node), affordable)

	// A period below the default does not raise the kernel's least quota, since PeriodOf stretches it.
	period := max(settings.Period, units.DefaultPeriod)
	kernelsLeast := units.Bandwidth{Quota: units.MinQuota, Period: period}.Limit()
	minimum = max(minimum, kernelsLeast)

	minimum = min(minimum, settings.MaxQuota.On(node))
	return max(minimum, 1)
}

// PeriodOf returns the shortest period, from the wanted one up, in which the kernel accepts a quota.
// It takes none below 1 ms, which in a period of 1 ms is a whole CPU.
func PeriodOf(quota units.Millicores, wanted units.Microseconds) units.Microseconds {
	millicores := units.Microseconds(max(quota, 1))
	shortest := divideRoundingUp(units.MinQuota*units.Microseconds(units.Core), millicores)
	return max(wanted, shortest)
}

// wholeCPUs returns the count of processors that a JVM or a Go program derives from a quota.
func wholeCPUs(quota units.Millicores) int { return int(divideRoundingUp(quota, units.Core)) }

func divideRoundingUp[T ~int64](a, b T) T { return (a + b - 1) / b }

// containerShare is one admitted container's part in the split.
type containerShare struct {
	Container
	// Its quota stays between minimum and maximum.
	minimum, maximum units.Millicores
	// demand is what it could use, and share what it has been given so far.
	demand, share units.Millicores
	// planned points to its quota in the plan.
	planned *units.Millicores
}

// decideQuotas sets the quotas in the plan's pods, and returns the cuts that it has put off.
//
// It splits the budget by priority, request and demand, and then spreads what nobody demands. A sleeping container
// keeps the minimum quota, but is charged only its demand. Otherwise fifty of them would keep a quarter of the node
// from the one that has work.
//
// While quotas need not bind, a sleeping container keeps plan.Waking instead. A program that starts in it sizes itself
// by the quota that it finds, and priority protects all others until the next tick.
func decideQuotas(settings Settings, seen Observation, postponedCuts map[string]int, plan Plan) map[string]int {
	pods, containers := newShares(settings, seen, plan.Pods)

	// Containers that are not yet admitted have no quota, so their use comes off the top.
	notAdmitted := useWithoutQuota(seen)
	budget := max(plan.Budget-notAdmitted, 0)
	leeway := max(plan.State.allowed-notAdmitted, 0) - budget
	undemanded, unequal := shareOut(pods, budget, leeway)

	rules := quotaRules{plan: &plan, measured: seen.Measured, unequal: unequal, available: undemanded}
	for _, c := range containers {
		rules.available = max(rules.available, c.share)
	}
	fillEqually(containers, undemanded, upToMaximum)

	stillPostponed := map[string]int{}
	for _, c := range containers {
		wanted, change := rules.quotaFor(c)
		*c.planned = c.Quota
		switch {
		case change == changeNow:
			*c.planned = wanted
		case change == changeIfLasting && postponedCuts[c.ID]+1 >= ticksBeforeCut:
			*c.planned = wanted
		case change == changeIfLasting:
			stillPostponed[c.ID] = postponedCuts[c.ID] + 1
		}
	}
	return stillPostponed
}

// change says when a container's quota is set to the one that it should have. Each change is a write to its cgroup.
type change int

const (
	noChange change = iota
	changeNow
	// changeIfLasting waits until ticksBeforeCut ticks in a row have called for it.
	changeIfLasting
)

// quotaRules is what turns each container's share into its quota.
type quotaRules struct {
	plan     *Plan
	measured bool
	// unequal is set if the pods get unequal shares, to which their quotas must hold them.
	unequal bool
	// available is what any container could have if it wanted it.
	available units.Millicores
}

// quotaFor returns the quota that a container should have, and when to give it that.
func (r quotaRules) quotaFor(c *containerShare) (units.Millicores, change) {
	wanted := max(c.share, c.minimum)
	keepsLargeQuota := r.plan.Waking > 0 && r.isAsleep(c)
	if keepsLargeQuota {
		wanted = max(wanted, min(r.plan.Waking, c.maximum))
	}

	allowed := r.plan.State.allowed
	outOfRange := c.Quota < c.minimum || c.Quota > c.maximum
	aboveCeiling := r.plan.Feedback.Capped && c.Quota > max(allowed, c.minimum)
	switch {
	case outOfRange, aboveCeiling, allowed == 0:
		return wanted, changeNow
	case !r.measured: // Without a load, nothing is known that would justify a change.
		return wanted, noChange
	case wanted == c.maximum:
		return wanted, changeNow
	case c.usesUnderHalfOf(min(wanted, c.Quota)):
		return wanted, changeWhileQuiet(c.Quota, wanted, keepsLargeQuota)
	}
	difference := max(wanted-c.Quota, c.Quota-wanted)
	if difference > quotaDeadBand.Of(c.Quota) {
		return wanted, changeNow
	}
	return wanted, noChange
}

// changeWhileQuiet is for a container that neither quota would bind. Only a large change is then worth a write.
func changeWhileQuiet(has, wanted units.Millicores, asleep bool) change {
	switch {
	case wanted > has*quietChangeFactor:
		return changeNow
	case asleep && wholeCPUs(wanted) > wholeCPUs(has): // A program that starts in it would size itself by that count.
		return changeNow
	case wanted < has/quietChangeFactor:
		return changeIfLasting
	}
	return noChange
}

// isAsleep reports whether a container leaves most of what it could have unused. Where shares are unequal, it may only
// have a small one, so it must leave most of its minimum unused too.
func (r quotaRules) isAsleep(c *containerShare) bool {
	if r.unequal && !c.usesUnderHalfOf(c.minimum) {
		return false
	}
	return c.usesUnderHalfOf(r.available)
}

func (c Container) usesUnderHalfOf(amount units.Millicores) bool {
	return !c.Throttled && c.Use < amount/2
}

func useWithoutQuota(seen Observation) (use units.Millicores) {
	for _, pod := range seen.Pods {
		for _, c := range pod.Containers {
			if c.Quota == 0 {
				use += c.Use
			}
		}
	}
	return use
}

// newShares returns the empty shares of the pods and of all their admitted containers. It gives each pod's plan a list
// of quotas, to which those point.
func newShares(settings Settings, seen Observation, plans []PodPlan) (pods []podShare, containers []*containerShare) {
	count := 0
	for _, pod := range seen.Pods {
		count += len(pod.Containers)
	}
	minimum := Minimum(settings, seen.Node, count)
	maximum := max(settings.MaxQuota.On(seen.Node), minimum)

	// This runs at every tick, so all pods' lists are cut from a few allocations.
	pods = make([]podShare, len(seen.Pods))
	containers = make([]*containerShare, 0, count)
	storage := make([]containerShare, count)
	quotas := make([]units.Millicores, count)

	for i, pod := range seen.Pods {
		plans[i].Quotas = slices.Clip(quotas[:len(pod.Containers)])
		quotas = quotas[len(pod.Containers):]

		first := len(containers)
		for j, container := range pod.Containers {
			if container.Quota == 0 {
				continue
			}
			c := &storage[len(containers)]
			*c = newContainerShare(container, max(minimum, plans[i].Relief), maximum)
			c.planned = &plans[i].Quotas[j]
			containers = append(containers, c)
		}
		pods[i] = newPodShare(&seen.Pods[i], containers[first:])
	}
	return pods, containers
}

func newContainerShare(container Container, minimum, maximum units.Millicores) containerShare {
	c := containerShare{Container: container}
	c.maximum = units.Tightest(maximum, c.Limit)
	c.minimum = min(minimum, c.maximum)
	if c.Fresh { // Its use is not known until it has run for a whole interval.
		c.maximum = c.minimum
	}
	c.demand = min(c.Use+c.Use/demandMarginDivisor, c.maximum)
	if c.Throttled {
		c.demand = c.maximum
	}
	return c
}
