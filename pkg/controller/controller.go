package controller

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/ledger"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const lockPoll = 100 * time.Millisecond

// Controller holds one node's BE pods back. Its methods must not be called at the same time.
type Controller struct {
	config Config
	log    *slog.Logger
	tree   *cgroups.Tree
	levers levers
	hazard idleHazard
	mode   Mode
	// leaveBy is when a release of the whole node stops waiting for the kubelet.
	leaveBy time.Time

	lock   ledger.Lock
	ledger ledger.Ledger
	// inherited is what the ledger held at the start, until the pods' cgroups have been looked for.
	inherited ledger.Contents

	snapshot podtracker.Snapshot
	mix      mix
	// present holds the pod cgroups that exist, and pods the BE ones and those yet to be released.
	present  map[string]cgroups.PodRef
	pods     map[string]*pod
	services map[string]*service
	lookout  lookout
	pressure pressureGauge
	// sorted is the result of byName, or nil if the pods may have changed.
	sorted []*pod
	// unlisted holds the pod cgroups that the API server lists no pod for.
	unlisted []cgroups.PodRef
	// pooled counts the containers in pods that compete for the shared CPUs.
	pooled int
	// relist is set when present may be out of date.
	relist  bool
	listErr error
	watcher *watcher
	journal *cgroups.Journal

	kubepods *cgroups.Group
	qos      qosWeights
	calls    *callQueue
	// adjustments bounds the quota changes that go through the runtime on a read-only tree.
	adjustments *rate.Limiter

	lastTick   time.Time
	between    betweenTicks
	cycle      int64
	podsUsage  counter
	plan       policy.Plan
	reported   stats.Feedback
	meter      usageMeter
	counters   stats.Counters
	reclaimed  units.CPUSeconds
	blind      bool
	runtimeErr error
}

// Open waits until no other agent acts on the node, or ctx ends, and then reads the ledger. It
// changes nothing on the node.
func Open(ctx context.Context, config Config) (*Controller, error) {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	c := &Controller{
		config: config, log: config.Logger, tree: config.Cgroups, mode: config.Settings.Mode,
		levers: detectLevers(config), ledger: ledger.Ledger{Dir: config.StateDir},
		pods: map[string]*pod{}, services: map[string]*service{}, relist: true, kubepods: config.Cgroups.QoS(corev1.PodQOSGuaranteed),
		adjustments: rate.NewLimiter(adjustmentsPerSecond, adjustmentsPerSecond),
	}
	if err := c.acquire(ctx); err != nil {
		return nil, err
	}
	if err := c.loadLedger(); err != nil {
		c.lock.Unlock()
		return nil, err
	}
	c.qos = newQoSWeights(c.tree, c.inherited.Corrections)
	c.calls = newCallQueue(config.Runtime)
	return c, nil
}

// acquire also locks kubepods, which stops an agent that was given another state directory.
func (c *Controller) acquire(ctx context.Context) error {
	dirs := []string{c.config.StateDir, c.kubepods.Dir()}
	if _, err := os.Stat(c.config.StateDir); errors.Is(err, fs.ErrNotExist) {
		dirs = dirs[1:]
	}
	for waiting := false; ; waiting = true {
		var err error
		if c.lock, err = ledger.TryLock(dirs...); !errors.Is(err, ledger.ErrLocked) {
			return err
		}
		if !waiting {
			c.log.Info("another agent is acting on this node; waiting for it to leave")
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(lockPoll):
		}
	}
}

// Close lets go of the node as it is. Pods that were not released stay held back.
func (c *Controller) Close() {
	c.calls.stop()
	c.journal.Close()
	for _, p := range c.pods {
		p.close()
	}
	for _, s := range c.services {
		s.group.Close()
	}
	c.pressure.close()
	c.qos.close()
	c.kubepods.Close()
	c.lock.Unlock()
}

