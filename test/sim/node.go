package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// step is the most time that passes at once while memory moves.
	step = 10 * time.Millisecond
	// tick is the agent's interval, and coarseTick stands in for it while nothing changes.
	tick, coarseTick = time.Second, time.Minute
	// settle is how long ticks stay fine after a change. It outlasts the wait before an eviction.
	settle = 12 * time.Second
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// Protection is a set of the ways in which the agent acts.
type Protection int

// These are the protections, each of which a test can take away.
const (
	Kills Protection = 1 << iota
	Bounds
	// Reclaim probes and reclaims the services' cache. Without it the agent goes by the kernel's lists.
	Reclaim
	// ExitRates follows a victim's exit. Without it, all that a victim holds counts as freed at once.
	ExitRates
	// LooksAtBounds raises bounds between two ticks.
	LooksAtBounds
	Evictions
	QuotaCuts
	QuotaRaises
	DiskBounds
	DiskRaises
	// HeldMemory reports what each pod holds. Without it the offer goes by what they ask for.
	HeldMemory
	// SlotOffers is the third resource. Without it pods ask for no slot.
	SlotOffers
	// Ceilings lowers the offers after a pod was killed or evicted.
	Ceilings
)

// Options describe a node and its agent.
type Options struct {
	Size    Size
	Cgroups cgroups.Version
	Seed    uint64
	// Offers is set if the node offers batch resources.
	Offers bool
	// Headroom is the agent's setting.
	Headroom units.MemoryAmount
	Without  Protection
}

func (o Options) has(p Protection) bool { return o.Without&p == 0 }

// Node is the model of one node with its agent.
type Node struct {
	Options
	Outcome Outcome

	random *rand.Rand
	now    time.Duration
	pods   []*Pod
	// leftover is the cache of the pods that have gone.
	leftover cache
	// thrashing is set if the kernel had to drop cache in the last step.
	thrashing bool
	// script holds what is to happen later, the earliest first.
	script []scripted

	// Ticks are fine for memory until memoryBusy, and for all parts until allBusy.
	memoryBusy, allBusy time.Duration
	lastTick            time.Duration
	moving              bool

	memory    memoryPart
	cpu       cpuPart
	disk      diskPart
	cluster   clusterPart
	kubelet   kubelet
	scheduler scheduler
	oracle    oracle
}

type scripted struct {
	at time.Duration
	do func()
}

// NewNode returns an empty node.
func NewNode(o Options) *Node {
	n := &Node{Options: o, random: rand.New(rand.NewPCG(o.Seed, uint64(o.Size.Memory)))}
	n.Outcome.LeastFree = o.Size.Memory
	n.memory = newMemoryPart(o)
	n.cpu = newCPUPart(o)
	n.cluster = newClusterPart(o)
	n.kubelet.nextLook = n.between(0, kubeletLook)
	return n
}

func (n *Node) clock() time.Time { return epoch.Add(n.now) }

func (n *Node) between(least, most time.Duration) time.Duration {
	return least + time.Duration(n.random.Int64N(int64(most-least)))
}

// After has something happen later.
func (n *Node) After(d time.Duration, do func()) {
	at := n.now + d
	i, _ := slices.BinarySearchFunc(n.script, at, func(s scripted, at time.Duration) int { return int(s.at - at) })
	n.script = slices.Insert(n.script, i, scripted{at: at, do: do})
}

// markChange keeps the ticks of all parts fine for a while.
func (n *Node) markChange() {
	n.allBusy = n.now + settle
	n.memoryBusy = n.allBusy
}

// Run lets time pass. While nothing moves, the model leaps from tick to tick.
func (n *Node) Run(d time.Duration) {
	for end := n.now + d; n.now < end; {
		activity := n.currentActivity()
		if activity.moving && !n.moving {
			// This is the worst case: the agent has looked just before, and now waits for as long as its plan allows.
			n.look(false)
		}
		n.moving = activity.moving
		if activity.rereading {
			n.memoryBusy = max(n.memoryBusy, n.now+2*tick)
		}
		next := min(end, activity.nextChange, n.nextEvent())
		n.advance(next-n.now, activity)
		n.now = next
		n.act()
	}
}

func (n *Node) nextTick() time.Duration {
	if n.now >= n.memoryBusy && !n.moving {
		return max(n.lastTick+coarseTick, n.now)
	}
	nextWholeTick := (n.now + tick - 1).Truncate(tick)
	return max(n.lastTick+tick, nextWholeTick)
}

func (n *Node) nextEvent() time.Duration {
	next := min(n.nextTick(), n.memory.reclaimedAt)
	if len(n.script) > 0 {
		next = min(next, n.script[0].at)
	}
	if n.moving {
		next = min(next, n.now+step, n.memory.nextLook)
	}
	if n.moving || n.now < n.memoryBusy {
		next = min(next, n.kubelet.nextLook)
	}
	return max(next, n.now)
}

// act does all that is due.
func (n *Node) act() {
	if n.moving {
		n.memoryBusy = n.now + settle
	}
	n.followPods()
	n.lookAsKubelet()
	n.finishReclaim()
	switch {
	case n.now >= n.nextTick():
		n.lastTick = n.now
		n.look(true)
		n.judgeCache()
		if n.now <= n.allBusy || n.now-n.cluster.reported >= coarseTick {
			n.report()
			n.schedule()
		}
	case n.moving && n.now >= n.memory.nextLook:
		n.look(false)
	}
	for len(n.script) > 0 && n.script[0].at <= n.now {
		do := n.script[0].do
		n.script = n.script[1:]
		do()
	}
}
