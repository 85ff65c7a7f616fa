package cpu

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// usageMeter holds each container's counters at the start of the current interval of container stats.
type usageMeter struct {
	since    time.Time
	readings map[string]cgroups.Sample
}

// measure ends an interval. A container first appears after its first whole one.
func (m *usageMeter) measure(s *shared, pods []*pod) []stats.Usage {
	before, elapsed := m.readings, s.tick.Now.Sub(m.since)
	*m = usageMeter{since: s.tick.Now, readings: make(map[string]cgroups.Sample, len(before))}

	usages := slices.Grow([]stats.Usage(nil), len(before))
	measure := func(p *pod, name, id string, group *cgroups.Group) {
		now, err := group.Sample()
		if err != nil {
			return
		}
		m.readings[id] = now
		first, ok := before[id]
		if !ok {
			return
		}
		usage := stats.Usage{
			Namespace: p.spec.Namespace, Pod: p.spec.Name, Container: name, ID: id, Class: p.spec.Class, QoS: p.Source.QoS,
			CPU: units.Rate(now.Used-first.Used, elapsed).PercentOf(s.size), Throttled: now.Since(first.Throttling),
			Quota: now.Bandwidth.Quota, Period: now.Bandwidth.Period, Starved: p.starved,
		}
		for _, spec := range p.spec.Containers {
			if spec.ID == id {
				usage.Started = spec.Started
			}
		}
		usages = append(usages, usage)
	}
	for _, p := range pods {
		p.eachMeasured(measure)
	}
	return usages
}

// eachMeasured visits the running containers that have stats.
func (p *pod) eachMeasured(visit func(p *pod, name, id string, group *cgroups.Group)) {
	for _, k := range p.containers {
		if p.isBE() && k.running() {
			visit(p, k.name, k.id, k.group)
		}
	}
	if !p.settings.HPUsage || !p.isService() {
		return
	}
	groups, _ := p.Group.Containers() // A pod that has just gone has no stats.
	for _, running := range p.spec.Running() {
		if group := groups[running.ID]; group != nil {
			visit(p, running.Name, running.ID, group)
			group.Close()
		}
	}
}
