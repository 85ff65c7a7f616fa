package sim

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// answerWithin is how long ticks stay fine after cache was reclaimed, so that refaults are seen.
const answerWithin = 6 * time.Second

// actions are in order, from the mildest.
var actions = []memstats.Action{memstats.None, memstats.Confine, memstats.Close, memstats.Killing}

// memoryPart drives the memory policy as its package's documentation says, and as the agent's part does.
type memoryPart struct {
	settings policy.Settings
	seen     policy.Observation
	plan     policy.Plan
	chooser  policy.CacheChooser
	// batch and services hold the pods of the last observation, in its order.
	batch, services []*Pod
	nextLook        time.Duration
	// action is the strongest since the last report, as an index into actions.
	action int
	// asked is reclaimed at reclaimedAt.
	asked       []request
	reclaimedAt time.Duration
	// runtimeFree is when the runtime has made the kills that it was given.
	runtimeFree time.Duration
}

// request has no pod if it is for what ended pods have left.
type request struct {
	from   *Pod
	amount units.Bytes
}

// knownPod is what the agent remembers of a pod.
type knownPod struct {
	exit   *policy.Exit
	pinned policy.Pinned
	probe  policy.Probe
}

func newMemoryPart(o Options) memoryPart {
	return memoryPart{settings: policy.Settings{Headroom: o.Headroom, Offered: o.Offers}, reclaimedAt: never}
}

// look observes, decides and acts.
func (n *Node) look(atTick bool) {
	m := &n.memory
	n.observe()
	before := m.plan.Action()
	m.plan = policy.Decide(m.settings, m.seen, m.plan.State)
	m.nextLook = n.now + m.plan.Wait + lateLook

	action := m.plan.Action()
	m.action = max(m.action, slices.Index(actions, action))
	opensOrCloses := (action == memstats.Close) != (before == memstats.Close)
	if opensOrCloses {
		n.markChange()
	}
	if n.has(Kills) {
		for _, i := range m.plan.Kill {
			n.killForMemory(m.batch[i])
		}
	}
	if n.has(Bounds) && (atTick || n.has(LooksAtBounds)) {
		n.confine(atTick)
	}
	if m.reclaimedAt == never {
		n.ask()
	}
}

func (n *Node) observe() {
	m := &n.memory
	m.seen = policy.Observation{
		Node: policy.Node{
			CPUs:        int64(n.Size.Cores),
			Allocatable: n.Size.Allocatable(),
			All:         n.usage(),
			// The rest of the machine is never short.
			Available: n.Size.Memory,
			Unused:    n.Size.Memory,
		},
		Now:        n.clock(),
		Pods:       m.seen.Pods[:0],
		Services:   m.seen.Services[:0],
		HardBounds: n.Cgroups == cgroups.V1,
		CanReclaim: n.has(Reclaim),
	}
	m.batch = m.batch[:0]
	m.services = m.services[:0]
	for _, p := range n.pods {
		if p.Service {
			n.observeService(p)
		} else {
			n.observeBatchPod(p)
		}
	}
}

func (n *Node) observeService(p *Pod) {
	m := &n.memory
	seen := policy.Service{Use: p.use(), Entitled: cmp.Or(p.Limit, units.NoLimit), Probe: &p.known.probe}
	m.services = append(m.services, p)
	m.seen.Services = append(m.seen.Services, seen)
}

func (n *Node) observeBatchPod(p *Pod) {
	m := &n.memory
	n.followExit(p)
	seen := policy.Pod{
		Use:      p.use(),
		Priority: p.object.Priority,
		Reserved: p.Request,
		Asked:    max(p.Request, p.BatchMemory),
		Ran:      max(n.now-p.startAt, 0),
		Exit:     p.known.exit,
		Pinned:   p.known.pinned.Amount,
		Awaited:  p.known.pinned.Awaited(n.clock()),
	}
	if p.known.exit != nil && !n.has(ExitRates) {
		m.seen.All.Anon -= p.heap
		seen.Use.Anon = 0
	}
	m.batch = append(m.batch, p)
	m.seen.Pods = append(m.seen.Pods, seen)
}

