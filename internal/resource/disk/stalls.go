package disk

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/resource/disk/policy"
)

// holdsBack reports whether BE pods have had the queue's bound since the last look.
func (q *queue) holdsBack() bool { return q.Bounded() && !q.Unbounded && !q.wasLifted }

func (q *queue) congested() bool {
	return q.Draining || slices.ContainsFunc(q.devices, func(d *device) bool { return d.latency() > quickWrite })
}

// observeStalls gives each service's last second to its stall detector.
func (d *part) observeStalls(elapsed time.Duration) {
	for _, q := range d.devices.queues {
		q.ban.Advance(elapsed, q.Bounded())
	}
	for _, s := range d.services {
		s.seen.Bounded = slices.ContainsFunc(s.queues, (*queue).holdsBack)
		s.seen.Congested = slices.ContainsFunc(s.queues, (*queue).congested)
		if s.stall.Observe(s.seen) {
			d.undo(s)
		}
	}
	d.liftForTests()
}

func (d *part) undo(s *service) {
	for _, q := range s.queues {
		if q.Bounded() && q.ban.Begin() {
			d.undone++
			d.Log.Warn("a bound on BE pods made a service wait longer, and is undone",
				"disk", q.devices[0].name, "for", q.ban.Left)
		}
	}
}

func (d *part) liftForTests() {
	for _, q := range d.devices.queues {
		q.lifted = false
	}
	for _, s := range d.services {
		for _, q := range s.queues {
			q.lifted = q.lifted || q.Bounded() && s.stall.Testing()
			q.wasLifted = q.wasLifted || q.lifted
		}
	}
}

// watch sets the time of the next check for stalls, if any service needs one.
func (d *part) watch() {
	if !d.timerRuns && slices.ContainsFunc(d.services, func(s *service) bool { return s.stall.Watching() }) {
		d.timerRuns = true
		d.timer.Reset(policy.CheckStallEvery)
	}
}

// checkStalls looks for services that a bound has stalled.
func (d *part) checkStalls(now time.Time) {
	d.timerRuns = false
	slow := map[*queue]bool{}
	for _, q := range d.devices.queues {
		for _, disk := range q.devices {
			slow[q] = q.Bounded() && !disk.servesQuickly() || slow[q]
		}
	}
	changed := false
	for _, s := range d.services {
		if !s.stall.Watching() {
			continue
		}
		s.count(now)
		wasTesting := s.stall.Testing()
		if s.stall.Check(s.wrote, !slices.ContainsFunc(s.queues, func(q *queue) bool { return slow[q] })) {
			d.undo(s)
		}
		s.wrote = false
		changed = changed || wasTesting != s.stall.Testing()
	}
	if changed {
		d.liftForTests()
		d.split()
		d.limitAll()
	}
	d.watch()
}
