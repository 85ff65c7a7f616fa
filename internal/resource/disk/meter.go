package disk

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// activeFor is how long a cgroup counts as using a disk after its last request.
const activeFor = 5 * time.Second

// meter measures one cgroup's use of the disks.
type meter struct {
	group *cgroups.Group
	// counted is the last reading, pending what has been counted since the last look, and use the rates up to that look.
	counted, pending map[cgroups.Device]cgroups.DiskUse
	use              map[cgroups.Device]units.DiskRates
	moved            time.Time
	// wrote is set if it has written since the last check for stalls.
	wrote bool
	// onCount, if set, is told of each disk on which more has been counted.
	onCount func(cgroups.Device, cgroups.DiskUse)
}

// count reads the counters. A cgroup that cannot be read is about to be forgotten.
func (m *meter) count(now time.Time) {
	counted, err := m.group.DiskUse()
	if err != nil {
		return
	}
	for number, use := range counted {
		if more := use.Since(m.counted[number]); more != (cgroups.DiskUse{}) {
			m.add(number, more, now)
			m.wrote = m.wrote || more.Writes > 0
			if m.onCount != nil {
				m.onCount(number, more)
			}
		}
	}
	m.counted = counted
}

func (m *meter) add(number cgroups.Device, more cgroups.DiskUse, now time.Time) {
	if m.pending == nil {
		m.pending = map[cgroups.Device]cgroups.DiskUse{}
	}
	m.pending[number] = m.pending[number].Plus(more)
	m.moved = now
}

// discard forgets all but the last reading.
func (m *meter) discard() { *m = meter{group: m.group, counted: m.counted, onCount: m.onCount} }

// measure turns the counts into rates. It keeps a disk in use, at a rate of 0, until the meter is discarded.
func (m *meter) measure(elapsed time.Duration) {
	if m.use == nil {
		m.use = map[cgroups.Device]units.DiskRates{}
	}
	for number := range m.use {
		m.use[number] = units.DiskRates{}
	}
	for number, more := range m.pending {
		m.use[number] = more.Over(elapsed)
	}
	clear(m.pending)
}

// load returns that on the disk which it uses most.
func (m *meter) load() (load congestion.Load) {
	for _, use := range m.use {
		load = max(load, policy.LoadOf(use))
	}
	return load
}

// busiest calls found for each queue that the cgroup uses, with the layer on which it makes the most requests.
func (m *meter) busiest(ds *devices, found func(*device, units.DiskRates)) {
	for _, q := range ds.queues {
		i := slices.IndexFunc(q.devices, func(d *device) bool { _, uses := m.use[d.number]; return uses })
		if i < 0 {
			continue
		}
		layer := q.devices[i]
		for _, d := range q.devices[i+1:] {
			if policy.LoadOf(m.use[d.number]) > policy.LoadOf(m.use[layer.number]) {
				layer = d
			}
		}
		found(layer, m.use[layer.number])
	}
}