// Run holds BE pods back until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	c.watcher = newWatcher(c.log)
	defer func() { c.watcher.close(); c.watcher = nil }()
	for _, class := range []corev1.PodQOSClass{corev1.PodQOSGuaranteed, corev1.PodQOSBurstable, corev1.PodQOSBestEffort} {
		c.watcher.add(c.tree.QoS(class).Dir())
	}
	podsChanged := coalesce(c.config.Pods.Subscribe(ctx))
	runtimeEvents := c.watchRuntime(ctx)
	ticker := time.NewTicker(c.step())
	defer ticker.Stop()

	c.start(time.Now())
	for {
		changed := false
		select {
		case <-ctx.Done():
			c.stopGuarding()
			return
		case <-ticker.C:
			c.onStep(time.Now())
		case settings := <-c.config.Reload:
			before := c.step()
			if c.configure(settings); c.step() != before {
				ticker.Reset(c.step())
			}
		case <-podsChanged:
			c.takeSnapshot()
			changed = true
		case event := <-runtimeEvents:
			changed = c.onRuntimeEvent(event)
		case result := <-c.calls.results:
			c.onResult(result, time.Now())
		case event := <-c.watcher.events():
			changed = c.onCgroupEvent(event)
		case <-c.lookout.due:
			c.lookOut(time.Now())
		case <-c.qos.due:
			c.correctWeights(time.Now())
		case <-c.watcher.errors():
			c.rescanAll() // The kernel's queue of events overflowed.
		}
		if changed {
			c.reconcile(time.Now())
		}
	}
}

// start takes over what an earlier agent left, and the first readings.
func (c *Controller) start(now time.Time) {
	c.updateMode()
	c.log.Info("acting on the node", "node", c.config.Node, "mode", c.mode, "cgroups", c.tree.Version,
		"driver", c.tree.Driver, "runtime", c.levers.runtime, "target", c.policySettings().Target)
	for _, fallback := range c.levers.fallbacks {
		c.log.Warn(fallback)
	}
	c.openJournal()
	c.takeSnapshot()
	c.follow(now)
	c.learnScale()
	// Where there are copies, a pod without one was changed by someone else, and is none of the agent's business.
	if c.mode != Observe && (!c.levers.writable || !ledger.KeepsCopies(c.kubepods)) {
		c.findUnrecorded(now)
	}
	c.enforce(now)
	c.lastTick = now
	_, _ = c.config.Load.Sample(now) // The load while this agent waited is old news.
	c.readPods(0, false)
	c.readServices(0)
	c.podsUsage.advance(c.kubepods.Usage())
}

func (c *Controller) tick(now time.Time) {
	c.cycle++
	c.qos.rewrites = 0
	c.updateMode()
	if c.watcher.broken() {
		c.rescanAll()
	}
	c.catchUp(now)
	c.checkIdleHazard()
	c.probeRuntime()

	seen, load, order := c.observe(now)
	seen.Signal, c.between.pool = c.signal(now, seen), seen.Pool
	c.plan = policy.Decide(c.policySettings(), seen, c.plan.State)
	c.assign(order)
	c.postLookout(now)
	c.enforce(now)
	c.report(now, seen, load)
}

// configure changes the settings, from the next tick on.
func (c *Controller) configure(settings Settings) {
	c.config.Settings = settings
	c.setLevers()
}

func (c *Controller) takeSnapshot() {
	c.snapshot = c.config.Pods.Snapshot()
	c.mix = mixOf(c.snapshot.Pods)
	c.checkIdleHazard()
}

// reconcile answers a change between ticks, with the last plan.
func (c *Controller) reconcile(now time.Time) {
	c.follow(now)
	c.enforce(now)
}

func (c *Controller) enforce(now time.Time) {
	c.journal.Sync()
	for _, p := range c.pods {
		c.enforcePod(p, now)
	}
	c.correctWeights(now)
}

func (c *Controller) updateMode() {
	mode := c.config.Settings.Mode
	if c.config.Mode != nil {
		if override := c.config.Mode(); override != "" {
			mode = override
		}
	}
	if mode != c.mode {
		c.log.Info("the mode changed", "from", c.mode, "to", mode)
		c.mode = mode
	}
}

// coalesce turns any number of events into one pending signal.
func coalesce(events <-chan podtracker.Event) <-chan struct{} {
	signal := make(chan struct{}, 1)
	go func() {
		for range events {
			select {
			case signal <- struct{}{}:
			default:
			}
		}
	}()
	return signal
}
