package cpu

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// Without pressure information nothing says whether a pod is waiting for a CPU. It may be if it is
	// starting, or has lately run for a time slice. The odd timer of a sleeping program takes far less than that.
	timeSlice     = time.Millisecond
	lately        = 30 * time.Second
	mostRanLately = 3 * timeSlice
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
	// loadErr is why the node's load is unknown.
	loadErr error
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
	resource.KeepError(&o.loadErr, err, s.Log.Warn, "the node's load is unknown; quotas will not grow")
	s.size = s.nodeSize()
	if err != nil {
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
	o.pods, o.containers, o.observed = o.pods[:0], o.containers[:0], o.observed[:0]
	o.shared = ""
	for _, p := range pods {
		if p.Source.Listed {
			r.Classes = r.Classes.With(p.spec.Class, p.Source.QoS)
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
	unexplained := o.reading.InPods
	// A pod that wakes uses up to its quota, so the least rise that counts is below every sleeper's.
	rise := policy.Noticeable
	cycle := s.tick.Cycle - 1 // Each pod is one further on, so that they take turns.
	readDue := func(p *pod) bool {
		cycle++
		asleep := p.slept >= asleepAfter
		due := !asleep || cycle%sleeperTurns == 0
		p.unread += s.tick.Elapsed
		if due {
			p.readUse(p.unread)
			unexplained -= p.use
		}
		p.cacheControls(!asleep && cycle%recheckTicks == 0)
		rise = units.Tightest(rise, p.leastQuota()/2)
		return due
	}
	readSleeper := func(p *pod) {
		skipped := p.unread > s.tick.Elapsed
		// Whatever it has used, it has most likely used since the last tick, but no more than is unexplained.
		p.readUse(s.tick.Elapsed)
		if skipped && o.reading.InPodsKnown {
			p.use = min(p.use, max(unexplained, 0))
		}
		unexplained -= p.use
	}
	explained := func() bool { return maySkip && unexplained < o.unexplained+rise }
	readAll := resource.ReadMoved(slices.Values(o.pods), readDue, explained, readSleeper)
	if readAll || unexplained < o.unexplained {
		o.unexplained = unexplained
	}
}

// cacheControls has the journal follow the pod and its running containers. With anew, they read their controls again.
func (p *pod) cacheControls(anew bool) {
	p.Pods.Cache(p.Group, anew)
	for _, k := range p.containers {
		if k.running() {
			p.Pods.Cache(k.group, anew)
		}
	}
}

// leastQuota returns 0 if no running container has one.
func (p *pod) leastQuota() (least units.Millicores) {
	for _, k := range p.containers {
		if k.running() {
			least = units.Tightest(least, k.quota)
		}
	}
	return least
}

// readUse reads the counters. A use that cannot be read counts as none, which books it to other work and
// so can only lower the budget.
func (p *pod) readUse(elapsed time.Duration) {
	usage, err := p.Group.Usage()
	p.charge(usage, err)
	used, known := p.usage.advance(usage, err)
	p.use = units.Rate(used, elapsed)
	kept := max(1-p.unread.Seconds()/lately.Seconds(), 0)
	p.ranLately = min(time.Duration(kept*float64(p.ranLately))+used, mostRanLately)
	p.unread = 0
	slept := known && used == 0
	p.slept++
	if !slept {
		p.slept = 0
	}

	waited, measured := time.Duration(0), false
	if p.platform.waited {
		waited, measured = p.waited.advance(p.Group.Waited())
	}
	p.runnable = waited > elapsed/2
	p.guessed = !measured

	p.demand = 0
	atOwnLimit := false
	var throttled time.Duration
	for _, k := range p.containers {
		if !known {
			k.usage, k.throttles = counter{}, counter{}
		}
		k.use, k.throttled = 0, false
		if !k.running() || slept && k.usage.valid {
			continue
		}
		used, throttledFor := k.readUse(elapsed)
		throttled += throttledFor
		limit := cmp.Or(k.limit(), p.size)
		p.demand += min(units.Rate(used+throttledFor, elapsed), limit)
		atOwnLimit = atOwnLimit || k.throttled && k.quota >= limit
	}
	if !atOwnLimit { // The kernel counts throttling as a wait too.
		p.demand = max(p.demand, min(p.use+units.Rate(waited, elapsed), cmp.Or(p.ceiling, p.size)))
	}
	p.chargeWait(elapsed, throttled)
}

func (k *container) readUse(elapsed time.Duration) (used, throttledFor time.Duration) {
	used, _ = k.usage.advance(k.group.Usage())
	k.use = units.Rate(used, elapsed)
	throttling, err := k.group.Throttling()
	throttles, _ := k.throttles.add(throttling.Throttled, err)
	k.throttled = throttles > 0
	throttledFor, _ = k.throttledFor.advance(throttling.Time, err)
	return used, throttledFor
}

// add puts a pod into the reading.
func (o *observer) add(p *pod) {
	p.readCeiling()
	first := len(o.observed)
	for _, k := range p.containers {
		if !k.running() {
			continue
		}
		o.addToPool(k)
		if k.exclusive {
			o.reading.Exclusive += k.use
			continue
		}
		o.containers = append(o.containers, k)
		o.observed = append(o.observed, policy.Container{
			ID: k.id, Use: k.use, Throttled: k.throttled && !k.slowed(), Limit: k.limit(), Quota: k.quota,
			Fresh: p.tick.Cycle < k.freshUntil,
		})
	}
	awake := p.runnable || p.guessed && (!p.spec.Ready || p.ranLately >= timeSlice)
	o.reading.Pods = append(o.reading.Pods, policy.Pod{
		ID: p.Source.ID, Use: p.use, Guessed: p.guessed, Runnable: awake, Awake: awake,
		Priority: p.spec.Priority, Request: max(p.spec.Request, p.spec.BatchCPU),
		Terminating: p.spec.Terminating, Burstable: p.Source.QoS == corev1.PodQOSBurstable,
		Containers: slices.Clip(o.observed[first:]),
	})
}

// addToPool adds a container's CPUs to the pool, unless they are its own. The shared CPUs change
// for all containers together, so a sleeper that had the list just read from another is not read.
func (o *observer) addToPool(k *container) {
	inPool := func() bool { return o.shared != "" && k.group.LastCPUs() == o.shared }
	if k.pod.slept > 0 && k.pod.Source.QoS != corev1.PodQOSGuaranteed && inPool() {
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
			p.Log.Debug("a starved pod gets relief", "pod", p.Name())
		}
		p.relief, p.starved = own.Relief, own.Starved
		p.shortage = p.shortage.Next(p.tick.Elapsed, p.use, p.demand, p.starved)
		for j, quota := range own.Quotas {
			containers[j].quota = quota
		}
		containers = containers[len(own.Quotas):]
	}
}

// crowded reports whether HP pods took so much since the last call that a BE pod may be starving.
func (o *observer) crowded(s *shared, pods []*pod, now time.Time) bool {
	usage, err := s.kubepods.Usage()
	anyBE := false
	for _, p := range pods {
		if p.followed {
			used, _ := p.Group.Usage() // What cannot be read counts as HP use, and brings a tick at the worst.
			usage -= used
			anyBE = true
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
