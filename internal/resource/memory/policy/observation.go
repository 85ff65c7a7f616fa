package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// Observation is all that a decision rests on.
type Observation struct {
	Node
	Now      time.Time
	Pods     []Pod
	Services []Service
	// Freed is what victims have given back since the last observation.
	Freed units.Bytes
	// HardBounds is set where a pod that outgrows its bound is killed, and not slowed.
	HardBounds bool
	// CanReclaim is set where the agent can reclaim cache, and the kernel counts refaults.
	CanReclaim bool
}

// Node is a reading of the node as a whole.
type Node struct {
	CPUs        int64
	Allocatable units.Bytes
	// All is the use of all pods together. It includes the cache of pods that have ended.
	All cgroups.MemoryUse
	// Available is what the kernel says that the whole machine has left, less the kubelet's eviction threshold.
	Available units.Bytes
	// Unused is the same by the kubelet's count, in which active cache is used.
	Unused units.Bytes
	// DaemonCache is the active cache outside pods, as far as the agent can reclaim it.
	DaemonCache units.Bytes
}

// Pod is a BE pod that may be confined and killed.
type Pod struct {
	Use      cgroups.MemoryUse
	Priority int32
	// Reserved is its request for ordinary memory.
	Reserved units.Bytes
	// Asked is the greater of Reserved and its request for batch memory.
	Asked units.Bytes
	// Ran is how long it has run, which is the work that a kill would lose.
	Ran time.Duration
	// Exit is set from a kill until its processes have freed their memory.
	Exit *Exit
	// Pinned is what an earlier kill did not free, such as the files in a tmpfs.
	Pinned units.Bytes
	// Awaited is set while the kubelet may yet remove the pod, and so free what is Pinned.
	Awaited bool
	// Residue is all that it held when it last had no container to kill. That is Pinned, and its sandbox.
	Residue units.Bytes
}

// Service is any other pod.
type Service struct {
	Use cgroups.MemoryUse
	// Entitled is how much it may come to hold: its limit, or [units.NoLimit]. For a DaemonSet's pod or a static one,
	// which is there beside every Job, it is the request.
	Entitled units.Bytes
	// Probe is the pod's own for as long as it runs. [CacheChooser.Choose] advances it.
	Probe *Probe
}

// figures are the sums that the decisions need.
type figures struct {
	target units.Bytes
	// signals has the level of each signal.
	signals [signalCount]units.Bytes
	// be and services are the uses of the two kinds of pod.
	be, services cgroups.MemoryUse
	// othersHold is what services and the node's daemons hold.
	othersHold units.Bytes
	// room is what BE pods could add to their heaps, or have as cache, before the kernel drops any other cache.
	room units.Bytes

	// cacheInUse is the cache that services have been seen to use.
	cacheInUse units.Bytes
	// cacheLikelyInUse also counts the cache that is active or mapped.
	cacheLikelyInUse units.Bytes
	// losingCache is set while a shortage takes cache that a service uses.
	losingCache bool

	// servicesCanTake is what services can still add within their limits.
	servicesCanTake units.Bytes
	// beyondRequests is what BE pods hold beyond their requests for ordinary memory.
	beyondRequests units.Bytes
}

// figures sums an observation up. It sets every signal but free, which also depends on earlier observations.
func (seen Observation) figures(s Settings) figures {
	f := figures{target: s.Target(seen.Allocatable)}
	f.addServices(seen)

	var freedByKills, cacheBelowBounds units.Bytes
	for _, pod := range seen.Pods {
		f.be = f.be.Plus(pod.Use)
		f.beyondRequests += pod.beyondRequest()
		freedByKills += pod.freedByKill()
		cacheBelowBounds += min(pod.Use.Cache, leastRoom)
	}
	// No bound takes the last of a pod's cache. That is in the way only once a service is seen to lose its own.
	if f.losingCache {
		f.cacheInUse += cacheBelowBounds
	}

	// Daemons that have outgrown their reservation leave pods less than is allocatable.
	leftOfAllocatable := seen.Allocatable - seen.All.Held()
	left := min(leftOfAllocatable, seen.Available)
	takenByDaemons := leftOfAllocatable - left
	f.othersHold = f.services.Held() + takenByDaemons

	f.signals[headroom] = left
	f.signals[spare] = left - f.cacheInUse
	f.signals[afterKills] = left + freedByKills

	// BE pods' own cache is in nobody's way, since their bounds take it back.
	kubeletSees := min(leftOfAllocatable-seen.All.Active, seen.Unused)
	f.signals[kubeletAvailable] = kubeletSees + f.be.Active
	othersCache := max(seen.All.Cache-f.be.Cache, f.services.Cache)
	f.room = min(left-othersCache, f.signals[kubeletAvailable])
	return f
}

func (f *figures) addServices(seen Observation) {
	for _, service := range seen.Services {
		f.services = f.services.Plus(service.Use)
		f.cacheInUse += service.cacheInUse()
		f.cacheLikelyInUse += service.cacheLikelyInUse()
		f.losingCache = f.losingCache || service.Probe.losingCache

		// The caps keep the sum from overflowing where services have no limit.
		canTake := min(max(service.belowLimit(), 0), seen.Allocatable)
		f.servicesCanTake = min(f.servicesCanTake+canTake, seen.Allocatable)
	}
	if !seen.CanReclaim {
		f.cacheInUse = max(f.cacheInUse, f.cacheLikelyInUse)
	}
}

// belowLimit returns what the service's limit leaves for its cache and its growth.
func (s Service) belowLimit() units.Bytes { return s.Entitled - s.Use.Held() }

// cacheInUse returns the cache that the service is known to use. That includes what a shortage has taken from it, as
// far as its own limit would let that come back.
func (s Service) cacheInUse() units.Bytes {
	most := s.Use.Cache
	if s.Probe.losingCache {
		most = max(most, s.belowLimit())
	}
	return min(s.Probe.needed, most)
}

// cacheLikelyInUse goes by the kernel's lists where the probe knows of less. It counts mapped pages too, since those
// stay on the inactive list until reclaim has looked at them twice, however busy they are.
func (s Service) cacheLikelyInUse() units.Bytes {
	known := min(s.Probe.needed, s.Use.Cache)
	return max(known, s.Use.Active, s.Use.MappedCache())
}
