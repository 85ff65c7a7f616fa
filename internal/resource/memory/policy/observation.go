package policy

import (
	"slices"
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
	// CanAsk is set where cache can be reclaimed, and its refaults are counted.
	CanAsk bool
}

// Node is a reading of the node as a whole.
type Node struct {
	CPUs        int64
	Allocatable units.Bytes
	// All is the use of all pods together, with what those that have ended left in the cache.
	All cgroups.MemoryUse
	// Available is what the kernel says that the whole machine has, and Unused what the kubelet says. Both
	// are less the kubelet's eviction threshold.
	Available, Unused units.Bytes
	// DaemonCache is the active cache outside pods, as far as it can be asked for.
	DaemonCache units.Bytes
}

// Pod is a BE pod that may be confined and killed.
type Pod struct {
	Use      cgroups.MemoryUse
	Priority int32
	// Reserved is its request for ordinary memory, and Asked the greater of that and its batch memory.
	Reserved, Asked units.Bytes
	// Ran is the work that a kill would lose.
	Ran time.Duration
	// Exit is set from a kill until its processes have freed their memory.
	Exit *Exit
	// Pinned is what an earlier kill has left, as in a tmpfs. While Awaited, the kubelet may yet remove it.
	Pinned  units.Bytes
	Awaited bool
	// Residue is all that it held when it last had no container to kill: that, and its sandbox.
	Residue units.Bytes
}

// Service is any other pod.
type Service struct {
	Use cgroups.MemoryUse
	// Entitled is how much it may come to hold: its limit, or [units.NoLimit]. For a pod that comes with
	// the node, which is there beside every Job, it is the request.
	Entitled units.Bytes
	// Probe is the pod's own for as long as it runs. [Ask] advances it.
	Probe *Probe
}

// figures are the sums that the decisions need.
type figures struct {
	target units.Bytes
	// be and services are the uses of the two kinds of pod.
	be, services cgroups.MemoryUse
	// signals has the level of each.
	signals [signalCount]units.Bytes
	// room is what BE pods could take, or have as cache, without the kernel dropping any other cache.
	room units.Bytes
	// inUse is the cache that services have been seen to use, and likelyUsed the same with what the kernel's lists say.
	inUse, likelyUsed units.Bytes
	// claim is what services can still take, and unreserved what BE pods hold beyond their requests.
	claim, unreserved units.Bytes
	// others is what all but BE pods hold.
	others units.Bytes
	// squeezed is set while a shortage takes cache that a service uses.
	squeezed bool
}

func (seen Observation) figures(s Settings) figures {
	f := figures{target: s.Target(seen.Allocatable)}
	var inProcesses, leastCache units.Bytes
	for _, pod := range seen.Pods {
		f.be = f.be.Plus(pod.Use)
		f.unreserved += pod.unreserved()
		inProcesses += pod.inProcesses()
		leastCache += min(pod.Use.Cache, leastSlack)
	}
	for _, service := range seen.Services {
		f.services = f.services.Plus(service.Use)
		f.likelyUsed += service.likelyUsed()
		f.inUse += service.inUse()
		canTake := min(max(service.Entitled-service.Use.Held(), 0), seen.Allocatable)
		f.claim = min(f.claim+canTake, seen.Allocatable)
	}
	if !seen.CanAsk {
		f.inUse = max(f.inUse, f.likelyUsed)
	}
	// No bound takes a pod's last cache. That is in the way only once a service is seen to lose its own.
	f.squeezed = slices.ContainsFunc(seen.Services, func(s Service) bool { return s.Probe.squeezed })
	if f.squeezed {
		f.inUse += leastCache
	}

	inPods := seen.Allocatable - seen.All.Held()
	left := min(inPods, seen.Available)
	daemons := inPods - left
	f.others = f.services.Held() + daemons

	// BE pods' own cache stands in nobody's way, since their bounds take it back.
	f.signals[headroom] = left
	f.signals[spare] = left - f.inUse
	f.signals[unused] = min(inPods-seen.All.Active, seen.Unused) + f.be.Active
	f.signals[afterKills] = left + inProcesses
	otherCache := max(seen.All.Cache-f.be.Cache, f.services.Cache)
	f.room = min(left-otherCache, f.signals[unused])
	return f
}

// inUse counts what a shortage has taken from a service too, as far as its own limit would let that come back.
func (s Service) inUse() units.Bytes {
	most := s.Use.Cache
	if s.Probe.squeezed {
		most = max(most, s.Entitled-s.Use.Held())
	}
	return min(s.Probe.needed, most)
}

// likelyUsed takes the kernel's word where there is no better. A mapped page counts as inactive until reclaim
// has looked at it twice, however busy it is.
func (s Service) likelyUsed() units.Bytes {
	return max(s.Use.Active, s.Use.MappedCache(), min(s.Probe.needed, s.Use.Cache))
}
