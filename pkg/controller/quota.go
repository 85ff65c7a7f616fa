package controller

import (
	"time"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/units"
)

// adjustmentsPerSecond bounds quota changes through the runtime, each of which runs runc.
const adjustmentsPerSecond = 10

func (c *Controller) holdContainer(p *pod, k *container, now time.Time) error {
	record := p.recordOf(k)
	switch {
	case k.exited:
		return nil
	case k.name == "":
		if now.Equal(c.lastTick) { // Its start went unreported, or the runtime reports none.
			c.ask(p, k)
		}
		return nil
	case k.exclusive:
		return c.releaseContainer(p, k, now)
	case record == nil:
		if admitted, err := c.admit(p, k, now); !admitted {
			return err
		}
		record = p.recordOf(k)
	}

	found, err := p.readBandwidth(k)
	if err != nil {
		return err
	}
	c.renewQuota(p, k, record)
	if k.releasing {
		k.releasing, k.admission, k.quota = false, unchecked, 0
		c.calls.cancel(k.id)
	}
	if k.quota == 0 {
		c.adopt(p, k, found)
	}
	busy := c.calls.current(k.id) != nil
	if k.expected != (units.Bandwidth{}) && found != k.expected && !busy {
		k.expected = units.Bandwidth{}
		if !p.resizing(now) {
			c.noteDrift(p, "quota")
		}
		if !wasSent(record, found) && !p.drift.fighting {
			k.admission = unchecked // The kubelet may have changed the runtime's record as well.
		}
	}
	if k.admission == unchecked && !busy {
		c.check(p, k)
	}
	if k.admission != done && now.Before(k.patience) && c.levers.writable {
		return nil
	}
	if !c.needsQuota(p, k, now) {
		return c.setBandwidth(p, k, found, record.Own)
	}
	return c.writeQuota(p, k, found, now)
}

// readBandwidth keeps a value that another wrote: it may be the proof of a resize.
func (p *pod) readBandwidth(k *container) (units.Bandwidth, error) {
	found, err := k.group.Bandwidth()
	if err == nil && found != k.expected {
		k.foreign = found
	}
	return found, err
}

// adopt carries on with the quota that an earlier agent left, so that a restart causes no dip.
func (c *Controller) adopt(p *pod, k *container, found units.Bandwidth) {
	p.readCeiling()
	if k.quota = found.Limit(); k.quota == 0 {
		k.quota = c.minimumFor(p, k)
	}
}

func (c *Controller) writeQuota(p *pod, k *container, found units.Bandwidth, now time.Time) error {
	limit := p.limitOf(k)
	quota := units.Tightest(k.quota, limit)
	period := policy.PeriodOf(quota, c.config.Settings.Period)
	if found == quota.Per(period) && (limit == 0 || found.Limit() <= limit) {
		k.expected = found
		return nil
	}
	want, err := p.bandwidthFor(k, quota, period)
	switch {
	case err != nil:
		return err
	case found == want || !c.levers.writable && near(found, want):
		k.expected = found
		return nil
	case !c.levers.writable:
		return c.adjust(p, k, found, want, now)
	}
	return c.setBandwidth(p, k, found, want)
}

// bandwidthFor turns a quota into values that the kernel accepts. It takes none below 1 ms, or below
// the cgroup's burst. Where that floor would break a limit, the period is stretched instead.
func (p *pod) bandwidthFor(k *container, quota units.Millicores, period units.Microseconds) (units.Bandwidth, error) {
	burst, err := k.group.Burst()
	if err != nil {
		return units.Bandwidth{}, err
	}
	p.readCeiling()
	floor, limit := max(burst, units.MinQuota), p.limitOf(k)
	if limit > 0 {
		shortest := (floor*units.Microseconds(units.Core) + units.Microseconds(limit) - 1) / units.Microseconds(limit)
		period = min(max(period, shortest), units.MaxPeriod)
	}
	b := units.Tightest(quota, limit).Per(period)
	b.Quota = max(b.Quota, floor)
	return b, nil
}

// adjust changes a quota through the runtime. Half of the allowance is kept for cuts.
func (c *Controller) adjust(p *pod, k *container, found, want units.Bandwidth, now time.Time) error {
	grows := found.Limit() > 0 && want.Limit() > found.Limit()
	if k.admission != done || k.direct || c.calls.current(k.id) != nil ||
		grows && c.adjustments.TokensAt(now) < adjustmentsPerSecond/2 || !c.adjustments.AllowN(now, 1) {
		return nil
	}
	return c.send(p, k, toAdjust, want)
}

// send notes a value in the ledger, and then gives it to the runtime.
func (c *Controller) send(p *pod, k *container, why purpose, b units.Bandwidth) error {
	record := p.recordOf(k)
	before := record.Sent
	record.Sent = append(lastSent(record), b)
	if err := c.save(p); err != nil {
		record.Sent = before
		return err
	}
	c.calls.submit(&call{id: k.id, purpose: why, update: b, onlyIf: always})
	return nil
}

func lastSent(record *ledger.Container) []units.Bandwidth {
	if len(record.Sent) == 0 {
		return nil
	}
	return []units.Bandwidth{record.Sent[len(record.Sent)-1]}
}
