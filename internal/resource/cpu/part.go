package cpu

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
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
	pods map[*inventory.Pod]*pod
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
	ledger   hold.Ledger[podRecord]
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

// Open is a [resource.Opener].
func (o Options) Open(node resource.Node) (resource.Part, error) {
	c := &part{pods: map[*inventory.Pod]*pod{}, shared: &shared{
		Node: node, options: o, kubepods: node.Cgroups.QoS(corev1.PodQOSGuaranteed), scale: node.Cgroups.Scales()[0],
		ledger: hold.Ledger[podRecord]{Holder: node.Holder}, containers: map[string]*container{},
		totals: totals{requests: map[corev1.PodQOSClass]policy.Requests{}},
	}}
	records, err := c.ledger.Load(node.Pods.All())
	if err = cmp.Or(err, c.weights.open(c.shared)); err != nil {
		return nil, err
	}
	for source, record := range records {
		c.pods[source] = newPod(c.shared, source, record)
	}
	c.calls, c.wakes.timer = newCallQueue(o.Runtime, node.Post, c.onResult), node.NewTimer(c.pollSleepers)
	return c, nil
}

func (c *part) Close() {
	c.calls.stop()
	c.wakes.timer.Stop()
	c.weights.close()
	c.kubepods.Close()
}

func (c *part) Start(ctx context.Context, tick resource.Tick) {
	c.tick, c.size = tick, c.nodeSize()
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
		go runtime.Watch(ctx, func(event runtimes.Event) { c.Post(func(now time.Time) { c.onRuntimeEvent(event, now) }) })
	}
}

// prepare comes before any decision. The first time, it takes in every pod.
func (c *part) prepare(now time.Time) {
	if c.refreshCapabilities(); c.prepared {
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
		if p := c.follow(source, now); p != nil {
			pods = append(pods, p)
		}
	}
	c.enforce(pods, now)
}

func (c *part) Tick(tick resource.Tick, record *stats.Record) {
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

	record.CPU = c.reporter.report(c.shared, pods, seen, load)
	if record.Counters.CPUCounters = c.counters; tick.Passed(c.settings.UsageInterval, c.meter.since) {
		record.Usage, record.Namespaces, *c.Accounts = c.meter.measure(c.shared, pods), *c.Accounts, nil
	}
}

func (c *part) Urgent(now time.Time) bool {
	pods := c.byName()
	return c.observer.crowded(c.shared, pods, now) || c.observer.unmeasured || c.plan.Starving ||
		slices.ContainsFunc(pods, func(p *pod) bool { return p.urgent(now) })
}

// Stop gives sleeping pods their weight back, since nobody will be there to see them wake.
func (c *part) Stop(now time.Time) {
	if c.wakes.timer.Stop(); len(c.plan.Guard.Claims) > 0 {
		c.plan.Guard = policy.Guard{}
		c.enforce(c.byName(), now)
	}
}

// follow brings a pod in line with the inventory. It returns nil for one that has gone.
func (c *part) follow(source *inventory.Pod, now time.Time) *pod {
	p := c.pods[source]
	if p != nil && (p.group != source.Group || source.Gone()) {
		p.forget()
		delete(c.pods, source)
		p, c.sorted = nil, nil
	}
	if source.Gone() {
		return nil
	}
	if p == nil {
		p = newPod(c.shared, source, c.ledger.New(source))
		c.pods[source], p.charged.valid = p, true // A cgroup that is made while the agent runs counts from 0.
	}
	if p.update(now) {
		c.sorted = nil
	}
	p.chargeOnEvent()
	return p
}

// byName returns the pods of both classes, sorted by namespace and name.
func (c *part) byName() []*pod {
	if c.sorted == nil {
		c.sorted = slices.SortedFunc(maps.Values(c.pods), func(a, b *pod) int {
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
