package controller

import (
	"context"
	"time"

	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

func (c *Controller) start(ctx context.Context, now time.Time) {
	settings := c.config.Settings()
	c.log.Info("acting on the node", "node", c.config.Node, "mode", settings.Mode, "cgroups", c.config.Cgroups.Version, "driver", c.config.Cgroups.Driver)
	c.mode = settings.Mode
	c.advance(settings, resource.Tick{Now: now})
	for _, part := range c.parts {
		part.Start(ctx, c.last)
	}
}

// step ticks if the interval is over, or if something cannot wait for that.
func (c *Controller) step(now time.Time) {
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
	}
}

func (c *Controller) due(settings Settings, next resource.Tick, signal verdict.Signal) bool {
	if settings.Interval <= longestStep {
		return true
	}
	changed := settings != Settings{Mode: c.mode, Interval: c.last.Interval, Thresholds: c.last.Thresholds}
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
	c.advance(settings, next)
	record := &stats.Record{
		Time: next.Now, Node: c.config.Node, Cycle: next.Cycle, Mode: string(c.mode), Interval: settings.Interval,
		HPPods: c.pods.Count(podtracker.HP), BEPods: c.pods.Count(podtracker.BE),
		Verdict: next.Verdict.Verdict,
	}
	for _, part := range c.parts {
		c.run(func(time.Time) { part.Tick(c.last, record) })
	}
	c.atMinimum = record.Feedback.Capped && record.Feedback.Ceiling == 0
	record.Counters.Writes, record.Counters.LateTicks, record.Took = c.holder.Counts(), c.lateTicks, time.Since(next.Now)
	c.config.Report(record)
}

// advance puts the settings in force. The parts learn of the mode only through the holder, and the tick.
func (c *Controller) advance(settings Settings, next resource.Tick) {
	if settings.Mode != c.mode {
		c.log.Info("the mode changed", "from", c.mode, "to", settings.Mode)
	}
	next.Interval, next.Step, next.Suppress = settings.Interval, settings.step(), settings.Mode == Suppress
	next.Thresholds = settings.Thresholds
	c.mode, c.last = settings.Mode, next
	c.holder.Advance(settings.Mode == Observe)
}
