package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// mostAsked is about a second of the agent's CPU time. A request that cannot wait would queue behind more.
	mostAsked = units.GiB
	// hiddenShare is how much of the node may be missing from an offer, as cache that may well be idle.
	hiddenShare units.Percent = 2
	// urgentEvery spaces the requests that keep the kubelet from evicting.
	urgentEvery = 100 * time.Millisecond
)

// Source is whose cache is asked for: an index into the observation's services, or one of these two.
type Source int

const (
	// EndedPods have left their cache in their parents' cgroups. Only those can be asked, with all that is below them.
	EndedPods Source = -1 - iota
	// Daemons are all outside kubepods.
	Daemons
)

// Request is some cache to reclaim.
type Request struct {
	From   Source
	Amount units.Bytes
}

// Asker paces the requests for cache that no [Probe] follows. The zero value has made none.
type Asker struct{ leftovers, urgent time.Time }

// Ask returns the cache to reclaim now, and advances the services' probes.
func (a *Asker) Ask(s Settings, seen Observation, plan Plan) (requests []Request) {
	if len(seen.Pods) == 0 && !s.Offered {
		return nil
	}
	if !seen.CanAsk {
		for _, service := range seen.Services {
			service.Probe.watch(seen.Now, service.Use)
		}
		return nil
	}
	f := plan.figures
	// BE pods get as much for their cache as ends their confinement, but leave others half of the headroom.
	wanted := min(2*f.target, f.signals[headroom]/2) - f.room
	if len(seen.Pods) == 0 {
		wanted = 0
	}
	if leftover := seen.leftover(f); wanted > 0 && leftover.Amount > leastAsked && seen.Now.Sub(a.leftovers) >= shortestWindow {
		// This takes from live pods below the same parent too. At this pace, a page that they use is used again in time.
		leftover.Amount = min(leftover.Amount.Times(lastStepShare), wanted, mostAsked)
		requests = append(requests, leftover)
		a.leftovers = seen.Now
	}
	if s.Offered {
		wanted = max(wanted, seen.unproven()-seen.Allocatable.Share(hiddenShare))
	}
	requests = append(requests, askServices(seen, min(wanted, mostAsked), plan.spareIsShort())...)

	if short := plan.short[reclaim].whole; short > 0 && len(seen.Pods) > 0 && seen.Now.Sub(a.urgent) >= urgentEvery {
		requests = append(requests, askAtOnce(seen, f, min(short, mostAsked))...)
		a.urgent = seen.Now
	}
	return requests
}

// askServices leaves mapped files alone, but for samples. Services have said that they mean to use those.
func askServices(seen Observation, wanted units.Bytes, short bool) (requests []Request) {
	for i, service := range seen.Services {
		probe, use := service.Probe, service.Use
		if !probe.listen(seen.Now, use) {
			continue
		}
		most := min(probe.unproven(use, false), wanted)
		if use.Cache > leastAsked && (most > 0 || probe.wantsSample(seen.Now, use, short)) {
			step := probe.ask(seen.Now, use, most)
			requests = append(requests, Request{Source(i), step})
			wanted -= step
		}
	}
	return requests
}

// askAtOnce does not wait for answers, since the kubelet does not. It takes the cache that is least likely to be missed.
func askAtOnce(seen Observation, f figures, amount units.Bytes) []Request {
	best := seen.leftover(f)
	var largest Request
	for i, service := range seen.Services {
		if unproven := service.Probe.unproven(service.Use, true); unproven > best.Amount {
			best = Request{Source(i), unproven}
		}
		if cache := service.Use.Cache - leastAsked; cache > largest.Amount && !service.Probe.squeezed {
			largest = Request{Source(i), cache}
		}
	}
	// Cache that was in use may no longer be. A service that has just wanted its own back is not asked again.
	if best.Amount < Negligible {
		best = largest
	}
	if best.Amount < Negligible {
		return nil
	}
	best.Amount = min(best.Amount, max(amount, Negligible))
	if best.From >= 0 {
		seen.Services[best.From].Probe.take(seen.Now, best.Amount)
	}
	return []Request{best}
}

// leftover returns the most cache that is in the way, and belongs to no pod that runs.
func (seen Observation) leftover(f figures) Request {
	ended := Request{EndedPods, seen.All.Cache - f.be.Cache - f.services.Cache}
	machineIsShort := seen.Unused < seen.Allocatable-seen.All.WorkingSet()
	if machineIsShort && seen.DaemonCache > ended.Amount {
		return Request{Daemons, seen.DaemonCache}
	}
	return ended
}

func (seen Observation) unproven() (sum units.Bytes) {
	for _, service := range seen.Services {
		sum += service.Probe.unproven(service.Use, false)
	}
	return sum
}
