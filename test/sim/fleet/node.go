package fleet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// cpuTarget is the agent's default. BE pods get what services leave below it.
	cpuTarget units.Percent = 95
	// awakeFor is how long a node is looked at in every step after a change.
	awakeFor = 3 * step
)

// node is one machine, with its kubelet.
type node struct {
	*fleet
	Pool
	object corev1.Node
	pods   []*pod
	// requested is by all but BE pods, and asked by those. offered is what the Node has of the batch resources.
	requested, asked, offered amounts
	services                  int

	// agent is nil from agentDied until agentReturns.
	agent                   *agent
	agentDied, agentReturns time.Duration
	uncordon                time.Duration

	// It was last looked at at last, and next is at due. It is looked at in every step until awake.
	last, due, awake time.Duration
	// hp and be are the use of the two classes since last.
	hp, be amounts
}

func (f *fleet) newNode(name string, pool Pool) *node {
	n := &node{fleet: f, Pool: pool}
	n.object.Name = name
	n.object.Status.Capacity = corev1.ResourceList{}
	n.object.Status.Allocatable = n.object.Status.Capacity
	n.setResource(corev1.ResourcePods, int64(pool.Pods))
	// The agent's own pod takes a slot, whether it runs or not.
	own := f.newPod("gleaner", podtracker.HP)
	own.object.Owner.Kind = "DaemonSet"
	n.bind(own)
	return n
}

// wake has the node looked at now, and in every step for a while.
func (n *node) wake() {
	n.due = min(n.due, n.now)
	n.awake = n.now + awakeFor
}

func (n *node) bind(p *pod) {
	p.started = n.now + between(n.fleet, 2*time.Second, 40*time.Second)
	p.object.Placed = n.clock()
	n.pods = append(n.pods, p)
	n.count(p, 1)
	n.wake()
}

// count adds a pod to the sums that the scheduler goes by, or with -1 takes it off.
func (n *node) count(p *pod, sign int64) {
	sum := &n.requested
	if p.job != nil {
		sum = &n.asked
	} else if p.service != nil {
		n.services += int(sign)
	}
	sum.cpu += units.Millicores(sign) * (p.object.Request + p.object.BatchCPU)
	sum.memory += units.Bytes(sign) * (p.object.MemoryRequest + p.object.BatchMemory)
	sum.slots += units.Pods(sign)
}

func (n *node) terminate(p *pod, grace time.Duration) {
	p.object.Terminating = true
	p.object.Ready = false
	p.ends = min(p.ends, n.now+grace)
	n.wake()
}

// lose ends a BE pod before its work is done.
func (n *node) lose(p *pod, cause Cause, grace time.Duration) {
	if !p.object.Terminating {
		loss := n.outcome.Lost[cause]
		n.outcome.Lost[cause] = Loss{loss.Pods + 1, loss.Work + p.work}
		p.object.Disrupted = n.has(Ceilings)
		n.retry(p.job)
	}
	n.terminate(p, grace)
}

// advance brings the node up to now.
func (n *node) advance() {
	n.account()
	n.removeEnded()
	if n.now >= n.uncordon {
		n.object.Spec.Unschedulable = false
	}
	n.measure()
	n.runAgent()
	n.evictAsKubelet()
	n.last = n.now
	n.due = n.nextLook()
}

// account books the use since the last look.
func (n *node) account() {
	span := n.now - n.last
	o := &n.outcome
	o.CPU.All += cpuTime(n.CPU, span)
	o.CPU.Services += cpuTime(n.hp.cpu, span)
	o.CPU.BE += cpuTime(n.be.cpu, span)
	o.Memory.All += n.Memory.For(span)
	o.Memory.Services += n.hp.memory.For(span)
	o.Memory.BE += n.be.memory.For(span)
	for _, p := range n.pods {
		p.work += cpuTime(p.use, span)
	}
}

func (n *node) removeEnded() {
	n.pods = slices.DeleteFunc(n.pods, func(p *pod) bool {
		done := p.job != nil && !p.object.Terminating && p.work >= p.job.work
		if !done && n.now < p.ends {
			return false
		}
		n.count(p, -1)
		switch {
		case p.job != nil:
			p.job.placed[n]--
		case p.service != nil && p.service.pinned:
			n.createPodOf(p.service)
		}
		if done {
			n.outcome.Completed++
		}
		return true
	})
}

// measure finds what each pod uses now. BE pods share the CPU that services leave, by what they want.
func (n *node) measure() {
	n.hp, n.be = amounts{}, amounts{}
	daylight := sun(n.now)
	var wanted units.Millicores
	for _, p := range n.pods {
		n.measurePod(p, daylight)
		if p.job != nil {
			wanted += p.use
		} else {
			n.hp.cpu += p.use
			n.hp.memory += p.held
		}
	}
	left := max(cpuTarget.Of(n.CPU)-n.hp.cpu, 0)
	for _, p := range n.pods {
		if p.job == nil {
			continue
		}
		if wanted > left {
			p.use = p.use * left / wanted
		}
		n.be.cpu += p.use
		n.be.memory += p.held
	}
}

// measurePod sets what a pod holds, and the CPU that it wants.
func (n *node) measurePod(p *pod, daylight float64) {
	runs := p.runs(n.now)
	if runs && !p.object.Ready && !p.object.Terminating {
		p.object.Ready = true
		p.object.ReadySince = n.clock()
		p.object.Containers = []podtracker.Container{{ID: "main"}}
	}
	switch {
	case runs && p.service != nil:
		p.use, p.memory = p.service.demand(n.now, daylight)
	case runs && p.job != nil && !p.object.Terminating:
		p.use = p.job.wants
	default:
		p.use = 0
	}
	p.held = p.memory.Times(p.grown(n.now))
}

// evictAsKubelet is all that protects a node whose agent is dead. It takes the BE pods that hold most.
func (n *node) evictAsKubelet() {
	for n.be.memory > 0 && n.hp.memory+n.be.memory > n.Memory {
		var largest *pod
		for _, p := range n.pods {
			if p.job != nil && (largest == nil || p.held > largest.held) {
				largest = p
			}
		}
		n.kill(largest, EvictedByKubelet)
	}
}

// kill frees a pod's memory at once. Its place is free at the next step.
func (n *node) kill(p *pod, cause Cause) {
	n.lose(p, cause, 0)
	n.be.memory -= p.held
	p.held = 0
}

func (n *node) nextLook() time.Duration {
	next := n.now + quietStep
	for _, p := range n.pods {
		switch {
		case p.object.Terminating || n.now < p.started+step:
			return n.now + step
		case p.job != nil && p.use > 0:
			left := float64(p.job.work-p.work) / float64(cpuTime(p.use, time.Second))
			next = min(next, n.now+time.Duration(min(left, quietStep.Seconds())*float64(time.Second)))
		}
	}
	if n.now < n.awake {
		return n.now + step
	}
	return next
}
