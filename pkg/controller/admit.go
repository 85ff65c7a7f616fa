package controller

import (
	"time"

	"gleaner.dev/gleaner/pkg/cpu"
	"gleaner.dev/gleaner/pkg/policy"
)

// admissionDue reports whether a new container has run without a quota for as long as it may.
func (c *Controller) admissionDue(k *container, now time.Time) bool {
	return !c.levers.idle || c.plan.Cutting || c.mode == Suppress || !now.Before(k.admitAt)
}

func (c *Controller) minimumFor(p *pod, k *container) cpu.Millicores {
	return cpu.Tightest(policy.Minimum(c.policySettings(), c.nodeSize(), c.pooled), p.limitOf(k))
}
