package sim

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

const (
	// A service is stripped if it lacks more than mostMissing of the cache that it uses, for longer than longestMissing.
	mostMissing    units.Percent = 10
	longestMissing               = 30 * time.Second
	// killTakes is the time allowed from a kill until its memory is free, and removalTakes the same for a tmpfs.
	killTakes, removalTakes = time.Second, 10 * time.Second
	// leastCache is what a BE pod needs of its cache to run at all.
	leastCache = 32 * units.MiB
	// No agent can know within justStopped that a growth has ended, and not merely paused.
	justStopped = 100 * time.Millisecond
	// examplesKept is how many breaches of each promise are described.
	examplesKept = 3
)

// Breach is a way in which a promise is broken.
type Breach string

// These are the breaches.
const (
	ServiceLost   Breach = "a service is killed or evicted"
	CacheStripped Breach = "a service is stripped of its cache"
	NeedlessEnd   Breach = "a BE pod dies for nothing"
	QuotaTooHigh  Breach = "BE pods keep CPU that services need"
	QuotaTooLow   Breach = "BE pods are kept from idle CPU"
	DiskTooSlow   Breach = "services wait for the disk"
	DiskNotFreed  Breach = "BE pods are kept from an idle disk"
)

// Outcome is what became of a node's pods.
type Outcome struct {
	// Breaches counts each kind, and Examples describes the first few of each.
	Breaches map[Breach]int
	Examples []string

	// Time is how long the node has run.
	Time time.Duration
	// Placed counts the BE pods that the scheduler started.
	Placed int
	// These count the BE pods that were lost, by the cause.
	Kills, Evictions, EvictedByKubelet, KilledAtBound int
	// Completed counts the BE pods that have done their work.
	Completed int
	// Lost is what the agent's victims held, and HeldByBE what all BE pods did over time.
	Lost     units.Bytes
	HeldByBE units.ByteSeconds
	// LeastFree is the least that the pods' limit was above what they held. RanOut is set if they reached it.
	LeastFree units.Bytes
	RanOut    bool
	// LongestStall is the longest that a pod waited at one bound.
	LongestStall time.Duration
}

// podTruth is what only the oracle knows of a pod.
type podTruth struct {
	// lacking is for how long a service has lacked cache that it uses, and stalled for how long a pod has been at its
	// bound.
	lacking, stalled time.Duration
	// growsUntil is justStopped after it last grew.
	growsUntil time.Duration
}

// oracle remembers how fast memory has lately been taken.
type oracle struct {
	// growth holds the sum of each of the last seconds, by the second modulo its length.
	growth [removalTakes/time.Second + 1]struct {
		second time.Duration
		amount units.Bytes
	}
}

func (o *oracle) grew(now time.Duration, amount units.Bytes) {
	second := now / time.Second
	slot := &o.growth[int(second)%len(o.growth)]
	if slot.second != second {
		slot.second = second
		slot.amount = 0
	}
	slot.amount += amount
}

// fastest returns the most that was taken in one of the seconds of the last span.
func (o *oracle) fastest(now, span time.Duration) (rate units.Throughput) {
	for _, slot := range o.growth {
		if slot.second >= (now-span)/time.Second {
			rate = max(rate, slot.amount.Over(time.Second))
		}
	}
	return rate
}

// target is the headroom that the agent is set to keep.
func (n *Node) target() units.Bytes { return n.memory.settings.Target(n.Size.Allocatable()) }

func (n *Node) breach(kind Breach, detail string) {
	o := &n.Outcome
	if o.Breaches == nil {
		o.Breaches = map[Breach]int{}
	}
	o.Breaches[kind]++
	if o.Breaches[kind] <= examplesKept {
		o.Examples = append(o.Examples, fmt.Sprintf("%s, after %v: %s", kind, n.now.Round(time.Millisecond), detail))
	}
}

// judgeEnd asks whether every service is safe without the end of a BE pod. They are if the node would still have the
// headroom that it is set to keep, after the time that this end takes to free memory. The cache that services use
// counts as taken, and so does each BE pod's least. Growth goes on at its present or recent rate, and
// the pods that are ending already free what they can.
func (n *Node) judgeEnd(victim *Pod, how string, graceful bool) {
	takes := killTakes
	if victim.tmpfs > 0 {
		takes = removalTakes
	}
	left := n.Size.Allocatable()
	var rate units.Throughput
	for _, p := range n.pods {
		left -= p.Held() + p.cache.used + p.missing
		left += n.willFree(p, takes, graceful)
		if !p.runs(n.now) {
			continue
		}
		left -= min(p.cache.streamed, leastCache)
		if n.now < p.truth.growsUntil {
			rate += p.Rate
		}
	}
	rate = max(rate, n.oracle.fastest(n.now, takes))
	left -= moved(rate, takes)
	if left >= n.target() {
		n.breach(NeedlessEnd, fmt.Sprintf("%s %s, which held %v, though %v would be left of a target of %v",
			how, victim.object.Name, victim.Held(), left, n.target()))
	}
}

// willFree returns what a pod that is ending already will free within some time. An eviction, which is graceful, can
// also wait for the pods whose own grace period ends within a minute.
func (n *Node) willFree(p *Pod, within time.Duration, graceful bool) units.Bytes {
	endsSoon := p.object.Terminating && p.endAt-n.now < time.Minute
	willBeRemoved := p.killed && (p.object.Terminating || !p.Restarts)
	switch {
	case graceful && endsSoon, within == removalTakes && willBeRemoved:
		return p.Held()
	case p.killed:
		return min(p.heap, moved(exitRate, within))
	}
	return 0
}

// judgeCache is due at each tick. Those are fine for as long as any cache is missing.
func (n *Node) judgeCache() {
	for _, p := range n.memory.services {
		p.truth.lacking += tick
		if p.missing <= p.Uses.Share(mostMissing) {
			p.truth.lacking = 0
		}
		if p.truth.lacking > longestMissing {
			p.truth.lacking = 0
			n.breach(CacheStripped, fmt.Sprintf("%s lacks %v of %v", p.object.Name, p.missing, p.Uses))
		}
	}
}
