package memory

import (
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// meter is the side of a pod that measures. Its total is cheap to read, and its use by kind is not.
type meter struct {
	// total is the pod's when use was read. unread is set while use is due to be read again.
	use    cgroups.MemoryUse
	total  units.Bytes
	unread bool
	// found is when the part began to follow the pod. latest is its total when that was last read.
	found, sampled time.Time
	latest         units.Bytes
	// containers are kept open while the pod has a bound, since it is then read again and again. They are listed anew
	// after each change to the pod.
	containers map[string]*cgroups.Group
}

func (m *meter) moved() units.Bytes { return (m.latest - m.total).Abs() }

// readTotal takes a pod whose cgroup cannot be read to hold nothing. It is about to be forgotten.
func (p *pod) readTotal(now time.Time) {
	p.latest, _ = p.Group.MemoryTotal()
	p.sampled = now
}

// read takes the pod's use.
func (p *pod) read() {
	p.total, _ = p.Group.MemoryTotal()
	p.latest = p.total
	p.unread = false
	stat, _ := p.Group.MemoryUse()
	use := stat
	// The pod's memory.stat can be seconds old. That shows in its total, unless heap and cache have changed places.
	// A bound that allowed for a heap that has gone would give the pod that much of the services' cache.
	bound := p.bound.Left()
	mayHaveSwapped := isBound(bound) && (stat.Cache > reclaimStep || p.total > bound-reclaimStep)
	if mayHaveSwapped || (p.total-stat.Total()).Abs() > reclaimStep {
		use = p.useOfContainers(stat)
	}
	if !isBound(bound) {
		p.closeContainers()
	}
	p.use = p.sensor.withDroppable(use.Completed(p.total), stat.Kernel)
	p.pinned.Amount = min(p.pinned.Amount, p.use.Shmem+p.use.Kernel)
	p.residue = min(p.residue, p.use.Held())
	if p.oom != nil && p.oom.Fired(bound) && isBound(bound) {
		p.oomAt = bound
	}
}

// useOfContainers adds up their memory.stat, which is current. Only what ended containers have left is from the pod's.
func (p *pod) useOfContainers(stat cgroups.MemoryUse) cgroups.MemoryUse {
	if len(p.containers) == 0 {
		p.containers, _ = p.Group.Containers()
	}
	if len(p.containers) == 0 {
		return stat
	}
	var sum cgroups.MemoryUse
	for _, group := range p.containers {
		sum = sum.Plus(useOf(group))
	}
	rest := max(p.total-sum.Total(), 0)
	ended := stat.Less(sum)
	shmem := min(ended.Shmem, rest)
	cache := min(ended.Cache, rest-shmem)
	sum = sum.Plus(cgroups.MemoryUse{Shmem: shmem, Cache: cache, Active: min(ended.Active, cache)})
	sum.Refaulted = stat.Refaulted
	return sum
}

func (m *meter) closeContainers() {
	for _, group := range m.containers {
		group.Close()
	}
	m.containers = nil
}

// useOf reads a container. One that has gone holds nothing.
func useOf(container *cgroups.Group) cgroups.MemoryUse {
	total, _ := container.MemoryTotal()
	use, err := container.MemoryUse()
	if err != nil {
		return cgroups.MemoryUse{}
	}
	return use.Completed(total)
}

// workingSet is for the accounts. A young pod can fill its memory, and end, between two sweeps, so no
// reading stands for more than a quarter of its age.
func (p *pod) workingSet(now time.Time) units.Bytes {
	if now.Sub(p.sampled) > now.Sub(p.found)/4 {
		p.readTotal(now)
	}
	return max(p.use.WorkingSet()+p.latest-p.total, 0)
}
