package fleet

import "time"

// These say how often something happens.
const (
	// These happen to each replica.
	rolloutEvery     = Day
	cpuBurstEvery    = 2 * time.Hour
	memoryBurstEvery = 2 * Day
	// These happen to each node.
	agentDiesEvery = Week / 2
	drainEvery     = Week
	// At a scale-up, a pool gets one more replica for every two of its nodes.
	scaleUpEvery = 3 * time.Hour
)

// drainTakes is how long a node stays cordoned.
const drainTakes = 10 * time.Minute

func (f *fleet) makeEvents() {
	for _, n := range f.nodes {
		n.changeServices()
		if n.agent != nil && f.happens(agentDiesEvery) {
			n.killAgent(between(f, step, 4*time.Hour))
		}
		if f.happens(drainEvery) && !f.NoDrains {
			n.drain()
		}
	}
	for pool, nodes := range f.pools {
		if !f.happens(scaleUpEvery) {
			continue
		}
		lasts := between(f, 20*time.Minute, 3*time.Hour)
		for range (len(nodes) + 1) / 2 {
			s := f.newService(pool)
			s.lasts = lasts
			s.pinned = false
			f.createPodOf(s)
		}
	}
}

func (n *node) changeServices() {
	// toOne returns a replica about once in a span for each that the node has.
	toOne := func(every time.Duration) *pod {
		if n.services == 0 || !n.happens(every/time.Duration(n.services)) {
			return nil
		}
		n.wake()
		return n.anyService()
	}
	if p := toOne(rolloutEvery); p != nil && p.service.lasts == 0 {
		n.replace(p)
	}
	if p := toOne(cpuBurstEvery); p != nil {
		p.service.cpuBurst = n.now + between(n.fleet, step, 15*time.Minute)
	}
	if p := toOne(memoryBurstEvery); p != nil {
		p.service.memoryBurst = n.now + between(n.fleet, step, 30*time.Minute)
	}
}

// drain cordons the node and evicts its pods, as an upgrade does.
func (n *node) drain() {
	n.object.Spec.Unschedulable = true
	n.uncordon = n.now + drainTakes
	for _, p := range n.pods {
		switch {
		case p.object.Terminating:
		case p.service != nil:
			n.replace(p)
		case p.job != nil:
			n.lose(p, Drained, jobGrace)
		}
	}
	n.wake()
}
