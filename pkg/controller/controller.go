package controller

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"gleaner.dev/gleaner/internal/hold"
	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
)

// Controller holds one node's BE pods back. Its methods must not be called at the same time.
type Controller struct {
	config Config
	log    *slog.Logger
	holder *hold.Holder
	pods   *inventory.Inventory
	parts  []*part
	tasks  chan resource.Task
	closed chan struct{}

	// accounts is what BE pods have got since accountsClosed.
	accounts       stats.Accounts
	accountsClosed time.Time

	settings  Settings
	last      resource.Tick
	lateTicks int64

	judge verdict.Judge
	// atMinimum is set if a part said at the last tick that BE work has nothing more to give.
	atMinimum bool
}

// Open waits until no other agent acts on the node, or ctx ends, and then reads the ledger. It
// changes no cgroup. A part that cannot be opened says so in its report, and stops no other.
func Open(ctx context.Context, config Config) (_ *Controller, err error) {
	c := &Controller{
		config: config, log: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		tasks: make(chan resource.Task), closed: make(chan struct{}),
	}
	c.holder, err = hold.Open(ctx, config.StateDir, config.Cgroups, c.log)
	if err != nil {
		return nil, err
	}
	c.pods, err = inventory.Open(config.Cgroups, config.Poll, c.log)
	if err != nil {
		c.holder.Close()
		return nil, err
	}
	for _, descriptor := range config.Parts {
		p := &part{descriptor: descriptor}
		c.open(p, time.Now())
		c.parts = append(c.parts, p)
	}
	return c, nil
}

// Close lets go of the node as it is. Pods that were not released stay held back.
func (c *Controller) Close() {
	close(c.closed)
	for _, part := range c.parts {
		part.Close()
	}
	c.pods.Close()
	c.holder.Close()
}

func (c *Controller) post(task resource.Task) bool {
	select {
	case c.tasks <- task:
		return true
	case <-c.closed:
		return false
	}
}

// Run holds BE pods back until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	list, podEvents := c.config.Pods.Watch(ctx)
	cgroupEvents, lostEvents := c.pods.Changes()
	c.pods.SetList(list)
	c.start(ctx, time.Now())
	ticker := time.NewTicker(c.last.Step)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
			before := c.last.Step
			c.step(ctx, time.Now())
			if c.last.Step != before {
				ticker.Reset(c.last.Step)
			}
		case event, open := <-podEvents:
			if open {
				c.sync(c.pods.Apply(event))
			}
		case event := <-cgroupEvents:
			c.sync(c.pods.Notice(event))
		case <-lostEvents:
			c.sync(c.pods.Rescan())
		case task := <-c.tasks:
			c.run(task)
		}
	}
	c.sync(c.pods.SetAsks(nil)) // Nobody would be there to withdraw one.
	for _, part := range c.parts {
		c.run(part.Stop)
	}
}

// run lets a task act on what the cgroups hold now, and not on what was last read of them.
func (c *Controller) run(task resource.Task) {
	c.pods.Journal.Sync()
	task(time.Now())
}

func (c *Controller) sync(changed []*inventory.Pod) {
	if len(changed) == 0 {
		return
	}
	for _, part := range c.parts {
		c.run(func(now time.Time) { part.Sync(changed, now) })
	}
}