func (n *Node) followExit(p *Pod) {
	known := &p.known
	known.pinned.Amount = min(known.pinned.Amount, p.tmpfs)
	if known.exit == nil {
		return
	}
	n.memory.seen.Freed += known.exit.Advance(n.clock(), p.heap)
	if p.heap == 0 {
		known.exit = nil
	}
}

// killForMemory goes through the runtime on cgroup v1, which makes one kill at a time on each CPU.
func (n *Node) killForMemory(p *Pod) {
	m := &n.memory
	n.judgeEnd(p, "the agent killed", false)
	n.Outcome.Kills++
	n.Outcome.Lost += p.Held()
	p.known.pinned.Kill(n.clock(), p.tmpfs)
	p.known.exit = n.memory.plan.NewExit(n.clock(), p.heap)

	delay := cgroupKill
	if n.Cgroups == cgroups.V1 {
		m.runtimeFree = max(m.runtimeFree, n.now) + runtimeKill/time.Duration(n.Size.Cores)
		delay = max(m.runtimeFree-n.now, runtimeKill)
	}
	n.kill(p, delay)
	n.disrupt(p)
}

// confine sets the bounds that are due. A victim gets no more room.
func (n *Node) confine(atTick bool) {
	m := &n.memory
	for i, p := range m.batch {
		seen := &m.seen.Pods[i]
		due := atTick || m.plan.Bounds.Urgent(*seen, p.bound)
		if !due || p.known.exit != nil {
			continue
		}
		if bound := m.plan.Bounds.For(*seen, p.bound); bound != p.bound {
			p.bound = bound
			p.truth.stalled = 0
			p.dropCache(max(p.Held()+p.cache.total()-bound, 0))
		}
	}
}

func (n *Node) ask() {
	m := &n.memory
	var sum units.Bytes
	for _, r := range m.chooser.Choose(m.settings, m.seen, m.plan) {
		asked := request{amount: r.Amount}
		if r.From >= 0 {
			asked.from = m.services[r.From]
		}
		m.asked = append(m.asked, asked)
		sum += r.Amount
	}
	if len(m.asked) > 0 {
		m.reclaimedAt = n.now + sum.At(units.Bytes(reclaimRate))
		n.memoryBusy = max(n.memoryBusy, m.reclaimedAt+answerWithin)
	}
}

// finishReclaim drops the cache that was asked for. What ended pods have left can only be asked of their parent, and
// the kernel then takes from the live pods too.
func (n *Node) finishReclaim() {
	m := &n.memory
	if n.now < m.reclaimedAt {
		return
	}
	for _, r := range m.asked {
		if r.from != nil {
			r.from.dropCache(r.amount)
		} else {
			n.reclaimFromAll(r.amount)
		}
	}
	m.asked = m.asked[:0]
	m.reclaimedAt = never
}

func (n *Node) reportMemory() *memstats.Figures {
	m := &n.memory
	report := &memstats.Figures{Use: new(m.plan.Use), Action: actions[m.action], Evict: m.plan.Evict}
	m.action = 0
	if n.has(HeldMemory) {
		report.Held = make(map[types.UID]units.Bytes, len(m.batch))
		for _, p := range m.batch {
			report.Held[p.object.UID] = p.Held()
		}
	}
	if m.plan.Use.Shortfall == 0 {
		return report
	}
	for _, i := range m.plan.EvictionOrder(m.seen.Pods) {
		p, seen := m.batch[i], m.seen.Pods[i]
		victim := memstats.Victim{
			Namespace: p.object.Namespace, Name: p.object.Name, UID: p.object.UID, Held: seen.Use.Held(), Asked: seen.Asked,
		}
		report.Victims = append(report.Victims, victim)
		if p.known.pinned.Stuck(n.clock()) {
			report.Pinned = append(report.Pinned, victim)
		}
	}
	return report
}
