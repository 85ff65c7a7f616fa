package controller

import (
	"cmp"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// betweenTicks is what the steps of a long interval remember.
type betweenTicks struct {
	// hpUsage is that of all pods but the BE ones, as read at last.
	hpUsage counter
	last    time.Time
	// pool is from the last tick.
	pool units.Millicores
}

// onStep ticks if the interval is over, or if something cannot wait for that.
func (c *Controller) onStep(now time.Time) {
	interval := c.config.Settings.Interval
	if interval <= longestStep || c.crowdedSinceLastStep(now) || now.Sub(c.lastTick) >= interval-c.step()/2 || c.urgent(now) {
		c.tick(now)
	}
}

func (c *Controller) urgent(now time.Time) bool {
	if c.blind || c.plan.Starving || c.config.Mode != nil && cmp.Or(c.config.Mode(), c.config.Settings.Mode) != c.mode {
		return true
	}
	for _, p := range c.pods {
		if p.entry != nil && p.spec.Terminating && p.relief == 0 {
			return true
		}
		for _, k := range p.containers {
			if k.pooled() && k.quota == 0 && k.admitAt.After(c.lastTick) && !k.admitAt.After(now) {
				return true
			}
		}
	}
	if c.config.Signal == nil {
		return false
	}
	signal := c.config.Signal(now)
	return signal.Known && signal.Slack < 0
}

// crowdedSinceLastStep reports whether HP pods took so much that a BE pod may be starving.
func (c *Controller) crowdedSinceLastStep(now time.Time) bool {
	usage, err := c.kubepods.Usage()
	for _, p := range c.pods {
		if p.group != nil {
			used, _ := p.group.Usage() // What cannot be read counts as HP use, and brings a tick at the worst.
			usage -= used
		}
	}
	b := &c.between
	used, _ := b.hpUsage.advance(usage, err)
	use := units.Rate(used, now.Sub(b.last))
	b.last = now
	return len(c.pods) > 0 && use+busySystem >= crowded.Of(cmp.Or(b.pool, c.nodeSize()))
}
