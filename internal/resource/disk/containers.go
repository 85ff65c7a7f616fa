package disk

import (
	"path/filepath"
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
)

// containers divides a pod's limits among the cgroups that each need one. That is the pod alone on cgroup v2. On v1 it
// is each of its containers, which would else have the pod's whole share.
type containers struct {
	// meters is by the path below the pod.
	meters  map[string]*meter
	sharers policy.Sharers
}

// observeContainers reads them only if the pod has several.
func (p *pod) observeContainers(now time.Time, elapsed time.Duration) {
	c := &p.containers
	paths, _ := p.Group.DiskLimited() // The next attempt to hold the pod reports it.
	const sandboxAndOne = 2
	if len(paths) <= sandboxAndOne {
		*c = containers{}
		return
	}
	// A cgroup's counts include those below it.
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return slices.ContainsFunc(paths, func(other string) bool { return filepath.Dir(other) == path })
	})
	before := c.meters
	c.meters = map[string]*meter{}
	var loads []congestion.Load
	for _, path := range paths {
		m := before[path]
		isNew := m == nil
		if isNew {
			m = &meter{group: p.Group.Below(path)}
		}
		m.count(now)
		m.group.Close() // Or each container would keep two files open.
		if isNew {
			clear(m.pending)
		}
		m.measure(elapsed)
		c.meters[path] = m
		loads = append(loads, m.load())
	}
	c.sharers.Observe(loads)
}
