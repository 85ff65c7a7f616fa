package congestion

import (
	"time"
)

const (
	// A step multiplies the bound by farStep. That is large, so that harm is clear when it comes, and comes seldom.
	// From just below the load that was suspected it is nearStep, which tells a queue with a cap from the other kind.
	farStep, nearStep = 4, 2
	// Beyond severeHarm, requests have piled up, and need more room than a ceiling leaves to catch up.
	severeHarm Harm = 5
	// harmShowsWithin is how long after a step harm counts as its result. Cached writes reach a disk a second late.
	harmShowsWithin = 3 * time.Second
)

// judgeRaise reports whether the last step has harmed a witness. If so, it sets a ceiling and begins a cut.
func (p *Policy) judgeRaise(seen Observation) (harmed bool) {
	q := p.raised
	if q == nil || p.now-p.raisedAt > harmShowsWithin+seen.Elapsed/2 {
		p.raised = nil
		return false
	}
	harm, service := q.harm(p.now)
	harmedBefore := q.harmed
	q.harmed = harm > p.byChance
	// One second can be that much worse than usual by chance, so only twice that counts at once.
	certain := harm > 2*p.byChance || q.harmed && harmedBefore
	if !certain || !q.followsStep() || q.Unbounded {
		return false
	}
	harmful := point{q.Load, harm}
	bound, rest := q.ceilingBelow(harmful)
	bound = min(bound, q.Bound*belowCap)
	p.cut, p.raised = p.newCut(service), nil
	p.cut.takenHold = true
	q.setCeiling(bound, p.cut.witness, p.now+rest)
	q.safe = q.harmless
	p.cut.add(q)
	q.note(harmful)
	q.cutTo(bound, Waited)
	if harm > severeHarm {
		q.cutTo(harmful.tolerable(), Waited)
	}
	p.believe(service)
	return true
}

// followsStep reports whether the load is what the last step has allowed. Harm from a burst that has got past the
// bound, or has ended already, says nothing of that step.
func (q *Queue) followsStep() bool {
	const mostBeyondBound = 1.5
	return q.Load > q.harmless && q.Load <= mostBeyondBound*q.Bound
}

// harm returns that of the worse off of the queue's two witnesses.
func (q *Queue) harm(now time.Duration) (Harm, *Service) {
	ofCut, ofCeiling := q.witness.harm(now), q.ceiling.witness.harm(now)
	if ofCut >= ofCeiling {
		return ofCut, q.witness.service
	}
	return ofCeiling, q.ceiling.witness.service
}

// raise takes a step on one queue only, and on no other until harm has had time to show. That tells which did it.
func (p *Policy) raise(queues []*Queue) {
	for _, q := range queues {
		if !q.Bounded() || q.Unbounded {
			continue
		}
		next := q.nextBound(p.now, p.byChance)
		switch {
		case q.isNeedless():
			q.lift()
		case next <= q.Bound:
		case q.Witness() == nil:
			q.Bound, q.Action = next, Grow
		case p.raised == nil || p.raised == q:
			q.harmless, q.harmed = q.Load, false
			q.Bound, q.Action = next, Grow
			p.raised, p.raisedAt = q, p.now
		}
	}
}

// nextBound returns the bound after a step, or the present one if a step would show nothing.
func (q *Queue) nextBound(now time.Duration, byChance Harm) Load {
	harm, _ := q.harm(now)
	if !q.Pressing || harm > byChance || q.witness.pausing(now) {
		return q.Bound
	}
	next := max(q.Bound*farStep, q.safe)
	switch justBelow := q.suspected * belowCap; {
	case q.Witness() == nil:
	case q.Bound < justBelow:
		next = min(next, justBelow)
	default:
		next = q.Bound * nearStep
	}
	return tighter(next, tighter(q.ceiling.bound, q.sloCap))
}

// isNeedless reports whether the bound holds nobody back. One that is below the suspected load stays for longer,
// since that load may come in bursts.
func (q *Queue) isNeedless() bool {
	if q.ceiling.bound > 0 || q.sloCap > 0 {
		return false
	}
	if q.Witness() != nil && q.Bound < q.suspected {
		return q.unusedFor >= q.worst.rest()
	}
	return q.unusedFor >= harmShowsWithin
}
