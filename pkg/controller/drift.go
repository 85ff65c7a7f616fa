package controller

// A pod that needs repair in fightTicks ticks, each within closeTicks of the last, is fought over.
const (
	fightTicks = 3
	closeTicks = 2
	calmTicks  = 300
)

// driftLog tells a fight with another writer from the odd overwrite.
type driftLog struct {
	lastCycle int64
	streak    int
	fighting  bool
}

// noteDrift counts a repair. A fight is logged once, and again only after a long calm.
func (c *Controller) noteDrift(p *pod, what string) {
	c.counters.DriftRepairs++
	c.log.Debug("repairing a value that another writer changed", "pod", p.name(), "value", what)
	d := &p.drift
	switch since := c.cycle - d.lastCycle; {
	case since > calmTicks:
		*d = driftLog{streak: 1}
	case since > closeTicks:
		d.streak = 1
	case since > 0:
		d.streak++
	}
	d.lastCycle = c.cycle
	if d.streak >= fightTicks && !d.fighting {
		d.fighting = true
		c.log.Warn("another writer keeps changing a pod's cgroup; is a second CPU agent running?", "pod", p.name(), "value", what)
	}
}
