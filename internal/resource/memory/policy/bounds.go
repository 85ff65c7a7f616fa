package policy

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// leastSlack keeps a pod's own program in memory.
	leastSlack = 32 * units.MiB
	// leastHardSlack is what a pod can fault in between two looks, where its bound would kill it.
	leastHardSlack = 256 * units.MiB
	// longestStall is how long a pod may wait at a bound that only slows it.
	longestStall = 100 * time.Millisecond
)

// Bounds says how far above what it holds each BE pod may go. The zero value bounds nothing.
//
// A bound follows what its pod holds, so no pod stalls under it for longer than one look: it gets room,
// or the node runs short and a pod is killed.
type Bounds struct {
	// Room is the least that any pod has above what it holds. It must be read again before its heap can have taken that.
	Room units.Bytes
	// Every is how often that can be needed.
	Every time.Duration

	// level is the most cache that one pod may have. A pod with little may still grow by all of slack,
	// since the others' cache gives way.
	level, slack, tolerance units.Bytes
	// unclaimed is what no service can take. So much of its request a pod may use in any way.
	unclaimed units.Bytes
}

// usable returns how much of some room BE pods may fill with cache. They may have the first half of the
// target, since cache can be taken back.
func usable(room, target units.Bytes) units.Bytes { return room - min(target, room)/2 }

// boundsFor shares a budget of cache among the pods: those that want little keep it, and the rest get the same.
func boundsFor(seen Observation, f figures, budget units.Bytes) Bounds {
	caches := make([]units.Bytes, len(seen.Pods))
	for i, pod := range seen.Pods {
		caches[i] = pod.Use.Cache
	}
	slices.Sort(caches)
	level := budget
	for i, cache := range caches {
		level = budget / units.Bytes(len(caches)-i)
		if cache > level {
			break
		}
		budget -= cache
	}
	level = max(level, leastSlack)
	if seen.HardBounds {
		level = max(level, hardFloor(f, caches))
	}
	b := Bounds{
		level: level, slack: max(usable(f.room, f.target), level), tolerance: min(f.target/16, level/8),
		unclaimed: f.signals[spare] - f.claim,
	}
	b.Room = b.slack
	if len(caches) > 0 && caches[len(caches)-1] >= level/2 {
		b.Room = level
	}
	b.Every = timeToFill(b.Room/2, seen.fillRate())
	if !seen.HardBounds {
		b.Every = max(b.Every, longestStall)
	}
	return b
}

// hardFloor is the least room under a bound that kills. Every pod can have it at once, at the cost of cache that
// nobody uses. Beside cache that is in use, the pods that would fill their room have to share what is spare.
func hardFloor(f figures, sortedCaches []units.Bytes) units.Bytes {
	floor := usable(f.signals[spare], f.target)
	if f.inUse >= leastSampled || f.squeezed {
		small, _ := slices.BinarySearch(sortedCaches, leastSlack/2)
		floor /= units.Bytes(max(len(sortedCaches)-small, 1))
	}
	return min(floor, leastHardSlack)
}

// Urgent reports whether a pod's bound must change, and cannot wait for a tick: it has much cache, or needs
// room. Near the line the agent must not spend the little CPU that it gets on the others.
func (b Bounds) Urgent(pod Pod, has units.Bytes) bool {
	want := b.For(pod, has)
	if want == units.NoLimit {
		return has > 0 && has != want
	}
	return want != has && (pod.Use.Cache >= b.level/2 || has > 0 && want > has)
}

// For returns a pod's bound. It is the one that the pod has, if that is near enough.
func (b Bounds) For(pod Pod, has units.Bytes) units.Bytes {
	if b.level == 0 {
		return units.NoLimit
	}
	room, tolerance := b.level, b.tolerance
	if pod.Use.Cache < b.level/2 {
		room, tolerance = b.slack, b.slack/4
	}
	held := pod.Use.Held()
	want := held + room
	if reserved := min(pod.Reserved, held+b.unclaimed); reserved >= want {
		want, tolerance = reserved, units.MiB
	}
	if (want - has).Abs() <= tolerance {
		return has
	}
	return want
}
