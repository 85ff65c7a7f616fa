package congestion

import (
	"slices"
	"time"
)

// lastingHarm is a number of observations. Harm that has lasted so long, and ends just when a cut takes hold, is
// evidence without a second try. That try would cost seconds, since it takes a backlog for harm to last.
const lastingHarm = 3

// harmlessFor is how long usual waits are learnt under a load that the floor has shown to be harmless. The floor gives
// one reading of each, and among a hundred services some such reading is far too low.
const harmlessFor = 8 * time.Second

// mostFloorReadings are taken where the floor seems to help only a little. The witness was chosen for a bad second.
const mostFloorReadings = 3

// cut is a cut of which it is not yet known whether it helps.
type cut struct {
	witness witness
	queues  []*Queue
	// known is set if the witness's usual wait was known when the cut began.
	known bool
	// harm is what the witness saw before the cut was last deepened.
	harm Harm
	// harmedFor counts the observations before the cut first took hold, while takenHold is false.
	harmedFor int
	takenHold bool
	// settling is set while the next observation may still show the load from before.
	settling bool
	// atFloor is the witness's mean wait for a request, in so many readings at the floor.
	atFloor       time.Duration
	floorReadings int
}

// suspect begins a cut for the service with the most suspicion, if that is enough.
func (p *Policy) suspect(seen Observation) (begun bool) {
	var worst *Service
	for _, s := range seen.Services {
		enough := s.suspicion > max(s.doubt, p.doubt).threshold() && s.harm(s.usual) > p.byChance
		if enough && (worst == nil || s.suspicion > worst.suspicion) {
			worst = s
		}
	}
	if worst == nil {
		return false
	}
	// A cloud caps all of an instance's volumes together, so where its own queues are idle, the others are suspect.
	queues := worst.Queues
	if !slices.ContainsFunc(queues, (*Queue).loaded) {
		queues = seen.Queues
	}
	c := p.newCut(worst)
	if !c.widen(queues) {
		worst.suspicion = 0
		return false
	}
	p.harmlessUntil = 0
	worst.doubt.add(mostOwnDoubt)
	p.doubt.add(mostCommonDoubt)
	p.cut, p.raised = c, nil
	return true
}

func (p *Policy) newCut(harmed *Service) *cut {
	harm, known := harmed.latestHarm()
	return &cut{witness: newWitness(harmed, p.now), known: known, harm: harm, harmedFor: 1, settling: true}
}

// widen extends the cut to those of some queues that BE pods load, and reports whether there are any.
func (c *cut) widen(queues []*Queue) (widened bool) {
	for _, q := range queues {
		if q.loaded() && !q.Unbounded && !slices.Contains(c.queues, q) {
			c.add(q)
			q.suspect(c.known, c.harm)
			widened = true
		}
	}
	return widened
}

func (c *cut) add(q *Queue) {
	c.queues = append(c.queues, q)
	c.settling = true
	q.witness = c.witness
}

// suspect makes the first cut. Only the floor can tell a usual wait that is not known.
func (q *Queue) suspect(known bool, harm Harm) {
	q.suspected, q.safe = q.Load, 0
	if !known {
		q.cutTo(Floor, Waited)
		return
	}
	harmful := point{q.Load, harm}
	q.note(harmful)
	q.cutTo(harmful.tolerable(), Waited)
}

func (q *Queue) note(harmful point) {
	if harmful.harm > q.worst.harm {
		q.worst = harmful
	}
}

// judgeCut ends the cut, deepens it, or waits.
func (p *Policy) judgeCut(seen Observation) {
	c := p.cut
	clearSuspicions(seen.Services)
	c.queues = slices.DeleteFunc(c.queues, func(q *Queue) bool { return q.Unbounded || !slices.Contains(seen.Queues, q) })
	c.witness.follow(p.now)
	harm := c.witness.harm(p.now)
	draining := slices.ContainsFunc(c.queues, func(q *Queue) bool { return q.Draining })
	settling := c.settling || draining
	c.settling = draining

	switch {
	case c.witness.service == nil || len(c.queues) == 0:
		p.undoCut()
	case c.witness.pausing(p.now):
	case c.known && harm <= min(clearHarm, c.harm/3):
		p.keepCut()
	case settling:
		c.waitForHold(harm)
	case slices.ContainsFunc(c.queues, func(q *Queue) bool { return q.Bound > Floor }):
		c.deepen(harm)
	default:
		p.judgeFloor(seen)
	}
}

// waitForHold notes the load that goes on. The first observation may have seen it for only part of its time.
func (c *cut) waitForHold(harm Harm) {
	if c.takenHold || !slices.ContainsFunc(c.queues, func(q *Queue) bool { return q.Load > q.suspected/2 }) {
		return
	}
	c.harmedFor++
	c.harm = max(c.harm, harm)
	for _, q := range c.queues {
		q.suspected = max(q.suspected, q.Load)
		if c.known {
			q.note(point{q.Load, harm})
		}
	}
}

// deepen goes straight to the floor unless the last cut has halved the harm.
func (c *cut) deepen(harm Harm) {
	for _, q := range c.queues {
		if harm < c.harm/2 {
			q.cutTo(point{q.Load, harm}.tolerable(), Waited)
		} else {
			q.cutTo(Floor, Waited)
		}
	}
	c.harm = harm
	c.takenHold, c.settling = true, true
}

// judgeFloor is for a witness whose usual wait is unknown or out of date. What it waits at the floor is usual.
func (p *Policy) judgeFloor(seen Observation) {
	c := p.cut
	service := c.witness.service
	c.floorReadings++
	c.atFloor += (service.perRequest() - c.atFloor) / time.Duration(c.floorReadings)
	harmBefore := c.witness.harmed.harm(c.atFloor)
	helped := harmBefore > p.byChance
	if helped && harmBefore < 3*p.byChance && c.floorReadings < mostFloorReadings {
		return
	}
	if !helped && c.widen(seen.Queues) {
		c.takenHold, c.floorReadings = true, 0
		return
	}
	for _, s := range seen.Services {
		if !s.known && s.Requests > 0 {
			s.adopt(s.perRequest())
		}
	}
	// A bound can itself lengthen a wait, and that must not become usual.
	service.adopt(min(c.atFloor, c.witness.harmed.perRequest()))
	if !helped {
		p.harmlessUntil = p.now + harmlessFor
		p.undoCut()
		return
	}
	for _, q := range c.queues {
		q.worst = point{q.suspected, harmBefore}
		q.safe = q.worst.tolerable()
	}
	p.keepCut()
}

func (p *Policy) undoCut() {
	for _, q := range p.cut.queues {
		q.restore()
	}
	p.cut = nil
}

// keepCut goes on to raise the bounds again.
func (p *Policy) keepCut() {
	c := p.cut
	p.cut = nil
	if c.harmedFor >= lastingHarm && len(c.queues) == 1 {
		q := c.queues[0]
		q.setCeiling(tighter(q.suspected*belowCap, q.ceiling.bound), c.witness, p.now+q.worst.rest())
		p.believe(c.witness.service)
	}
	p.raise(c.queues)
}

func (p *Policy) believe(witness *Service) { witness.doubt, p.doubt = 0, 0 }
