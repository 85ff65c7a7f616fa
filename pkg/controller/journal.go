package controller

import "gleaner.dev/gleaner/pkg/cgroups"

// recheckTicks is how often a pod's controls are read although no write to them was noted.
const recheckTicks = 30

// openJournal spares each tick the reading of controls that nobody has written. Whatever acts on a
// pod's controls must call c.journal.Sync first.
func (c *Controller) openJournal() {
	var err error
	if c.journal, err = cgroups.NewJournal(); err != nil {
		c.abandonJournal(err)
	}
}

// abandonJournal also gives the watches back, which the watcher needs more.
func (c *Controller) abandonJournal(err error) {
	c.log.Warn("cannot follow writes to the cgroups; every tick reads them all", "error", err)
	c.journal.Close()
}

// followWrites puts a group into the journal. Its turn, a number that differs between pods, spreads
// the rechecks over the ticks.
func (c *Controller) followWrites(group *cgroups.Group, turn int) {
	if err := c.journal.Follow(group); err != nil && unlessGone(err) != nil {
		c.abandonJournal(err)
	}
	if (c.cycle+int64(turn))%recheckTicks == 0 {
		group.Refresh()
	}
}
