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
// Only a BE pod of the BestEffort QoS class avoids the delay for free. Placed pods are in that class, and need no guard.

const (
	// headroom multiplies a pod's use into its claim. A squeezed pod's use understates its demand,
	// so one that gets an eighth of its request counts in full.
	headroom = 8
	// memory is how fast a past use fades: by a tenth each second.
	memory = 10 * time.Second
	// Pods that together use less than awake neither borrow weight nor need guarding.
	awake units.Millicores = 50
	// wakeUse is more than a probe or a timer takes.
	wakeUse units.Millicores = 100
	// Below this part of the Guaranteed pods' weight, borrowed weight does them no measurable harm.
	harmless = 16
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

// recent holds uses that rise at once and fade slowly.
type recent struct {
	services map[string]units.Millicores
	// borrowers is of all Burstable BE pods.
	borrowers units.Millicores
}

func decideGuard(seen Observation, previous recent) (Guard, recent) {
	if len(seen.Services) == 0 {
		return Guard{}, recent{}
	}
	kept := max(1-seen.Elapsed.Seconds()/memory.Seconds(), 0)
	fade := func(past, now units.Millicores) units.Millicores {
		return max(units.Millicores(kept*float64(past)), now)
	}
	next := recent{services: make(map[string]units.Millicores, len(seen.Services))}
	for _, pod := range seen.Pods {
		if pod.Burstable {
			next.borrowers += pod.Use
		}
	}
	next.borrowers = fade(previous.borrowers, next.borrowers)

	guard := Guard{Claims: map[string]units.Millicores{}}
	var guardedUse, guarded units.Millicores
	for _, s := range seen.Services {
		use := fade(previous.services[s.ID], s.Use)
		next.services[s.ID] = use
		claim := claimOf(s.Request, use)
		if s.Guaranteed {
			guardedUse, guarded = guardedUse+use, guarded+claim
			guard.Exposed = guard.Exposed || use > withinRequest.Of(s.Request)
		} else if claim < s.Request {
			guard.Claims[s.ID] = claim
		}
	}
	if next.borrowers < awake || guardedUse < awake {
		return Guard{}, next
	}
	if !seen.Measured || Crowded(seen.Others, seen.Pool) { // HP pods then compete, and must do so by their requests.
		return Guard{Exposed: guard.Exposed}, next
	}
	guard.Least = guarded / harmless
	return guard, next
}

// Woken reports whether a use between ticks shows that a pod needs more than its claim.
func Woken(use, claim units.Millicores) bool { return use >= max(wakeUse, claim/2) }

// claimOf halves a request for as long as the rest covers the use. Such coarse steps make few writes.
func claimOf(request, use units.Millicores) units.Millicores {
	claim := request
	for claim > 0 && claim/2 >= headroom*use {
		claim /= 2
	}
	return claim
}
