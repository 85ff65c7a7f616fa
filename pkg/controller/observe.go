package controller

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// Without pressure information nothing says whether a pod is waiting for a CPU. It is taken to be
// if others fill the CPUs, and it is starting or has lately run for a time slice. The odd timer of a
// sleeping program takes far less than that.
const (
	crowded   units.Percent = 85
	timeSlice               = time.Millisecond
	lately                  = 30 * time.Second
)

// Against kubepods, the node's daemons are sure of half a CPU to one CPU, whatever its size. Those that
// use more than busySystem may be near that, and want more.
const busySystem units.Millicores = 300

// reading is what one pass over the BE pods' cgroups found.
type reading struct {
	pods  []policy.Pod
	order []placed
	// pool is the CPUs that BE containers share. It is empty if that is unknown.
	pool cpuset.CPUSet
	// shared is the list of CPUs that this pass last read and added to the pool, or "".
	shared string
	// use is of all BE pods, and exclusiveUse the part of it outside the pool.
	use, exclusiveUse units.Millicores
}

// placed ties an element of an observation to the pod and containers that it came from.
type placed struct {
	*pod
	containers []*container
}

func (c *Controller) observe(now time.Time) (policy.Observation, *stats.Load, []placed) {
	elapsed := now.Sub(c.lastTick)
	c.lastTick = now
	if elapsed > c.config.Settings.Interval*3/2 {
		c.counters.LateTicks++
	}
	loads, err := c.config.Load.Sample(now)
	podsUsed, podsKnown := c.podsUsage.advance(c.kubepods.Usage())
	be := c.readPods(elapsed, err == nil && !slices.ContainsFunc(loads, overHalfTaken))
	seen := policy.Observation{Elapsed: elapsed, Node: c.nodeSize(), Pods: be.pods, Services: c.readServices(elapsed)}
	if err != nil && !c.blind {
		c.log.Warn("the node's load is unknown; quotas will not grow", "error", err)
	}
	if c.blind = err != nil; c.blind {
		return seen, nil, be.order
	}

	var busy, stolen, poolTaken units.Millicores
	for _, load := range loads {
		busy, stolen = busy+load.Busy, stolen+load.Stolen
		if !load.Isolated && (be.pool.IsEmpty() || be.pool.Contains(load.ID)) {
			seen.Pool += units.Core
			poolTaken += load.Busy + load.Stolen
		}
	}
	seen.Measured, seen.Others = true, max(poolTaken-(be.use-be.exclusiveUse), 0)
	for i, p := range be.order {
		if seen.Pods[i].Guessed {
			seen.Pods[i].Runnable = seen.Others >= crowded.Of(seen.Pool) && (!p.spec.Ready || p.ranLately >= timeSlice)
		}
	}

	// The kernel counts for cgroups and for CPUs in different ways, so the parts are fitted into the whole.
	beUse, inPods := min(be.use, busy), busy
	if podsKnown {
		inPods = min(max(units.Rate(podsUsed, elapsed), beUse), busy)
	}
	seen.Unprotected = !podsKnown || busy-inPods > busySystem || c.mix.outranking || !c.config.Settings.MixedGuard && c.mix.borrowing
	whole := units.Millicores(len(loads)) * units.Core
	return seen, &stats.Load{
		Total: busy.PercentOf(whole), BE: beUse.PercentOf(whole), HP: (inPods - beUse).PercentOf(whole),
		System: (busy - inPods).PercentOf(whole), Stolen: stolen.PercentOf(whole),
	}, be.order
}

func overHalfTaken(load units.Load) bool { return load.Busy+load.Stolen > units.Core/2 }

