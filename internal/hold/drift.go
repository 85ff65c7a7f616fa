package hold

// A pod that needs repair in fightTicks ticks, each within closeTicks of the last, is fought over.
const (
	fightTicks = 3
	closeTicks = 2
	calmTicks  = 300
)

// driftLog separates a fight with another writer from the odd overwrite.
type driftLog struct {
	lastCycle int64
	streak    int
	fighting  bool
}

// Contested reports whether another writer keeps changing the record's values.
func (e *entry) Contested() bool { return e.drift.fighting }

// noteDrift counts a repair. A fight is logged once, and again only after a long calm.
func (e *entry) noteDrift(what string) {
	h, d := e.holder, &e.drift
	h.counts.DriftRepairs++
	h.log.Debug("repairing a value that another writer changed", "pod", e.Name, "value", what)
	switch since := h.cycle - d.lastCycle; {
	case since > calmTicks:
		*d = driftLog{streak: 1}
	case since > closeTicks:
		d.streak = 1
	case since > 0:
		d.streak++
	}
	d.lastCycle = h.cycle
	if d.streak >= fightTicks && !d.fighting {
		d.fighting = true
		h.log.Warn("another writer keeps changing a pod's cgroup; is a second CPU agent running?", "pod", e.Name, "value", what)
	}
}
