package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// The idle class ranks a pod only among its siblings. Against Guaranteed pods, a Burstable BE pod runs
// with the weight of all Burstable HP pods, asleep or not. So while it runs beside a Guaranteed
// service, each of those pods counts only for what it may soon need.
//
// The weight of pods that are awake stays: a quarter of it made their p99 three times as long beside a
// busy Guaranteed pod. A lower quota or a shorter period does not help the Guaranteed one either, nor does
// SCHED_IDLE or another time slice for BE threads. Keeping BE work to one of two CPUs helps, but costs 38% of it.
// Only a BE pod of the BestEffort QoS class avoids the delay for free. Placed pods are in that class, and need no
// guard.

const (
	// claimPerUse turns a pod's use into its claim, which is the weight that it keeps. The use of a pod that is short of
	// CPU understates its demand, so one that gets an eighth of its request keeps all of its weight.
	claimPerUse = 8
	// fadesIn is how fast a past use is forgotten: by a tenth each second.
	fadesIn = 10 * time.Second
	// Pods that together use less than awakeFrom neither borrow weight nor need guarding.
	awakeFrom units.Millicores = 50
	// wakeUse is more than a probe or a timer takes.
	wakeUse units.Millicores = 100
	// Borrowed weight of a sixteenth of the Guaranteed pods' own does them no measurable harm.
	harmlessWeightDivisor = 16
	// A pod that is held to its request can seem to use this much of it, as a tick cuts through periods.
	withinRequest units.Percent = 110
)

// Service is an HP pod of the Guaranteed or the Burstable class, whose use is known.
type Service struct {
	ID           string
	Guaranteed   bool
	Request, Use units.Millicores
}

// Guard is what protects Guaranteed services from Burstable BE pods. The zero value is nothing.
type Guard struct {
	// Claims holds, by id, the Burstable HP pods that count for less than their requests.
	Claims map[string]units.Millicores
	// Least is what Burstable HP pods count for together, however they sleep, unless they request less.
	Least units.Millicores
	// Exposed is set if a Guaranteed service uses more than it requests, as it may where the kubelet
	// sets no quotas. Against borrowed weight, only a quota that binds assures it of that much.
	Exposed bool
}

// recentUse holds uses that rise at once and fade slowly.
type recentUse struct {
	// services is by id.
	services map[string]units.Millicores
	// borrowers is the use of all Burstable BE pods.
	borrowers units.Millicores
}

func (r recentUse) next(seen Observation) recentUse {
	kept := max(1-seen.Elapsed.Seconds()/fadesIn.Seconds(), 0)
	fade := func(past units.Millicores) units.Millicores { return units.Millicores(kept * float64(past)) }

	next := recentUse{services: make(map[string]units.Millicores, len(seen.Services))}
	for _, s := range seen.Services {
		next.services[s.ID] = max(s.Use, fade(r.services[s.ID]))
	}
	var borrowers units.Millicores
	for _, pod := range seen.Pods {
		if pod.Burstable {
			borrowers += pod.Use
		}
	}
	next.borrowers = max(borrowers, fade(r.borrowers))
	return next
}

// decideGuard returns the guard, and the uses that the next decision needs.
func decideGuard(seen Observation, previous recentUse) (Guard, recentUse) {
	if len(seen.Services) == 0 {
		return Guard{}, recentUse{}
	}
	recent := previous.next(seen)

	guard := Guard{Claims: map[string]units.Millicores{}}
	var guaranteedUse, guaranteedClaims units.Millicores
	for _, s := range seen.Services {
		use := recent.services[s.ID]
		claim := claimOf(s.Request, use)
		switch {
		case s.Guaranteed:
			guaranteedUse += use
			guaranteedClaims += claim
			guard.Exposed = guard.Exposed || use > withinRequest.Of(s.Request)
		case claim < s.Request:
			guard.Claims[s.ID] = claim
		}
	}
	guard.Least = guaranteedClaims / harmlessWeightDivisor

	hpMayCompete := !seen.Measured || Crowded(seen.Others, seen.Pool)
	switch {
	case recent.borrowers < awakeFrom, guaranteedUse < awakeFrom:
		return Guard{}, recent
	case hpMayCompete: // They must do that by their requests, so all weights stay.
		return Guard{Exposed: guard.Exposed}, recent
	}
	return guard, recent
}

// Woken reports whether a use between ticks shows that a pod needs more than its claim, by taking half of it.
func Woken(use, claim units.Millicores) bool { return use >= max(wakeUse, claim/2) }

// claimOf halves a request for as long as the rest covers the use. Such coarse steps make few writes.
func claimOf(request, use units.Millicores) units.Millicores {
	needed := claimPerUse * use
	claim := request
	for claim > 0 && claim/2 >= needed {
		claim /= 2
	}
	return claim
}
