package cpu

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/resource/cpu/cpustats"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/internal/runtimes"
	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// part implements [resource.Part].
type part struct {
	*shared
	pods resource.Follower[podRecord, *pod]
	// prepared is set once the pods' specs have been taken in.
	prepared bool
	// sorted is the result of byName, or nil if the pods may have changed.
	sorted []*pod

	weights  qosWeights
	observer observer
	pressure pressureGauge
	judge    verdict.Judge // of pressure
	wakes    wakeWatcher
	meter    usageMeter
	reporter reporter
}

// shared is what every pod and container needs of the node.
type shared struct {
	resource.Node
	options  Options
	settings Settings
	platform platform
	can      policy.Capabilities
	kubepods *cgroups.Group
	calls    *callQueue
	// containers holds those of all followed pods, by id.
	containers map[string]*container

	tick resource.Tick
	size units.Millicores
	plan policy.Plan
	// scale is the one that the kubelet was last seen to use.
	scale    cgroups.Scale
	totals   totals
	accounts accounts
	// leaveBy is when a release of the whole node stops waiting for the kubelet.
	leaveBy  time.Time
	counters stats.CPUCounters
}

// Open reads the part's share of the ledger.
func (o Options) Open(node resource.Node) (resource.Part, error) {
	c := &part{shared: &shared{
		Node:       node,
		options:    o,
		kubepods:   node.Cgroups.QoS(corev1.PodQOSGuaranteed),
		scale:      node.Cgroups.Scales()[0],
		containers: map[string]*container{},
		totals:     totals{requests: map[corev1.PodQOSClass]policy.Requests{}},
	}}
	c.pods = resource.Follower[podRecord, *pod]{
		Failure: "cannot change a pod; trying again at every tick",
		Wants:   func(source *inventory.Pod) bool { return !source.Gone() },
		New:     c.newPod,
		End:     c.forget,
	}
	if err := cmp.Or(c.pods.Open(node), c.weights.open(c.shared)); err != nil {
		return nil, err
	}
	c.calls = newCallQueue(o.Runtime, node.Post, c.onResult)
	c.wakes.timer = node.NewTimer(c.pollSleepers)
	return c, nil
}

func (c *part) Close() {
	c.calls.stop()
	c.wakes.timer.Stop()
	c.weights.close()
	c.pods.Close()
	c.kubepods.Close()
}

func (c *part) Start(ctx context.Context, tick resource.Tick) {
	c.tick = tick
	c.size = c.nodeSize()
	c.prepare(tick.Now)
	c.followHazard(c.byName())
	c.Log.Info("managing CPU", "runtime", c.runtimeName(), "target", c.policySettings().Target)
	for _, fallback := range c.can.Fallbacks {
		if fallback != stats.IdleUnsafe { // That one is logged whenever it begins.
			c.Log.Warn(fallback)
		}
	}
	// Where there are copies, a pod without one was changed by someone else, and is none of the agent's business.
	if c.can.Holding && !c.Holder.KeepsCopies() {
		c.Audit(tick.Now)
	}
	c.enforce(c.byName(), tick.Now)
	_, _ = c.options.Load.Sample(tick.Now) // The load while this agent waited is old news.
	c.observer.read(c.shared, c.byName(), nil)
	if runtime := c.options.Runtime; runtime != nil {
		go runtime.Watch(ctx, func(event runtimes.Event) {
			c.Post(func(now time.Time) { c.onRuntimeEvent(event, now) })
		})
	}
}

// prepare comes before any decision. The first time, it takes in every pod.
func (c *part) prepare(now time.Time) {
	c.refreshCapabilities()
	if c.prepared {
		return
	}
	for _, source := range c.Pods.All() {
		c.follow(source, now)
	}
	c.prepared = true
	for _, p := range c.byName() {
		p.learnScale()
	}
}

func (c *part) Sync(changed []*inventory.Pod, now time.Time) {
	c.prepare(now)
	pods := make([]*pod, 0, len(changed))
	for _, source := range changed {
		p := c.follow(source, now)
		if p != nil {
			pods = append(pods, p)
		}
	}
	c.enforce(pods, now)
}

func (c *part) Tick(tick resource.Tick) stats.Report {
	c.tick = tick
	c.prepare(tick.Now)
	pods := c.byName()
	c.followHazard(pods)
	c.calls.probe()

	seen, load := c.observer.observe(c.shared, pods)
	seen.Verdict = c.verdict(pods, seen)
	c.plan = policy.Decide(c.policySettings(), seen, c.plan.State)
	c.observer.assign(c.plan)
	c.watchSleepers(pods)
	c.enforce(pods, tick.Now)

	figures := &stats.CPUFigures{CPU: c.reporter.report(c.shared, pods, seen, load)}
	figures.Counters = c.counters
	if tick.EndsStats {
		figures.Usage = c.meter.measure(c.shared, pods)
	}
	return cpustats.Report(figures, !c.can.Holding)
}

func (c *part) Urgent(now time.Time) bool {
	pods := c.byName()
	return c.observer.crowded(c.shared, pods, now) || c.observer.loadErr != nil || c.plan.Starving ||
		slices.ContainsFunc(pods, func(p *pod) bool { return p.urgent(now) })
}

// Stop gives sleeping pods their weight back, since nobody will be there to see them wake.
func (c *part) Stop(now time.Time) {
	c.wakes.timer.Stop()
	if len(c.plan.Guard.Claims) > 0 {
		c.plan.Guard = policy.Guard{}
		c.enforce(c.byName(), now)
	}
}

// follow brings a pod in line with the inventory. It returns nil for one that has gone.
func (c *part) follow(source *inventory.Pod, now time.Time) *pod {
	p, isNew := c.pods.Follow(source)
	if p == nil {
		return nil
	}
	if isNew {
		p.charged.valid = true // A cgroup that is made while the agent runs counts from 0.
	}
	renamed := p.update(now)
	if isNew || renamed {
		c.sorted = nil
	}
	p.chargeOnEvent()
	return p
}

// forget takes a pod whose cgroup is gone out of the node's figures.
func (c *part) forget(p *pod) {
	last, known := p.usage.add(p.charged.last, nil)
	if known && p.charged.valid {
		c.accounts.ended += time.Duration(last)
	}
	p.setFollowed(false)
	c.totals.move(&p.counted, share{})
	c.sorted = nil
}

// byName returns the pods of both classes, sorted by namespace and name.
func (c *part) byName() []*pod {
	if c.sorted == nil {
		c.sorted = slices.SortedFunc(maps.Values(c.pods.All), func(a, b *pod) int {
			return cmp.Or(cmp.Compare(a.spec.Namespace, b.spec.Namespace), cmp.Compare(a.spec.Name, b.spec.Name))
		})
	}
	return c.sorted
}

func (c *part) enforce(pods []*pod, now time.Time) {
	for _, p := range pods {
		p.enforce(now)
	}
	c.weights.correct(now)
}

func (s *shared) nodeSize() units.Millicores {
	return units.Millicores(s.options.Load.CPUs()) * units.Core
}

func (s *shared) policySettings() policy.Settings {
	settings := s.can.Resolve(s.settings.Policy)
	settings.Interval, settings.Suppress = s.tick.Interval, s.tick.Suppress
	return settings
}
