package cpu

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// Without pressure information nothing says whether a pod is waiting for a CPU. It may be if it is
	// starting, or has lately run for a time slice. The odd timer of a sleeping program takes far less than that.
	timeSlice = time.Millisecond
	lately    = 30 * time.Second
	// A pod that has not run for asleepAfter ticks is read at every sleeperTurns-th only, unless
	// [policy.MaySkipSleepers] is false or it may have woken.
	asleepAfter, sleeperTurns = 10, 10
	// recheckTicks is how often the controls of a pod that is awake are read, although no write to them was noted.
	recheckTicks = 30
)

// podUse is what a BE pod's counters show.
type podUse struct {
	usage, waited counter
	// unread is the time since they were read, and slept counts the readings in a row that found no use.
	unread time.Duration
	slept  int
	// demand is the use, and what it was kept from using but for its own limits.
	use, demand units.Millicores
	shortage    policy.Shortage
	// ranLately is CPU time that fades, from its cap to a time slice, in about half a minute.
	ranLately         time.Duration
	runnable, guessed bool
}

// observer reads the node for a tick. Its slices serve every tick.
type observer struct {
	podsUsage counter
	daemons   daemonGauge
	// unexplained is the least that pods have used beyond the BE ones that were read, since all were.
	unexplained units.Millicores
	unmeasured  bool
	// pods and containers are those of the last observation, in its order.
	pods       []*pod
	containers []*container
	reading    policy.Reading
	observed   []policy.Container
	// shared is the list of CPUs that this pass last read and added to the pool, or "".
	shared string

	// The steps of a long interval follow the use of all pods but the BE ones, and compare it with the last pool.
	hpUsage counter
	hpRead  time.Time
	pool    units.Millicores
}

func (o *observer) observe(s *shared, pods []*pod) (policy.Observation, *stats.Load) {
	loads, err := s.options.Load.Sample(s.tick.Now)
	if err != nil && !o.unmeasured {
		s.Log.Warn("the node's load is unknown; quotas will not grow", "error", err)
	}
	if o.unmeasured, s.size = err != nil, s.nodeSize(); o.unmeasured {
		loads = nil
	}
	o.read(s, pods, loads)
	o.reading.Daemons = o.daemons.read(s)
	seen, load := policy.Observe(o.reading)
	o.daemons.follow(load, s.size)
	o.pool = seen.Pool
	return seen, load
}

func (o *observer) read(s *shared, pods []*pod, loads []units.Load) {
	used, known := o.podsUsage.advance(s.kubepods.Usage())
	r := &o.reading
	*r = policy.Reading{
		Elapsed: s.tick.Elapsed, Node: s.size, CPUs: loads, InPods: units.Rate(used, s.tick.Elapsed), InPodsKnown: known,
		Guarded: s.settings.MixedGuard, Pods: r.Pods[:0], Ended: units.Rate(s.accounts.ended, s.tick.Elapsed),
	}
	s.accounts.ended = 0
	clear(o.pods) // Or the arrays would keep the pods that have gone.
	clear(o.containers)
	o.pods, o.containers, o.observed, o.shared = o.pods[:0], o.containers[:0], o.observed[:0], ""
	for _, p := range pods {
		if p.source.Listed {
			r.Classes = r.Classes.With(p.spec.Class, p.source.QoS)
		}
		if p.countsAsBE() {
			o.pods = append(o.pods, p)
		} else if p.followed {
			p.podUse, p.charged = podUse{}, counter{} // What it uses meanwhile belongs to no later tick.
		}
	}
	r.Services = readServices(pods, s.can.Priority && r.Guarded && r.Classes.Borrowing())
	o.readUses(s, known && policy.MaySkipSleepers(loads, o.pool))
	for _, p := range o.pods {
		o.add(p)
	}
}

// readUses leaves sleepers unread for as long as the use of all pods shows that none has woken.
func (o *observer) readUses(s *shared, maySkip bool) {
	// A pod that wakes uses up to its quota, so the least rise that counts is below every sleeper's.
	unexplained, rise := o.reading.InPods, policy.Noticeable
	for turn, p := range o.pods {
		cycle, asleep := s.tick.Cycle+int64(turn), p.slept >= asleepAfter
		if p.unread += s.tick.Elapsed; !asleep || cycle%sleeperTurns == 0 {
			p.readUse(p.unread)
			unexplained -= p.use
		}
		p.Pods.Cache(p.group, !asleep && cycle%recheckTicks == 0)
		for _, k := range p.containers {
			if k.running() {
				p.Pods.Cache(k.group, !asleep && cycle%recheckTicks == 0)
				rise = units.Tightest(rise, k.quota/2)
			}
		}
	}
	if maySkip && unexplained < o.unexplained+rise {
		o.unexplained = min(o.unexplained, unexplained)
		return
	}
	for _, p := range o.pods {
		if skipped := p.unread > s.tick.Elapsed; p.unread > 0 {
			// Whatever it has used, it has most likely used since the last tick, but no more than is unexplained.
			if p.readUse(s.tick.Elapsed); skipped && o.reading.InPodsKnown {
				p.use = min(p.use, max(unexplained, 0))
			}
			unexplained -= p.use
		}
	}
	o.unexplained = unexplained
}

