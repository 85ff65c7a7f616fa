package congestion

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

// sloCut halves the bound while a service is short of slack. It stays at or below that until the services recover.
const sloCut = 0.5

// Observation is what has happened since the last one.
type Observation struct {
	Elapsed time.Duration
	Queues  []*Queue
	// Services may leave out those that make no requests.
	Services []*Service
	// Band is what the services' SLOs call for, if they have any.
	Band stats.Band
	// Recovering is set from a missed SLO until the services have recovered.
	Recovering bool
	// Suppress holds the queues that BE pods load at the floor.
	Suppress bool
}

// Policy decides for all the queues that one sensor covers, since a service can wait for one that it does not use.
// The zero value starts afresh.
type Policy struct {
	now time.Duration
	// cut is set until it is known whether the last cut has helped.
	cut *cut
	// raised is the queue whose bound was last raised, at raisedAt.
	raised   *Queue
	raisedAt time.Duration
	doubt    doubt
	// byChance is the harm that the worst off of the present services may show with no cause.
	byChance Harm
	// wasIdle is set if BE pods loaded no queue in the observation before.
	wasIdle bool
	// harmlessUntil is up to when their load counts as if it were none.
	harmlessUntil time.Duration
}

// Decide takes in an observation, and sets the decision of each of its queues.
func (p *Policy) Decide(seen Observation) {
	p.advance(seen)
	lacksSlack := seen.Band.Below(stats.Holding)
	for _, q := range seen.Queues {
		switch {
		case seen.Suppress && (q.Load > 0 || q.Bounded()):
			q.cutTo(Floor, Suppressed)
		case q.Cause == Suppressed:
			q.lift()
		case lacksSlack && q.loaded():
			q.cutForSLO(seen.Band)
		case q.Unbounded:
			q.estimate(seen.Services)
		}
		q.cuttingForSLO = q.Cause == SLO && lacksSlack
	}

	switch {
	case seen.Suppress || lacksSlack:
		p.cut, p.raised = nil, nil
		clearSuspicions(seen.Services)
	case p.cut != nil:
		p.judgeCut(seen)
	case p.judgeRaise(seen), p.suspect(seen):
	case !seen.Band.Below(stats.Growing):
		p.raise(seen.Queues)
	}
}

func (p *Policy) advance(seen Observation) {
	p.now += seen.Elapsed
	p.doubt.fade(seen.Elapsed)
	p.byChance = harmByChance(seen.Services)
	idle := !slices.ContainsFunc(seen.Queues, func(q *Queue) bool { return q.Load > idleLoad || q.Draining })
	for _, s := range seen.Services {
		// What BE pods queued before they stopped can still be in the way.
		learns := idle && p.wasIdle || p.now <= p.harmlessUntil
		isWitness := p.cut != nil && p.cut.witness.service == s
		s.observe(p.now, seen.Elapsed, learns && !isWitness)
		s.suspicion = max(s.suspicion+s.harm(s.usual)-p.byChance, 0)
	}
	p.wasIdle = idle
	for _, q := range seen.Queues {
		q.advance(p.now, seen)
	}
}

func clearSuspicions(services []*Service) {
	for _, s := range services {
		s.suspicion = 0
	}
}

// cutForSLO halves the bound for a service that is short of slack, and cuts it to the floor for one that is worse off.
func (q *Queue) cutForSLO(band stats.Band) {
	half := max(tighter(q.Load, q.Bound)*sloCut, Floor)
	if !q.cuttingForSLO {
		q.sloCap = tighter(q.sloCap, half)
	}
	if band == stats.Shrinking {
		q.cutTo(half, SLO)
	} else {
		q.cutTo(Floor, SLO)
	}
}

// estimate is for a queue whose bound is not applied. No cut can teach a usual wait there, so it goes by known ones.
func (q *Queue) estimate(services []*Service) {
	q.lift()
	for _, s := range services {
		harm, known := s.latestHarm()
		if known && harm > clearHarm && q.loaded() && slices.Contains(s.Queues, q) {
			q.cutTo(point{q.Load, harm}.tolerable(), Waited)
		}
	}
}
