package controller

import (
	"context"
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

func (c *Controller) start(ctx context.Context, now time.Time) {
	settings := c.config.Settings()
	c.log.Info("acting on the node", "node", c.config.Node, "mode", settings.Mode,
		"cgroups", c.config.Cgroups.Version, "driver", c.config.Cgroups.Driver)
	c.settings = settings
	c.advance(settings, resource.Tick{Now: now})
	for _, part := range c.parts {
		part.Start(ctx, c.last)
	}
}

// step ticks if the interval is over, or if something cannot wait for that.
func (c *Controller) step(ctx context.Context, now time.Time) {
	settings := c.config.Settings()
	next := resource.Tick{Now: now, Cycle: c.last.Cycle + 1, Elapsed: now.Sub(c.last.Now), Step: c.last.Step}
	var signal verdict.Signal
	if c.config.Signal != nil {
		signal = c.config.Signal(now)
	}
	if c.due(settings, next, signal) {
		seen := verdict.Observation{Signal: signal, Elapsed: next.Elapsed, AtMinimum: c.atMinimum}
		next.Verdict = c.judge.Decide(settings.Thresholds, seen)
		c.tick(settings, next)
		c.reopen(ctx)
	}
}

func (c *Controller) due(settings Settings, next resource.Tick, signal verdict.Signal) bool {
	if settings.Interval <= longestStep {
		return true
	}
	changed := settings != c.settings
	missed := signal.Known && signal.Slack < 0
	urgent := changed || missed
	for _, part := range c.parts {
		urgent = part.Urgent(next.Now) || urgent
	}
	return urgent || next.Passed(settings.Interval, c.last.Now)
}

func (c *Controller) tick(settings Settings, next resource.Tick) {
	if next.Elapsed > c.last.Interval*3/2 {
		c.lateTicks++
	}
	if c.pods.Stale() {
		c.sync(c.pods.Rescan())
	}
	next.EndsStats = next.Passed(settings.StatsInterval, c.accountsClosed)
	c.advance(settings, next)
	record := &stats.Record{
		Time: next.Now, Node: c.config.Node, Cycle: next.Cycle,
		Mode: string(settings.Mode), Interval: settings.Interval,
		HPPods: c.pods.Count(podtracker.HP), BEPods: c.pods.Count(podtracker.BE),
		Host: c.host(), Parts: make([]stats.Report, 0, len(c.parts)),
		Verdict: next.Verdict.Verdict,
	}
	for _, part := range c.parts {
		record.Add(c.report(part))
	}
	c.atMinimum = slices.ContainsFunc(record.Parts, func(r stats.Report) bool { return r.AtMinimum })
	var asks stats.Asks
	for _, report := range record.Parts {
		asks = asks.With(report.Asks)
	}
	c.sync(c.pods.SetAsks(asks))
	// Every part has charged this tick by now, whatever their order.
	if next.EndsStats {
		record.Namespaces = c.accounts
		c.accounts = nil
		c.accountsClosed = next.Now
	}
	record.Counters.Writes = c.holder.Counts()
	record.Counters.LateTicks = c.lateTicks
	record.Took = time.Since(next.Now)
	c.config.Report(record)
}

// advance puts the settings in force. The parts learn of the mode only through the holder, and the tick.
func (c *Controller) advance(settings Settings, next resource.Tick) {
	if settings.Mode != c.settings.Mode {
		c.log.Info("the mode changed", "from", c.settings.Mode, "to", settings.Mode)
	}
	next.Interval = settings.Interval
	next.Step = settings.step()
	next.Suppress = settings.Mode == Suppress
	next.Thresholds = settings.Thresholds
	c.settings = settings
	c.last = next
	c.holder.Advance(settings.Mode == Observe)
}

func (c *Controller) host() stats.Host {
	host := stats.Host{Cgroups: string(c.config.Cgroups.Version), Driver: string(c.config.Cgroups.Driver)}
	if runtime := c.config.Host.Runtime; runtime != nil {
		host.Runtime = runtime.Name()
	}
	return host
}