// readPods reads the BE pods' counters. A use that cannot be read counts as none, which books it
// to other work and so can only lower the budget. roomy says that no CPU was more than half taken.
func (c *Controller) readPods(elapsed time.Duration, roomy bool) reading {
	r := reading{pods: make([]policy.Pod, 0, len(c.pods)), order: make([]placed, 0, len(c.pods))}
	// The pods' lists of containers are cut from these two.
	containers, observed := make([]*container, 0, c.pooled), make([]policy.Container, 0, c.pooled)
	c.journal.Sync()
	for turn, p := range c.byName() {
		if p.group == nil || p.spec.Class != podtracker.BE || c.unenforceable(p) != "" {
			p.usage, p.waited = counter{}, counter{} // What it uses meanwhile belongs to no later tick.
			continue
		}
		c.followWrites(p.group, turn)
		used, known := p.usage.advance(p.group.Usage())
		p.use = units.Rate(used, elapsed)
		kept := max(1-elapsed.Seconds()/lately.Seconds(), 0)
		p.ranLately = min(time.Duration(kept*float64(p.ranLately))+used, 3*timeSlice)
		r.use += p.use
		slept := known && used == 0
		waited, pressureKnown := p.readWaited(slept && roomy)
		seen := policy.Pod{
			ID: p.id, Use: p.use, Runnable: waited > elapsed/2, Guessed: !pressureKnown,
			Terminating: p.spec.Terminating, Burstable: p.spec.QoS == corev1.PodQOSBurstable,
		}
		at := placed{pod: p}
		p.readCeiling()

		first := len(containers)
		for _, k := range p.containers {
			if k.name == "" || k.exited {
				continue
			}
			if !known {
				k.usage, k.throttles = counter{}, counter{}
			}
			c.followWrites(k.group, turn)
			k.readUse(elapsed, slept)
			if c.addToPool(&r, p, k, slept); k.exclusive {
				r.exclusiveUse += k.use
				continue
			}
			containers = append(containers, k)
			observed = append(observed, policy.Container{
				ID: k.id, Use: k.use, Throttled: k.throttled, Limit: p.limitOf(k), Quota: k.quota, Fresh: c.cycle < k.freshUntil,
			})
		}
		at.containers, seen.Containers = slices.Clip(containers[first:]), slices.Clip(observed[first:])
		r.pods, r.order = append(r.pods, seen), append(r.order, at)
	}
	return r
}

// addToPool adds a container's CPUs to the pool, unless they are its own. The shared CPUs change
// for all containers together, so a sleeper that had the list just read from another is not read.
func (c *Controller) addToPool(r *reading, p *pod, k *container, slept bool) {
	inPool := func() bool { return r.shared != "" && k.group.LastCPUs() == r.shared }
	if slept && p.spec.QoS != corev1.PodQOSGuaranteed && inPool() {
		return
	}
	cpus := c.readCPUs(p, k)
	if k.exclusive || cpus.IsEmpty() || inPool() {
		return
	}
	if !cpus.IsSubsetOf(r.pool) {
		r.pool = r.pool.Union(cpus)
	}
	r.shared = k.group.LastCPUs()
}

// readWaited spares the reading for a pod that did not run although every CPU had room: it had no work.
func (p *pod) readWaited(noWork bool) (time.Duration, bool) {
	if noWork && p.waited.valid {
		return 0, true
	}
	return p.waited.advance(p.group.Waited())
}

func (p *pod) readCeiling() {
	if own, err := p.group.Bandwidth(); err == nil {
		p.ceiling = own.Limit()
	}
}

func (k *container) readUse(elapsed time.Duration, podSlept bool) {
	k.use, k.throttled = 0, false
	if podSlept && k.usage.valid {
		return
	}
	used, _ := k.usage.advance(k.group.Usage())
	throttling, err := k.group.Throttling()
	throttles, _ := k.throttles.add(throttling.Throttled, err)
	k.use, k.throttled = units.Rate(used, elapsed), throttles > 0
}

// readCPUs returns where a container may run, and notes whether those CPUs are its own. The CPU
// manager gives them to containers of Guaranteed pods that request whole CPUs.
func (c *Controller) readCPUs(p *pod, k *container) cpuset.CPUSet {
	cpus, err := k.group.CPUs()
	if err != nil || p.spec.QoS != corev1.PodQOSGuaranteed {
		return cpus
	}
	spec, _ := p.specOf(k)
	all, err := c.kubepods.CPUs()
	k.exclusive = err == nil && spec.Request > 0 && spec.Request == units.Millicores(cpus.Size())*units.Core && cpus.Size() < all.Size()
	return cpus
}

// assign hands the plan to the pods and containers that it was made for.
func (c *Controller) assign(order []placed) {
	for i, at := range order {
		plan := c.plan.Pods[i]
		if plan.Starved && !at.starved {
			c.counters.Starvations++
			c.log.Debug("a starved pod gets relief", "pod", at.name())
		}
		at.relief, at.starved = plan.Relief, plan.Starved
		for j, k := range at.containers {
			k.quota = plan.Quotas[j]
		}
	}
}
