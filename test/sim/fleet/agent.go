package fleet

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/resource/cpu/cpustats"
	cpupolicy "gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/internal/resource/memory/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// agent is the real planner and memory policy. All that they know ends with it.
type agent struct {
	settings cluster.Settings
	planner  *cluster.Planner
	memory   policy.State
	probe    policy.Probe

	// These are kept only to be filled again. batch and seen have the same order.
	batch   []*pod
	seen    []policy.Pod
	objects []podtracker.Pod
}

func newAgent() *agent {
	a := &agent{settings: cluster.DefaultSettings(), planner: cluster.NewPlanner()}
	a.settings.BatchCPU, a.settings.BatchMemory, a.settings.NeedsPresence = true, true, true
	for team := range teams {
		a.settings.Eviction.Namespaces = append(a.settings.Eviction.Namespaces, fmt.Sprint("team-", team))
	}
	return a
}

func (n *node) killAgent(span time.Duration) {
	n.outcome.AgentDeaths++
	n.agent = nil
	n.agentDied = n.now
	n.agentReturns = n.now + span
	n.wake()
}

// runAgent is one tick. The kubelet reports an agent's end, and its start, a step late.
func (n *node) runAgent() {
	switch {
	case n.agent != nil:
		n.setResource(cluster.AgentResource, 1)
	case n.now >= n.agentReturns:
		n.agent = newAgent()
		n.wake()
	default:
		if n.now > n.agentDied && n.has(Presence) {
			n.setResource(cluster.AgentResource, 0)
			n.patch(map[corev1.ResourceName]*resource.Quantity{
				podtracker.BatchCPU: nil, podtracker.BatchMemory: nil, podtracker.BatchPods: nil,
			})
		}
		return
	}
	a := n.agent
	a.batch = a.batch[:0]
	a.objects = a.objects[:0]
	for _, p := range n.pods {
		a.objects = append(a.objects, p.object)
		if p.job != nil {
			a.batch = append(a.batch, p)
		}
	}
	record := &stats.Record{
		Time: n.clock(), Node: n.object.Name, Mode: string(controller.Enforce), Interval: quietStep,
		HPPods: len(n.pods) - len(a.batch), BEPods: len(a.batch),
	}
	record.Add(cpustats.Report(&stats.CPUFigures{CPU: n.reportCPU()}, false))
	memory := n.protectMemory()
	record.Add(memory.Report(false))
	labelChanged := a.planner.Take(record, a.settings, &n.object, a.objects)
	if labelChanged {
		n.outcome.Writes++
	}
	n.evict(memory.NewKills)
	n.keepOffers()
	if n.Watch != nil {
		n.Watch(record)
	}
}

func (n *node) reportCPU() stats.CPU {
	report := stats.CPU{
		Target: cpuTarget, Size: n.CPU, Pool: n.CPU, Pods: make([]stats.Pod, len(n.agent.batch)),
		Load: &stats.Load{
			Total: (n.hp.cpu + n.be.cpu).PercentOf(n.CPU), HP: n.hp.cpu.PercentOf(n.CPU), BE: n.be.cpu.PercentOf(n.CPU),
		},
	}
	for i, p := range n.agent.batch {
		report.Pods[i] = stats.Pod{Namespace: p.object.Namespace, Name: p.object.Name, Use: p.use}
	}
	cpupolicy.Summarize(&report, 0)
	return report
}

