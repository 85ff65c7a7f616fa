package cpu

import (
	"cmp"
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/units"
)

// quotaValue is the container's quota and period.
func (k *container) quotaValue() hold.Value[units.Bandwidth] {
	return hold.NewValue(k.pod.Record, hold.Control[units.Bandwidth]{
		Name: "quota", Read: k.group.Bandwidth, Write: k.setBandwidth,
		Own: func() (units.Bandwidth, bool) { return cmp.Or(k.record(), &containerRecord{}).Own, k.record() != nil },
		Remember: func(own units.Bandwidth) {
			limit, _ := k.specLimit()
			if !k.pod.specInForce() { // The spec may not be what own came from.
				limit = own.Limit()
			}
			k.pod.Record.Data.Containers[k.id] = &containerRecord{Name: k.name, Own: own, Limit: limit}
		},
	})
}

func (k *container) hold(now time.Time) error {
	p := k.pod
	switch {
	case p.Source.Dying && k.record() == nil:
		return nil
	case p.Source.Dying && p.can.Writable:
		return k.restoreNested(k.bandwidth.GiveBack())
	case !k.running():
		if k.state == unidentified && now.Equal(p.tick.Now) { // Its start went unreported, or the runtime reports none.
			k.ask()
		}
		return nil
	case k.exclusive:
		return k.release(now)
	case k.state == delayed:
		err := k.admit(now)
		if k.state == delayed {
			return err
		}
	case k.state == releasing:
		k.on(recorded)
		k.quota = 0
		p.calls.cancel(k.id)
	}
	found, err := k.bandwidth.Read()
	if err != nil {
		return err
	}
	record := k.record()
	k.renewQuota(record)
	if k.quota == 0 { // It carries on with what an earlier agent left, so that a restart causes no dip.
		p.readCeiling()
		k.quota = cmp.Or(found.Limit(), k.minimum())
	}
	if !p.calls.has(k.id) {
		overwritten := k.bandwidth.Check(found, p.resizing(now))
		if overwritten && !record.wasSent(found) && !p.Record.Contested() {
			k.on(recordStale) // The kubelet may have changed the runtime's record as well.
		}
		if k.state == unchecked {
			k.check()
		}
	}
	if k.awaitsRuntime(now) && p.can.Writable {
		return nil
	}
	k.bandwidth.Check(found, true) // While a call is under way, it may be the runtime that wrote.
	if !k.needsQuota(now) {
		return k.restoreNested(k.bandwidth.GiveBack())
	}
	return k.writeQuota(found, now)
}

func (k *container) writeQuota(found units.Bandwidth, now time.Time) error {
	limit := k.limit()
	quota := units.Tightest(units.Tightest(k.quota, limit), k.pod.Source.Asked.CPU)
	if found == quota.Per(policy.PeriodOf(quota, k.pod.settings.Policy.Period)) && (limit == 0 || found.Limit() <= limit) {
		return nil
	}
	switch want, err := k.bandwidthFor(quota); {
	case err != nil || found == want:
		return err
	case k.pod.can.Writable:
		return k.restoreNested(k.bandwidth.Hold(want))
	case !near(found, want) && k.state == admitted && k.pod.calls.mayAdjust(k.id, found, want, now):
		return k.send(want)
	}
	return nil
}

func (k *container) minimum() units.Millicores {
	p := k.pod
	return units.Tightest(policy.Minimum(p.policySettings().Under(p.plan.Feedback), p.size, p.totals.pooled), k.limit())
}

// bandwidthFor turns a quota into values that the kernel accepts. It takes none below 1 ms, or below
// the cgroup's burst. Where that floor would break a limit, the period is stretched instead.
func (k *container) bandwidthFor(quota units.Millicores) (units.Bandwidth, error) {
	burst, err := k.group.Burst()
	if err != nil {
		return units.Bandwidth{}, err
	}
	k.pod.readCeiling()
	floor := max(burst, units.MinQuota)
	limit := k.limit()
	period := policy.PeriodOf(quota, k.pod.settings.Policy.Period)
	if limit > 0 {
		shortest := (floor*units.Microseconds(units.Core) + units.Microseconds(limit) - 1) / units.Microseconds(limit)
		period = min(max(period, shortest), units.MaxPeriod)
	}
	b := units.Tightest(quota, limit).Per(period)
	b.Quota = max(b.Quota, floor)
	return b, nil
}

// send notes a value in the ledger, and then gives it to the runtime.
func (k *container) send(b units.Bandwidth) error {
	record := k.record()
	before := record.Sent
	record.Sent = append(slices.Clone(before[max(len(before)-1, 0):]), b)
	k.pod.Record.Changed()
	if err := k.pod.Record.Save(); err != nil {
		record.Sent = before
		return err
	}
	k.pod.calls.submit(&call{id: k.id, purpose: toUpdate, update: b, onlyIf: func(units.Bandwidth) bool { return true }})
	return nil
}
