package policy

import (
	"cmp"
	"slices"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// floorsShare is the most of the node that minimums may add up to, and so may reliefs.
	floorsShare units.Percent = 25
	// A quota stays as it is if the new one is within this share of it.
	quotaDeadBand units.Percent = 3
	// ticksBeforeCut is how many ticks in a row must call for cutting a quiet container.
	ticksBeforeCut = 3
)

// Minimum returns the least quota of each of a node's BE containers, before their limits.
func Minimum(settings Settings, node units.Millicores, containers int) units.Millicores {
	least := min(settings.MinQuota.On(node), floorsShare.Of(node)/units.Millicores(max(containers, 1)))
	// A shorter period does not raise the minimum: PeriodOf stretches it.
	least = max(least, units.Bandwidth{Quota: units.MinQuota, Period: max(settings.Period, units.DefaultPeriod)}.Limit())
	return max(min(least, settings.MaxQuota.On(node)), 1)
}

// PeriodOf returns the shortest period, from the wanted one up, in which the kernel accepts a quota.
// It takes none below 1 ms, which in a period of 1 ms is a whole CPU.
func PeriodOf(quota units.Millicores, wanted units.Microseconds) units.Microseconds {
	rate := units.Microseconds(max(quota, 1))
	return max(wanted, (units.MinQuota*units.Microseconds(units.Core)+rate-1)/rate)
}

// claim is one container's part in the split.
type claim struct {
	Container
	floor, ceiling, demand, share units.Millicores
	result                        *units.Millicores
}

// decideQuotas splits the budget by priority, request and demand, then spreads what nobody demands. A
// sleeping container keeps the minimum but is charged only its demand: else fifty sleepers would
// keep a quarter of the node from the one that has work.
//
// While nothing is short, a sleeper keeps plan.Waking instead. A program that starts in it sizes
// itself by the quota that it finds, and priority protects all others until the next tick.
func decideQuotas(settings Settings, seen Observation, overdue map[string]int, plan Plan) map[string]int {
	budget := plan.State.allowed
	stakes, claims, unchecked := claimsOf(settings, seen, plan.Pods)
	firm := max(plan.Budget-unchecked, 0)
	left, ranked := shareOut(stakes, firm, max(budget-unchecked, 0)-firm)
	// A container is asleep if it uses less than half of what it could have for the asking. Where pods
	// are ranked, a small share is no sign of that.
	available := left
	for _, c := range claims {
		available = max(available, c.share)
	}
	fill(claims, left, func(c *claim) units.Millicores { return c.ceiling })

	stillOverdue := map[string]int{}
	for _, c := range claims {
		wanted := max(c.share, c.floor)
		asleep := plan.Waking > 0 && !c.Throttled && c.Use < available/2 && (!ranked || c.Use < c.floor/2)
		if asleep {
			wanted = max(wanted, min(plan.Waking, c.ceiling))
		}
		quiet := !c.Throttled && c.Use < min(wanted, c.Quota)/2
		*c.result = c.Quota
		switch {
		case c.Quota < c.floor || c.Quota > c.ceiling || plan.Feedback.Capped && c.Quota > max(budget, c.floor):
			*c.result = wanted
		case !seen.Measured && budget > 0:
			// Without a load, nothing is known that would justify a change.
		case budget == 0 || wanted == c.ceiling:
			*c.result = wanted
		case !quiet:
			if max(wanted-c.Quota, c.Quota-wanted) > quotaDeadBand.Of(c.Quota) {
				*c.result = wanted
			}
		// Neither quota would bind a quiet container, so only a large and lasting change is worth a write.
		case wanted > 2*c.Quota, asleep && wholeCPUs(wanted) > wholeCPUs(c.Quota):
			*c.result = wanted
		case wanted < c.Quota/2 && overdue[c.ID]+1 >= ticksBeforeCut:
			*c.result = wanted
		case wanted < c.Quota/2:
			stillOverdue[c.ID] = overdue[c.ID] + 1
		}
	}
	return stillOverdue
}

// wholeCPUs is the count of processors that a JVM or a Go program derives from a quota.
func wholeCPUs(quota units.Millicores) int { return int((quota + units.Core - 1) / units.Core) }

// claimsOf returns the claims of admitted containers, by pod and in one list, and the use of the others.
func claimsOf(settings Settings, seen Observation, plans []PodPlan) (stakes []stake, claims []*claim, unchecked units.Millicores) {
	count := 0
	for _, pod := range seen.Pods {
		count += len(pod.Containers)
	}
	minimum := Minimum(settings, seen.Node, count)
	maximum := max(settings.MaxQuota.On(seen.Node), minimum)

	stakes, claims = make([]stake, len(seen.Pods)), make([]*claim, 0, count)
	storage, quotas := make([]claim, count), make([]units.Millicores, count)
	for i, pod := range seen.Pods {
		plans[i].Quotas, quotas = slices.Clip(quotas[:len(pod.Containers)]), quotas[len(pod.Containers):]
		s, first := &stakes[i], len(claims)
		for j, container := range pod.Containers {
			if container.Quota == 0 {
				unchecked += container.Use
				continue
			}
			c := &storage[len(claims)]
			*c = claim{Container: container, result: &plans[i].Quotas[j], ceiling: units.Tightest(maximum, container.Limit)}
			c.floor = min(max(minimum, plans[i].Relief), c.ceiling)
			if c.Fresh {
				c.ceiling = c.floor
			}
			// A quarter above its use leaves a container room to show that it wants more.
			c.demand = min(c.Use+c.Use/4, c.ceiling)
			if c.Throttled {
				c.demand = c.ceiling
			}
			claims, s.least, s.demand = append(claims, c), s.least+min(c.floor, c.demand), s.demand+c.demand
		}
		s.Pod, s.claims = &seen.Pods[i], claims[first:]
	}
	return stakes, claims, unchecked
}

// fill adds equal parts of amount to the claims, none beyond its bound, and returns what is left.
func fill(claims []*claim, amount units.Millicores, bound func(*claim) units.Millicores) units.Millicores {
	slices.SortStableFunc(claims, func(a, b *claim) int { return cmp.Compare(bound(a)-a.share, bound(b)-b.share) })
	for i, c := range claims {
		part := min(bound(c)-c.share, amount/units.Millicores(len(claims)-i))
		c.share += part
		amount -= part
	}
	return amount
}
