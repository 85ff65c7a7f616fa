package memory

import (
	"time"

	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// Another part may ask that a BE pod have little cache. On cgroup v2 the pod gets a bound for that. On v1 a bound kills
// a pod whose heap grows quickly, so its cache is trimmed instead, each time that it has grown by so much.

func (p *pod) hasAsk() bool { return p.cacheAsked > 0 && p.expendable() }

// markAsked has those pods read and bounded, as often as their heaps can need more room.
func (m *part) markAsked(now time.Time) {
	if now.Sub(m.asksRead) < policy.LongestStall/2 {
		return
	}
	m.asksRead = now
	for _, p := range m.expendable {
		if p.hasAsk() {
			p.unread, p.unchecked = true, true
		}
	}
}

// trimCaches spares what is mapped, which holds the pod's program. Where there is swap, the kernel might take its heap.
func (m *part) trimCaches() {
	if !m.sensor.v1 || m.sensor.hasSwap || !m.Holder.Holding() || m.reclaimer.trimming.Load() {
		return
	}
	trims := map[*cgroups.Group]units.Bytes{}
	for _, p := range m.expendable {
		unmapped := p.use.Cache - p.use.MappedCache()
		p.trimmedTo = min(p.trimmedTo, unmapped)
		if p.hasAsk() && unmapped >= p.trimmedTo+p.cacheAsked {
			trims[p.Group.Twin()] = unmapped
			p.trimmedTo = unmapped
		}
	}
	if len(trims) == 0 {
		return
	}
	m.reclaimer.trimming.Store(true)
	m.writes.Go(func() {
		defer m.reclaimer.trimming.Store(false)
		for group, amount := range trims {
			// The part that has asked sees whether the cache stays large, and says so.
			_ = m.Holder.Reclaim(group, amount)
			group.Close()
		}
	})
}
