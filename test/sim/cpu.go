package sim

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/internal/resource/cpu"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// By followsWithin after a change, the quotas must have followed it.
	followsWithin = 10 * time.Second
	// Without the idle class, quotas alone keep the node at its target. They may be off by quotaSlack of the node.
	quotaSlack units.Percent = 5
	// Each pod's quota is a quarter above its use, so BE work gets at least leastUse of what it could.
	leastUse units.Percent = 75
)

// cpuPart drives the CPU policy. BE pods get only what services leave. The kernel with cgroup v2 has the idle class,
// and the one with v1 has not.
type cpuPart struct {
	settings policy.Settings
	state    policy.State
	seen     policy.Observation
	// containers has one for each pod of the observation.
	containers []policy.Container
	batch      []*Pod

	// services is their load. steadySince is when that, or what BE pods want, last changed.
	services, wanted units.Millicores
	steadySince      time.Duration
}

func newCPUPart(o Options) cpuPart {
	can := policy.Platform{Writable: true, KernelIdle: o.Cgroups == cgroups.V2, Runtime: true}.Capabilities(true, true)
	settings := can.Resolve(cpu.DefaultSettings().Policy)
	settings.Interval = tick
	return cpuPart{settings: settings}
}

// LoadCPU sets what the services use between them.
func (n *Node) LoadCPU(load units.Percent) {
	n.cpu.services = load.Of(n.Size.CPU())
	n.cpu.steadySince = n.now
	n.markChange()
}

// shareCPU gives each running BE pod what it wants, within its quota and in proportion if that is more than is left.
func (n *Node) shareCPU() (use units.Millicores) {
	c := &n.cpu
	c.batch = c.batch[:0]
	var wanted, allowed units.Millicores
	for _, p := range n.pods {
		if p.Service || !p.runs(n.now) {
			continue
		}
		c.batch = append(c.batch, p)
		p.cpuUse = min(p.CPU, units.Tightest(p.quota, n.Size.CPU()))
		c.steadySince = max(c.steadySince, p.startAt)
		wanted += p.CPU
		allowed += p.cpuUse
	}
	left := n.Size.CPU() - c.services
	for _, p := range c.batch {
		if allowed > left {
			p.cpuUse = p.cpuUse * left / allowed
		}
		use += p.cpuUse
	}
	if wanted != c.wanted {
		c.wanted = wanted
		c.steadySince = n.now
		n.markChange()
	}
	if n.now-c.steadySince >= followsWithin {
		n.judgeCPU(use)
	}
	return use
}

func (n *Node) judgeCPU(use units.Millicores) {
	c := &n.cpu
	slack := quotaSlack.Of(n.Size.CPU())
	room := max(c.settings.Target.Of(n.Size.CPU())-c.services, 0)
	minimums := policy.Minimum(c.settings, n.Size.CPU(), len(c.batch)) * units.Millicores(len(c.batch))
	if use > room+minimums+slack {
		n.breach(QuotaTooHigh, fmt.Sprintf("services leave %v below the target, and BE pods use %v", room, use))
	}
	if could := min(room, c.wanted); use < leastUse.Of(could)-slack {
		n.breach(QuotaTooLow, fmt.Sprintf("BE pods could have %v, and get %v", could, use))
	}
}

// tickCPU observes one second, which is as good as any other of a coarse tick.
func (n *Node) tickCPU() stats.CPU {
	c := &n.cpu
	use := n.shareCPU()
	n.observeCPU()
	plan := policy.Decide(c.settings, c.seen, c.state)
	c.state = plan.State
	for i, p := range c.batch {
		quota := plan.Pods[i].Quotas[0]
		cuts := quota < p.quota && n.has(QuotaCuts)
		raises := quota > p.quota && n.has(QuotaRaises)
		if cuts || raises {
			p.quota = quota
		}
	}
	return n.reportCPU(plan, use)
}

// observeCPU admits the new pods, and fills in the observation.
func (n *Node) observeCPU() {
	c := &n.cpu
	size := n.Size.CPU()
	c.seen = policy.Observation{
		Elapsed: tick, Node: size, Measured: true, Pool: size, Others: c.services, Pods: c.seen.Pods[:0],
	}
	c.containers = append(c.containers[:0], make([]policy.Container, len(c.batch))...)
	for i, p := range c.batch {
		fresh := p.quota == 0
		if fresh {
			p.quota = policy.Minimum(c.settings, size, len(c.batch))
		}
		throttled := p.CPU > p.quota && p.cpuUse >= p.quota
		c.containers[i] = policy.Container{
			ID: p.object.Name, Use: p.cpuUse, Throttled: throttled, Quota: p.quota, Fresh: fresh,
		}
		c.seen.Pods = append(c.seen.Pods, policy.Pod{
			ID:          p.object.Name,
			Use:         p.cpuUse,
			Runnable:    p.cpuUse < p.CPU,
			Awake:       p.CPU > 0,
			Terminating: p.object.Terminating,
			Priority:    p.object.Priority,
			Request:     p.BatchCPU,
			Containers:  c.containers[i : i+1],
		})
	}
}

func (n *Node) reportCPU(plan policy.Plan, use units.Millicores) stats.CPU {
	c := &n.cpu
	size := n.Size.CPU()
	load := &stats.Load{Total: (c.services + use).PercentOf(size), HP: c.services.PercentOf(size), BE: use.PercentOf(size)}
	report := stats.CPU{
		Target:   c.settings.Target,
		Size:     size,
		Pool:     size,
		Budget:   plan.Budget,
		Feedback: plan.Feedback,
		Load:     load,
		Pods:     make([]stats.Pod, len(c.batch)),
	}
	for i, p := range c.batch {
		report.Pods[i] = stats.Pod{
			Namespace: p.object.Namespace, Name: p.object.Name, Use: p.cpuUse, Starved: plan.Pods[i].Starved,
		}
	}
	policy.Summarize(&report, 0)
	return report
}
