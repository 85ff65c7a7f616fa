package cgroups

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"k8s.io/utils/cpuset"

	"gleaner.dev/gleaner/internal/kernelfile"
	"gleaner.dev/gleaner/pkg/units"
)

// Usage reads the CPU time that the group and its descendants have used. It wraps around after 292
// years of CPU time, which a large node can reach. The difference of two readings stays right.
func (g *Group) Usage() (time.Duration, error) {
	if g.tree.Version == V1 {
		nanoseconds, err := parsed(g, CPUAcct, "cpuacct.usage", func(text []byte) (uint64, error) {
			return strconv.ParseUint(string(text), 10, 64)
		})
		return time.Duration(nanoseconds), err
	}
	return parsed(g, CPU, "cpu.stat", parseUsage)
}

func parseUsage(text []byte) (time.Duration, error) {
	microseconds, err := statValue(text, "usage_usec ")
	return time.Duration(microseconds) * time.Microsecond, err
}

// Throttling counts the periods in which a group with a quota ran, and those in which it ran out.
type Throttling struct {
	Periods, Throttled int64
	// Time is for how long it then waited, added up over the CPUs.
	Time time.Duration
}

// Throttling reads the group's counters.
func (g *Group) Throttling() (Throttling, error) {
	outer, err := parsed(g, CPU, "cpu.stat", parseThrottling)
	if err != nil || g.inner == nil {
		return outer, err
	}
	inner, err := g.inner.Throttling() // Either level may run out first.
	return Throttling{
		Periods:   max(outer.Periods, inner.Periods),
		Throttled: outer.Throttled + inner.Throttled,
		Time:      outer.Time + inner.Time,
	}, err
}

// Since returns the share of the periods since an earlier reading in which the group ran out of quota.
func (t Throttling) Since(before Throttling) units.Percent {
	if t.Periods <= before.Periods {
		return 0
	}
	return min(100*units.Percent(t.Throttled-before.Throttled)/units.Percent(t.Periods-before.Periods), 100)
}

// Sample is a group's CPU counters and its quota.
type Sample struct {
	Used time.Duration
	Throttling
	Bandwidth units.Bandwidth
}

// Sample reads them all.
func (g *Group) Sample() (Sample, error) {
	used, usageErr := g.Usage()
	throttling, throttlingErr := g.Throttling()
	bandwidth, bandwidthErr := g.Bandwidth()
	return Sample{used, throttling, bandwidth}, cmp.Or(usageErr, throttlingErr, bandwidthErr)
}

// Waited reads for how long at least one of the group's threads has waited for a CPU. Only a v2
// tree with pressure stall information has the figure.
func (g *Group) Waited() (time.Duration, error) { return g.cpuPressure("some ") }

// Stalled is like [Group.Waited], but leaves out the time for which the group's threads waited for
// each other. It needs Linux 5.13.
func (g *Group) Stalled() (time.Duration, error) { return g.cpuPressure("full ") }

func (g *Group) cpuPressure(kind string) (time.Duration, error) {
	if g.tree.Version == V1 {
		return 0, errors.ErrUnsupported
	}
	return g.pressure("cpu.pressure", kind)
}

func (g *Group) pressure(file, kind string) (time.Duration, error) {
	return parsed(g, unified, file, func(text []byte) (time.Duration, error) { return parsePressure(text, kind) })
}

func parseThrottling(text []byte) (Throttling, error) {
	periods, err := statValue(text, "nr_periods ")
	if err != nil {
		return Throttling{}, err
	}
	throttled, err := statValue(text, "nr_throttled ")
	// v1 has the first, and v2 the second.
	nanoseconds, _ := statValue(text, "throttled_time ")
	microseconds, _ := statValue(text, "throttled_usec ")
	waited := time.Duration(nanoseconds) + time.Duration(microseconds)*time.Microsecond
	return Throttling{Periods: periods, Throttled: throttled, Time: waited}, err
}

// statValue finds a line of cpu.stat, such as "nr_periods 42", by its key and the space after it.
func statValue(text []byte, key string) (int64, error) {
	value, found := kernelfile.Value(text, key)
	if !found {
		return 0, missingKey(key)
	}
	return parseCount(value)
}

// missingKey is worded only when it is read, since each tick looks for keys that only the other version has.
type missingKey string

func (k missingKey) Error() string { return fmt.Sprintf("no line starts with %q", string(k)) }

// parsePressure parses a line such as "some avg10=0.00 avg60=0.00 avg300=0.00 total=1234", in microseconds.
func parsePressure(text []byte, kind string) (time.Duration, error) {
	for line := range bytes.Lines(text) {
		if _, total, found := bytes.Cut(line, []byte(" total=")); found && bytes.HasPrefix(line, []byte(kind)) {
			microseconds, err := parseCount(bytes.TrimSpace(total))
			return time.Duration(microseconds) * time.Microsecond, err
		}
	}
	return 0, fmt.Errorf("no line starts with %q and has a total", kind)
}

// CPUs reads the CPUs that the group may run on. It fails without the cpuset controller.
func (g *Group) CPUs() (cpuset.CPUSet, error) {
	name := byVersion(g.tree, "cpuset.effective_cpus", "cpuset.cpus.effective")
	return parsed(g, CPUSet, name, func(text []byte) (cpuset.CPUSet, error) {
		if string(text) != g.cpusText {
			cpus, err := cpuset.Parse(string(text))
			if err != nil {
				return cpus, err
			}
			g.cpusText, g.cpus = string(text), cpus
		}
		if g.journal != nil {
			g.memory.cpuList = g.cpusText
		}
		return g.cpus, nil
	})
}

// LastCPUs returns what [Group.CPUs] last read, such as "0-3,8", if a [Journal] follows the group
// and has noted no write since. Otherwise it returns "". The CPUs can change without a write.
func (g *Group) LastCPUs() string { return g.memory.cpuList }
