package policy

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// leastRoom is the least that a bound is above what its pod holds. It keeps the pod's own program in memory.
	leastRoom = 32 * units.MiB
	// leastHardRoom is the same where a bound kills. It is what a pod can fault in between two looks.
	leastHardRoom = 256 * units.MiB
	// LongestStall is how long a pod may wait at a bound that only slows it.
	LongestStall = 100 * time.Millisecond
)

// Each change of a bound is a write to a cgroup, so a bound that is nearly right stays as it is.
const (
	// The bound of a pod with much cache may be off by the lesser of these two.
	toleranceOfTarget     ofTarget = 1.0 / 16
	toleranceOfCacheShare          = 1.0 / 8
	// The bound of a pod with little cache is in nobody's way, and may be off by more.
	toleranceOfGrowthRoom = 1.0 / 4
	// A bound that stands for a pod's request has to be close to it.
	toleranceOfRequest = units.MiB
)

// Bounds says how far above what it holds each BE pod may go. The zero value bounds nothing.
//
// A bound follows what its pod holds, so no pod stalls under it for longer than one look. Either it gets room, or the
// node runs short and a pod is killed.
type Bounds struct {
	// Room is the least that any pod's bound is above what it holds. The caller must read a pod again before its heap can
	// have taken that much.
	Room units.Bytes
	// Every is how often that can be needed.
	Every time.Duration

	// cacheShare is the room of a pod with much cache, and so the most cache that one pod may have.
	cacheShare units.Bytes
	// growthRoom is the room of a pod with little cache. It can be larger, since the others' cache gives way.
	growthRoom units.Bytes
	// tolerance is how far off the bound of a pod with much cache may be.
	tolerance units.Bytes
	// beyondServices is the spare memory that no service can take. So much of its request a pod may use in any way.
	beyondServices units.Bytes
}

// usableForCache returns how much of some room BE pods may fill with cache. Cache can be taken back, so only half of
// the target stays empty, or half of the room if that is less.
func usableForCache(room, target units.Bytes) units.Bytes {
	staysEmpty := min(target, room) / 2
	return room - staysEmpty
}

// boundsFor shares a budget of cache among the pods.
func boundsFor(seen Observation, f figures, budget units.Bytes) Bounds {
	caches := make([]units.Bytes, len(seen.Pods))
	for i, pod := range seen.Pods {
		caches[i] = pod.Use.Cache
	}
	slices.Sort(caches)

	share := max(fairShare(budget, caches), leastRoom)
	if seen.HardBounds {
		share = max(share, leastUnderHardBound(f, caches))
	}
	b := Bounds{
		cacheShare:     share,
		growthRoom:     max(usableForCache(f.room, f.target), share),
		tolerance:      min(toleranceOfTarget.on(f.target), share.Times(toleranceOfCacheShare)),
		beyondServices: f.signals[spare] - f.servicesCanTake,
	}

	b.Room = b.growthRoom
	if slices.ContainsFunc(caches, b.isMuchCache) {
		b.Room = b.cacheShare
	}
	// The next look comes when a heap can have taken half of the room, which leaves time to raise its bound.
	b.Every = timeToFill(b.Room/2, seen.faultRate())
	if !seen.HardBounds {
		b.Every = max(b.Every, LongestStall)
	}
	return b
}

// fairShare divides a budget by max-min fairness: the pods with little cache keep it, and the rest get equal shares.
// It returns that share.
func fairShare(budget units.Bytes, sortedCaches []units.Bytes) units.Bytes {
	share := budget
	for i, cache := range sortedCaches {
		podsLeft := len(sortedCaches) - i
		share = budget / units.Bytes(podsLeft)
		if cache > share {
			break
		}
		budget -= cache
	}
	return share
}

// leastUnderHardBound returns the least room under a bound that kills. Every pod can have that at once, at the cost of
// cache that nobody uses. Beside cache that is in use, the pods that would fill their room have to share what is spare.
func leastUnderHardBound(f figures, sortedCaches []units.Bytes) units.Bytes {
	// A pod with less cache than this has not filled even the least room, and is not expected to fill more.
	const littleCache = leastRoom / 2

	room := usableForCache(f.signals[spare], f.target)
	servicesUseCache := f.cacheInUse >= leastCacheToSample || f.losingCache
	if servicesUseCache {
		withLittle, _ := slices.BinarySearch(sortedCaches, littleCache)
		withMore := len(sortedCaches) - withLittle
		room /= units.Bytes(max(withMore, 1))
	}
	return min(room, leastHardRoom)
}

// isMuchCache reports whether a pod has filled at least half of its share.
func (b Bounds) isMuchCache(cache units.Bytes) bool { return cache >= b.cacheShare/2 }

// Urgent reports whether a pod's bound must change before the next tick. The bound that it has is 0 if that is unknown.
// When memory is short, the agent must not spend the little CPU that it gets on the other pods.
func (b Bounds) Urgent(pod Pod, has units.Bytes) bool {
	want := b.For(pod, has)
	if want == has {
		return false
	}
	needsRoom := has > 0 && want > has
	if want == units.NoLimit {
		return needsRoom
	}
	return needsRoom || b.isMuchCache(pod.Use.Cache)
}

// For returns a pod's bound. It is the one that the pod has, if that is near enough.
func (b Bounds) For(pod Pod, has units.Bytes) units.Bytes {
	if b.cacheShare == 0 {
		return units.NoLimit
	}
	want, tolerance := b.exactlyFor(pod)
	if (want - has).Abs() <= tolerance {
		return has
	}
	return want
}

// BoundForCache returns the bound that leaves a pod so much cache. It is the one that it has, if that is near enough.
// The caller must read the pod again every [LongestStall].
func BoundForCache(held, cache, has units.Bytes) units.Bytes {
	if (held + cache - has).Abs() <= cache.Times(toleranceOfCacheShare) {
		return has
	}
	return held + cache
}

// exactlyFor returns the bound that a pod should have, and how far off it may be.
func (b Bounds) exactlyFor(pod Pod) (bound, tolerance units.Bytes) {
	held := pod.Use.Held()
	if b.isMuchCache(pod.Use.Cache) {
		bound = held + b.cacheShare
		tolerance = b.tolerance
	} else {
		bound = held + b.growthRoom
		tolerance = b.growthRoom.Times(toleranceOfGrowthRoom)
	}
	usableOfRequest := min(pod.Reserved, held+b.beyondServices)
	if usableOfRequest >= bound {
		return usableOfRequest, toleranceOfRequest
	}
	return bound, tolerance
}
