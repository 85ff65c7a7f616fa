package memory

import (
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// reclaimer asks for cache. That blocks, and so runs beside the looks.
type reclaimer struct {
	chooser policy.CacheChooser
	// works is false where the kernel cannot, or has refused. busy is set while requests run.
	works, busy atomic.Bool
	// trimming is set while BE pods' cache is dropped for another part.
	trimming atomic.Bool
	// taken counts the bytes that services have given up.
	taken atomic.Int64
}

func (m *part) askForCache(settings policy.Settings) {
	// A service whose refaults have not been read would seem to have missed nothing.
	if m.reclaimer.busy.Load() || slices.ContainsFunc(m.services, func(p *pod) bool { return p.unread }) {
		return
	}
	requests := m.reclaimer.chooser.Choose(settings, m.seen, m.plan)
	if len(requests) == 0 {
		return
	}
	groups := make([]*cgroups.Group, len(requests))
	for i, request := range requests {
		groups[i] = m.groupOf(request.From)
	}
	m.reclaimer.busy.Store(true)
	m.writes.Go(func() {
		defer m.reclaimer.busy.Store(false)
		for i, group := range groups {
			m.reclaim(group, requests[i])
			group.Close()
		}
	})
}

// reclaim runs without the lock.
func (m *part) reclaim(group *cgroups.Group, request policy.Request) {
	before, _ := group.MemoryTotal() // The root has no such file.
	err := hold.UnlessGone(m.Holder.Reclaim(group, request.Amount))
	after, _ := group.MemoryTotal()
	m.Log.Debug("asked for cache", "cgroup", group.Dir(), "amount", request.Amount, "freed", before-after)
	if request.From >= 0 && after > 0 {
		m.reclaimer.taken.Add(int64(max(before-after, 0)))
	}
	if err != nil && m.Holder.Holding() {
		m.reclaimer.works.Store(false)
		m.Log.Error("cannot ask for cache; all that is active or mapped now counts as in use", "error", err)
	}
}

func (m *part) groupOf(source policy.Source) *cgroups.Group {
	switch source {
	case policy.Daemons:
		return m.Cgroups.Root()
	case policy.EndedPods:
		return m.Cgroups.QoS(m.classWithMostLeft())
	}
	return m.services[source].Group.Twin()
}

// classWithMostLeft returns the QoS class whose pods have left the most cache behind. The narrower the
// cgroup that is asked, the fewer services lose some too.
func (m *part) classWithMostLeft() corev1.PodQOSClass {
	const kubepods = corev1.PodQOSGuaranteed
	left := map[corev1.PodQOSClass]units.Bytes{kubepods: m.seen.All.Cache}
	for _, class := range []corev1.PodQOSClass{corev1.PodQOSBestEffort, corev1.PodQOSBurstable} {
		group := m.Cgroups.QoS(class)
		use, _ := group.MemoryUse() // One that is missing has nothing.
		group.Close()
		left[class] = m.sensor.withDroppable(use, use.Kernel).Cache
		left[kubepods] -= left[class]
	}
	for _, p := range m.pods.All {
		left[p.qos] -= p.use.Cache
	}
	most := kubepods
	for class, cache := range left {
		if cache > left[most] {
			most = class
		}
	}
	return most
}
