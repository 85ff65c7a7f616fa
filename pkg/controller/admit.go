package controller

import (
	"time"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/units"
)

// admissionDue reports whether a new container has run without a quota for as long as it may.
func (c *Controller) admissionDue(k *container, now time.Time) bool {
	return !c.levers.idle || c.plan.Cutting || c.mode == Suppress || !now.Before(k.admitAt)
}

func (c *Controller) minimumFor(p *pod, k *container) units.Millicores {
	return units.Tightest(policy.Minimum(c.policySettings().Under(c.plan.Feedback), c.nodeSize(), c.pooled), p.limitOf(k))
}

// firstQuota returns a container's quota at its admission, and the first cycle that may raise it. One
// that has been seen to sleep does not start from the minimum, where a waking program would find one CPU.
func (c *Controller) firstQuota(p *pod, k *container) (units.Millicores, int64) {
	minimum := c.minimumFor(p, k)
	if k.usage.valid && k.use < minimum && c.plan.Waking > minimum && c.mode != Suppress {
		return units.Tightest(c.plan.Waking, p.limitOf(k)), 0
	}
	return minimum, c.cycle + 2
}

// minimumBandwidth is the minimum as the runtime's record should hold it.
func (c *Controller) minimumBandwidth(p *pod, k *container) (units.Bandwidth, error) {
	minimum := c.minimumFor(p, k)
	return p.bandwidthFor(k, minimum, policy.PeriodOf(minimum, c.config.Settings.Period))
}