// protectMemory kills the policy's victims, and returns its report.
func (n *node) protectMemory() *memstats.Figures {
	a := n.agent
	a.seen = a.seen[:0]
	for _, p := range a.batch {
		a.seen = append(a.seen, policy.Pod{
			Use: cgroups.MemoryUse{Anon: p.held}, Asked: p.job.memory, Ran: max(n.now-p.started, 0),
		})
	}
	services := policy.Service{Use: cgroups.MemoryUse{Anon: n.hp.memory}, Entitled: units.NoLimit, Probe: &a.probe}
	seen := policy.Observation{
		Now: n.clock(), Pods: a.seen, Services: []policy.Service{services}, CanReclaim: true,
		Node: policy.Node{
			CPUs: int64(n.CPU / units.Core), Allocatable: n.Memory, Available: n.Memory, Unused: n.Memory,
			All: cgroups.MemoryUse{Anon: n.hp.memory + n.be.memory},
		},
	}
	plan := policy.Decide(policy.Settings{Offered: true}, seen, a.memory)
	a.memory = plan.State

	report := &memstats.Figures{Use: new(plan.Use), Action: plan.Action(), Evict: plan.Evict && len(plan.Kill) == 0}
	if n.has(HeldMemory) {
		report.Held = make(map[types.UID]units.Bytes, len(a.batch))
		for _, p := range a.batch {
			report.Held[p.object.UID] = p.held
		}
	}
	if plan.Use.Shortfall == 0 {
		return report
	}
	n.wake()
	// A real agent sees a threshold crossed within milliseconds, and here a whole step's growth has come at once. The plan
	// would take that for an emergency in which no exit is fast enough. So pods die in its order, up to the target.
	missing := plan.Use.Shortfall
	for _, i := range plan.EvictionOrder(a.seen) {
		p := a.batch[i]
		if len(plan.Kill) == 0 || missing <= 0 {
			report.Victims = append(report.Victims, p.victim())
			continue
		}
		missing -= p.held
		report.NewKills = append(report.NewKills, memstats.Kill{Victim: p.victim(), Time: n.clock(), Why: plan.Why()})
		n.kill(p, Killed)
	}
	return report
}

func (p *pod) victim() memstats.Victim {
	return memstats.Victim{
		Namespace: p.object.Namespace, Name: p.object.Name, UID: p.object.UID, Held: p.held, Asked: p.job.memory,
	}
}

// evict tells the planner of the tick's kills, and carries out its evictions.
func (n *node) evict(kills []memstats.Kill) {
	a := n.agent
	if n.has(Ceilings) {
		for _, kill := range kills {
			a.planner.Killed(kill.UID)
		}
	}
	for _, v := range a.planner.Evictions(a.settings.Eviction, a.objects) {
		cause := EvictedForCPU
		if v.ForShortfall() {
			cause = EvictedForMemory
		}
		i := slices.IndexFunc(a.batch, func(p *pod) bool { return p.object.UID == v.Pod.UID })
		n.lose(a.batch[i], cause, jobGrace)
		if n.has(Ceilings) {
			a.planner.Evicted(a.settings.Eviction, v)
		}
	}
}

func (n *node) keepOffers() {
	patch := n.agent.planner.Offers(&n.object)
	if len(patch) > 0 {
		n.outcome.Writes++
		n.patch(patch)
	}
	// A kubelet that restarted now would fail a pod.
	tooLittle := func(name corev1.ResourceName, asked int64) bool {
		offer, has := n.object.Status.Allocatable[name]
		return has && offer.Value() < asked
	}
	if tooLittle(podtracker.BatchCPU, int64(n.asked.cpu)) || tooLittle(podtracker.BatchMemory, int64(n.asked.memory)) ||
		n.has(SlotOffers) && tooLittle(podtracker.BatchPods, int64(n.asked.slots)) {
		n.outcome.Overdrawn++
	}
}

func (n *node) setResource(name corev1.ResourceName, amount int64) {
	n.object.Status.Capacity[name] = *resource.NewQuantity(amount, resource.DecimalSI)
}

func (n *node) patch(amounts map[corev1.ResourceName]*resource.Quantity) {
	list := n.object.Status.Capacity
	for name, amount := range amounts {
		delete(list, name)
		if amount != nil {
			list[name] = *amount
		}
	}
	value := func(name corev1.ResourceName) int64 { return list.Name(name, resource.DecimalSI).Value() }
	n.offered.cpu = units.Millicores(value(podtracker.BatchCPU))
	n.offered.memory = units.Bytes(value(podtracker.BatchMemory))
	n.offered.slots = units.Pods(value(podtracker.BatchPods))
}
