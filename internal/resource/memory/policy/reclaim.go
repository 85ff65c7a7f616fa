package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// largestRequest takes about a second of the agent's CPU time to reclaim. An urgent request would queue behind more.
	largestRequest = units.GiB
	// unofferedCache is how much of the node may be missing from an offer, as cache that may well be idle.
	unofferedCache units.Percent = 2
	// urgentEvery spaces the requests that keep the kubelet from evicting.
	urgentEvery = 100 * time.Millisecond
)

// Source says whose cache to reclaim. It is an index into the observation's services, or one of the constants.
type Source int

const (
	// EndedPods have left their cache in their parents' cgroups. A reclaim there takes from the live pods below too.
	EndedPods Source = -1 - iota
	// Daemons are all processes outside kubepods.
	Daemons
)

func (s Source) isService() bool { return s >= 0 }

// Request is some cache to reclaim.
type Request struct {
	From   Source
	Amount units.Bytes
}

// CacheChooser chooses the cache to reclaim. It paces the requests that no [Probe] does. The zero value has made none.
type CacheChooser struct{ lastOrphaned, lastUrgent time.Time }

// Choose returns the cache to reclaim now, and advances the services' probes.
func (a *CacheChooser) Choose(s Settings, seen Observation, plan Plan) []Request {
	if len(seen.Pods) == 0 && !s.Offered {
		return nil
	}
	if !seen.CanReclaim {
		for _, service := range seen.Services {
			service.Probe.observeOnly(seen.Now, service.Use)
		}
		return nil
	}

	wanted := wantedForBE(seen, plan.figures)
	requests := a.fromOrphanedCache(seen, plan.figures, wanted)
	if s.Offered {
		wanted = max(wanted, wantedForOffer(seen))
	}
	requests = append(requests, fromServices(seen, min(wanted, largestRequest), plan.closedForCache())...)
	return append(requests, a.forTheKubelet(seen, plan)...)
}

// wantedForBE returns how much more room would end the confinement of BE pods, or a negative amount if they have more.
// Others keep half of the headroom for their cache in any case.
func wantedForBE(seen Observation, f figures) units.Bytes {
	if len(seen.Pods) == 0 {
		return 0
	}
	enough := min(confinedUntil.on(f.target), f.signals[headroom]/2)
	return enough - f.room
}

// wantedForOffer returns how much cache is missing from the node's offer, though no service is known to use it.
func wantedForOffer(seen Observation) units.Bytes {
	var possiblyIdle units.Bytes
	for _, service := range seen.Services {
		possiblyIdle += service.Probe.possiblyIdleUnmapped(service.Use)
	}
	return possiblyIdle - seen.Allocatable.Share(unofferedCache)
}

// fromOrphanedCache reclaims cache that belongs to no running pod. That takes from live pods below the same parent too.
// So it keeps to the pace of a probe, at which a page that they use is used again before it is dropped.
func (a *CacheChooser) fromOrphanedCache(seen Observation, f figures, wanted units.Bytes) []Request {
	orphaned := seen.orphanedCache(f)
	tooSoon := seen.Now.Sub(a.lastOrphaned) < shortestWindow
	if wanted <= 0 || orphaned.Amount <= leastCacheLeft || tooSoon {
		return nil
	}
	a.lastOrphaned = seen.Now
	orphaned.Amount = min(orphaned.Amount.Times(largestStepShare), wanted, largestRequest)
	return []Request{orphaned}
}

// orphanedCache returns the cache of ended pods or that of daemons, whichever is more in the way.
func (seen Observation) orphanedCache(f figures) Request {
	ofEndedPods := seen.All.Cache - f.be.Cache - f.services.Cache
	leftOfAllocatable := seen.Allocatable - seen.All.WorkingSet()
	daemonsAreInTheWay := seen.Unused < leftOfAllocatable
	if daemonsAreInTheWay && seen.DaemonCache > ofEndedPods {
		return Request{From: Daemons, Amount: seen.DaemonCache}
	}
	return Request{From: EndedPods, Amount: ofEndedPods}
}

// fromServices takes the next step of each probe that is due. It leaves mapped files alone, but for samples, since
// services have said that they mean to use those.
func fromServices(seen Observation, wanted units.Bytes, closedForCache bool) (requests []Request) {
	for i, service := range seen.Services {
		probe := service.Probe
		ready := probe.observe(seen.Now, service.Use)
		if !ready || service.Use.Cache <= leastCacheLeft {
			continue
		}
		most := min(probe.possiblyIdleUnmapped(service.Use), wanted)
		if most > 0 || probe.wantsSample(seen.Now, service.Use, closedForCache) {
			amount := probe.takeStep(seen.Now, service.Use, most)
			requests = append(requests, Request{From: Source(i), Amount: amount})
			wanted -= amount
		}
	}
	return requests
}

// forTheKubelet reclaims what keeps the kubelet from evicting. It waits for no probe, since the kubelet does not.
func (a *CacheChooser) forTheKubelet(seen Observation, plan Plan) []Request {
	tooSoon := seen.Now.Sub(a.lastUrgent) < urgentEvery
	if !plan.callsFor(reclaim) || len(seen.Pods) == 0 || tooSoon {
		return nil
	}
	a.lastUrgent = seen.Now

	request := mostIdleCache(seen, plan.figures)
	if request.Amount < Negligible {
		// Cache that was once in use may no longer be.
		request = largestServiceCache(seen)
	}
	if request.Amount < Negligible {
		return nil
	}
	needed := max(min(plan.short[reclaim].total, largestRequest), Negligible)
	request.Amount = min(request.Amount, needed)
	if request.From.isService() {
		seen.Services[request.From].Probe.recordReclaim(seen.Now, request.Amount)
	}
	return []Request{request}
}

// mostIdleCache returns the largest cache that nobody is known to use.
func mostIdleCache(seen Observation, f figures) Request {
	most := seen.orphanedCache(f)
	for i, service := range seen.Services {
		idle := service.Probe.possiblyIdle(service.Use)
		if idle > most.Amount {
			most = Request{From: Source(i), Amount: idle}
		}
	}
	return most
}

// largestServiceCache returns the largest cache of a service that is not already losing cache which it uses.
func largestServiceCache(seen Observation) (largest Request) {
	for i, service := range seen.Services {
		cache := service.Use.Cache - leastCacheLeft
		if cache > largest.Amount && !service.Probe.losingCache {
			largest = Request{From: Source(i), Amount: cache}
		}
	}
	return largest
}
