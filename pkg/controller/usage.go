package controller

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// usageMeter holds each container's counters at the start of the current interval of container stats.
type usageMeter struct {
	since    time.Time
	readings map[string]usageReading
}

type usageReading struct {
	used time.Duration
	cgroups.Throttling
}

// measureUsage returns the container stats on a tick that ends an interval, and else nil. A
// container first appears after its first whole interval.
func (c *Controller) measureUsage(now time.Time) []stats.Usage {
	elapsed := now.Sub(c.meter.since)
	if elapsed < c.config.Settings.UsageInterval-c.step()/2 {
		return nil
	}
	before := c.meter.readings
	c.meter = usageMeter{since: now, readings: make(map[string]usageReading, len(before))}

	usages := slices.Grow([]stats.Usage(nil), len(before))
	measure := func(spec *podtracker.Pod, name, id string, group *cgroups.Group, starved bool) {
		used, usageErr := group.Usage()
		throttling, throttlingErr := group.Throttling()
		bandwidth, bandwidthErr := group.Bandwidth()
		if usageErr != nil || throttlingErr != nil || bandwidthErr != nil {
			return
		}
		c.meter.readings[id] = usageReading{used, throttling}
		first, ok := before[id]
		if !ok {
			return
		}
		usage := stats.Usage{
			Namespace: spec.Namespace, Pod: spec.Name, Container: name, ID: id, Class: spec.Class, QoS: spec.QoS,
			CPU: units.Rate(used-first.used, elapsed).PercentOf(c.nodeSize()), Quota: bandwidth.Quota, Period: bandwidth.Period, Starved: starved,
		}
		for _, running := range spec.Running() {
			if running.ID == id {
				usage.Started = running.Started
			}
		}
		if periods := throttling.Periods - first.Periods; periods > 0 {
			usage.Throttled = min(100*units.Percent(throttling.Throttled-first.Throttled)/units.Percent(periods), 100)
		}
		usages = append(usages, usage)
	}

	for _, p := range c.pods {
		for _, k := range p.containers {
			if p.spec.Class == podtracker.BE && k.name != "" && !k.exited {
				measure(&p.spec, k.name, k.id, k.group, p.starved)
			}
		}
	}
	for i := range c.snapshot.Pods {
		spec := &c.snapshot.Pods[i]
		ref, present := c.present[spec.CgroupID]
		if !c.config.Settings.HPUsage || spec.Class != podtracker.HP || !present {
			continue
		}
		groups, _ := c.tree.Pod(ref).Containers() // A pod that has just gone has no stats.
		for _, running := range spec.Running() {
			if group := groups[running.ID]; group != nil {
				measure(spec, running.Name, running.ID, group, false)
				group.Close()
			}
		}
	}
	return usages
}