// readUse reads the counters. A use that cannot be read counts as none, which books it to other work and
// so can only lower the budget.
func (p *pod) readUse(elapsed time.Duration) {
	usage, err := p.group.Usage()
	p.charge(usage, err)
	used, known := p.usage.advance(usage, err)
	kept := max(1-p.unread.Seconds()/lately.Seconds(), 0)
	p.use, p.ranLately = units.Rate(used, elapsed), min(time.Duration(kept*float64(p.ranLately))+used, 3*timeSlice)
	slept := known && used == 0
	if p.slept++; !slept {
		p.slept = 0
	}
	waited, measured := time.Duration(0), false
	if p.platform.waited {
		waited, measured = p.waited.advance(p.group.Waited())
	}
	p.unread, p.runnable, p.guessed = 0, waited > elapsed/2, !measured
	p.demand = 0
	atOwnLimit, throttled := false, time.Duration(0)
	for _, k := range p.containers {
		if !known {
			k.usage, k.throttles = counter{}, counter{}
		}
		if k.use, k.throttled = 0, false; k.running() && (!slept || !k.usage.valid) {
			used, _ := k.usage.advance(k.group.Usage())
			throttling, err := k.group.Throttling()
			throttles, _ := k.throttles.add(throttling.Throttled, err)
			k.use, k.throttled = units.Rate(used, elapsed), throttles > 0
			throttledFor, _ := k.throttledFor.advance(throttling.Time, err)
			throttled += throttledFor
			p.demand += min(units.Rate(used+throttledFor, elapsed), cmp.Or(k.limit(), p.size))
			atOwnLimit = atOwnLimit || k.throttled && k.quota >= cmp.Or(k.limit(), p.size)
		}
	}
	if !atOwnLimit { // The kernel counts throttling as a wait too.
		p.demand = max(p.demand, min(p.use+units.Rate(waited, elapsed), cmp.Or(p.ceiling, p.size)))
	}
	p.chargeWait(elapsed, throttled)
}

// add puts a pod into the reading.
func (o *observer) add(p *pod) {
	p.readCeiling()
	first := len(o.observed)
	for _, k := range p.containers {
		if !k.running() {
			continue
		}
		if o.addToPool(k); k.exclusive {
			o.reading.Exclusive += k.use
			continue
		}
		o.containers, o.observed = append(o.containers, k), append(o.observed, policy.Container{
			ID: k.id, Use: k.use, Throttled: k.throttled, Limit: k.limit(), Quota: k.quota, Fresh: p.tick.Cycle < k.freshUntil,
		})
	}
	awake := p.runnable || p.guessed && (!p.spec.Ready || p.ranLately >= timeSlice)
	o.reading.Pods = append(o.reading.Pods, policy.Pod{
		ID: p.source.ID, Use: p.use, Guessed: p.guessed, Runnable: awake, Awake: awake,
		Priority: p.spec.Priority, Request: max(p.spec.Request, p.spec.BatchCPU),
		Terminating: p.spec.Terminating, Burstable: p.source.QoS == corev1.PodQOSBurstable, Containers: slices.Clip(o.observed[first:]),
	})
}

// addToPool adds a container's CPUs to the pool, unless they are its own. The shared CPUs change
// for all containers together, so a sleeper that had the list just read from another is not read.
func (o *observer) addToPool(k *container) {
	inPool := func() bool { return o.shared != "" && k.group.LastCPUs() == o.shared }
	if k.pod.slept > 0 && k.pod.source.QoS != corev1.PodQOSGuaranteed && inPool() {
		return
	}
	cpus := k.readCPUs()
	if k.exclusive || cpus.IsEmpty() || inPool() {
		return
	}
	if !cpus.IsSubsetOf(o.reading.Pool) {
		o.reading.Pool = o.reading.Pool.Union(cpus)
	}
	o.shared = k.group.LastCPUs()
}

// assign hands the plan to the pods and containers that it was made for.
func (o *observer) assign(plan policy.Plan) {
	containers := o.containers
	for i, p := range o.pods {
		own := plan.Pods[i]
		if own.Starved && !p.starved {
			p.counters.Starvations++
			p.Log.Debug("a starved pod gets relief", "pod", p.name())
		}
		p.relief, p.starved = own.Relief, own.Starved
		p.shortage = p.shortage.Next(p.tick.Elapsed, p.use, p.demand, p.starved)
		for _, quota := range own.Quotas {
			containers[0].quota, containers = quota, containers[1:]
		}
	}
}

// crowded reports whether HP pods took so much since the last call that a BE pod may be starving.
func (o *observer) crowded(s *shared, pods []*pod, now time.Time) bool {
	usage, err := s.kubepods.Usage()
	anyBE := false
	for _, p := range pods {
		if p.followed {
			used, _ := p.group.Usage() // What cannot be read counts as HP use, and brings a tick at the worst.
			usage, anyBE = usage-used, true
		}
	}
	used, _ := o.hpUsage.advance(usage, err)
	use := units.Rate(used, now.Sub(o.hpRead))
	o.hpRead = now
	return anyBE && policy.Crowded(use+policy.BusySystem, cmp.Or(o.pool, s.size))
}

// counter turns readings of a counter into increases.
type counter struct {
	last  int64
	valid bool
}

// add returns the increase since the last reading, and whether that is known.
func (n *counter) add(value int64, err error) (int64, bool) {
	before := *n
	*n = counter{last: value, valid: err == nil}
	if !n.valid || !before.valid || value < before.last {
		return 0, false
	}
	return value - before.last, true
}

// advance is add for a counter of time.
func (n *counter) advance(value time.Duration, err error) (time.Duration, bool) {
	increase, ok := n.add(int64(value), err)
	return time.Duration(increase), ok
}
