package cgroups

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"gleaner.dev/gleaner/pkg/units"
)

// Bandwidth reads the group's quota and period. Of a container on two levels it reads the tighter.
func (g *Group) Bandwidth() (units.Bandwidth, error) {
	if !g.memory.bandwidth.known {
		g.findInner()
	}
	outer, err := g.memory.bandwidth.or(g, g.readBandwidth)
	if err != nil || g.inner == nil {
		return outer, err
	}
	inner, err := g.inner.Bandwidth()
	if errors.Is(err, fs.ErrNotExist) {
		g.inner = nil
		return outer, nil
	} else if err == nil && units.Tightest(inner.Limit(), outer.Limit()) != inner.Limit() {
		return outer, nil
	}
	return inner, err
}

func (g *Group) readBandwidth() (units.Bandwidth, error) {
	if g.tree.Version == V2 {
		return parsed(g, CPU, "cpu.max", parseMax)
	}
	quota, err := parsed(g, CPU, "cpu.cfs_quota_us", parseQuota)
	if err != nil {
		return units.Bandwidth{}, err
	}
	period, err := parsed(g, CPU, "cpu.cfs_period_us", parseCount)
	return units.Bandwidth{Quota: quota, Period: units.Microseconds(period)}, err
}

// SetBandwidth writes the group's quota and period, on both levels of a container that has two. Every
// write refills the group's runtime, so call it only for a change. A container must have started.
func (g *Group) SetBandwidth(b units.Bandwidth) error {
	inner := g.findInner()
	if inner == nil {
		g.innerIsKnown = true
		return g.setBandwidth(b)
	}
	if g.tree.Version == V1 { // The inner quota would bound the outer one from below.
		if err := inner.write(CPU, "cpu.cfs_quota_us", "-1"); err != nil {
			return err
		}
	}
	if err := g.setBandwidth(b); err != nil {
		return err
	}
	return inner.setBandwidth(b)
}

func (g *Group) setBandwidth(b units.Bandwidth) error {
	if g.tree.Version == V2 {
		return g.write(CPU, "cpu.max", strings.Replace(fmt.Sprint(int64(b.Quota), int64(b.Period)), "-1 ", "max ", 1))
	}
	g.Refresh()
	old, err := g.readBandwidth()
	if err != nil {
		return err
	}
	// On v1 the ratio may not exceed the parent's, not even between the two writes. So a longer
	// period goes in before the quota, and a shorter one after it.
	period := strconv.FormatInt(int64(b.Period), 10)
	if b.Period > old.Period {
		if err := g.write(CPU, "cpu.cfs_period_us", period); err != nil {
			return err
		}
	}
	if b.Quota != old.Quota {
		if err := g.write(CPU, "cpu.cfs_quota_us", strconv.FormatInt(int64(b.Quota), 10)); err != nil {
			return err
		}
	}
	if b.Period < old.Period {
		return g.write(CPU, "cpu.cfs_period_us", period)
	}
	return nil
}

// Burst reads how much unused quota the group may save up. The kernel refuses a quota below it.
// It is 0 on a kernel without the feature.
func (g *Group) Burst() (units.Microseconds, error) {
	burst, err := g.memory.burst.or(g, g.readBurst)
	if err != nil || g.inner == nil {
		return burst, err
	}
	inner, err := g.inner.Burst()
	return max(burst, inner), err
}

func (g *Group) readBurst() (units.Microseconds, error) {
	burst, err := parsed(g, CPU, byVersion(g.tree, "cpu.cfs_burst_us", "cpu.max.burst"), parseCount)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return units.Microseconds(burst), err
}

// parseMax parses cpu.max, in microseconds: "50000 100000" or "max 100000".
func parseMax(text []byte) (units.Bandwidth, error) {
	first, second, _ := bytes.Cut(text, []byte(" "))
	quota, err := parseQuota(first)
	if err != nil {
		return units.Bandwidth{}, err
	}
	period, err := parseCount(second)
	return units.Bandwidth{Quota: quota, Period: units.Microseconds(period)}, err
}

func parseQuota(text []byte) (units.Microseconds, error) {
	if string(text) == "max" || string(text) == "-1" {
		return units.NoQuota, nil
	}
	quota, err := parseCount(text)
	return units.Microseconds(quota), err
}
