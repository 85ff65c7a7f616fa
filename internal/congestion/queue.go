package congestion

import (
	"time"
)

// Load is a use of a queue, or a bound on that, as a multiple of the floor. In a bound, 0 is none.
type Load float64

const (
	// Floor is the least that BE pods have of a queue between them. The part says how much that is.
	Floor Load = 1
	// From leastLoad, BE pods load a queue. Up to idleLoad, they change nobody's wait.
	leastLoad, idleLoad = Floor / 2, Floor * 3 / 2
)

// Action is what an observation did to a queue's bound.
type Action string

// The actions. With the first there is no bound.
const (
	None Action = "none"
	Cut  Action = "cut"
	Hold Action = "hold"
	Grow Action = "grow"
)

// Cause is why there is a bound.
type Cause int

// The causes.
const (
	NoCause Cause = iota
	Waited
	SLO
	Suppressed
)

// Use is what BE pods have done with a queue since the last observation.
type Use struct {
	Load Load
	// Pressing is set if some pod uses so much of its share of the bound that it may want more.
	Pressing bool
	// Draining is set while the load is still that of a backlog, which the bound cannot hold.
	Draining bool
	// Unbounded is set if a bound would not be applied. It then says only what the first cut would be.
	Unbounded bool
}

// Queue is the caller's for as long as the queue exists. The caller sets Use before each observation.
type Queue struct {
	Use
	Decision
	search
}

// Decision is what BE pods may do with a queue.
type Decision struct {
	Bound  Load
	Action Action
	Cause  Cause
}

// search is what has been learnt of a queue since it last had no bound.
type search struct {
	// witness is that of the last cut.
	witness witness
	// suspected is the load that raised the last suspicion, and worst where the most harm was seen.
	suspected Load
	worst     point
	// harmless is the last load that was raised without harm, and safe a bound that may be returned to at once.
	harmless, safe Load
	ceiling        ceiling
	// harmed is set if the last observation since a step has shown harm.
	harmed bool
	// unusedFor is how long no pod has pressed against the bound.
	unusedFor time.Duration

	// sloCap is the most that the bound grows to after a missed SLO, until the services have recovered.
	sloCap Load
	// cuttingForSLO is set from a cut for a service that lacks slack, for as long as it does.
	cuttingForSLO bool
}

// Bounded reports whether there is a bound.
func (q *Queue) Bounded() bool { return q.Bound > 0 }

// Witness returns the service for whose sake there is a bound, or nil.
func (q *Queue) Witness() *Service {
	if q.ceiling.witness.service != nil {
		return q.ceiling.witness.service
	}
	return q.witness.service
}

func (q *Queue) loaded() bool { return q.Load >= leastLoad }

// advance lets go of what no longer holds.
func (q *Queue) advance(now time.Duration, seen Observation) {
	if !q.Bounded() {
		q.lift()
		return
	}
	q.Action = Hold
	q.unusedFor += seen.Elapsed
	if q.Pressing {
		q.unusedFor = 0
	}
	if !seen.Recovering {
		q.sloCap = 0
	}
	q.witness.follow(now)
	q.ceiling.witness.follow(now)
	if q.ceiling.bound > 0 && (q.ceiling.witness.service == nil || now >= q.ceiling.until) {
		q.witness = q.ceiling.witness
		q.ceiling = ceiling{}
	}
}

// cutTo never raises the bound.
func (q *Queue) cutTo(bound Load, cause Cause) {
	bound = tighter(max(bound, Floor), q.Bound)
	if bound != q.Bound {
		q.Bound, q.Action = bound, Cut
	}
	q.Cause = cause
	q.unusedFor = 0
}

// restore undoes the cuts for which there is no evidence.
func (q *Queue) restore() {
	bound := tighter(q.ceiling.bound, q.sloCap)
	if bound == 0 {
		q.lift()
		return
	}
	q.Bound, q.Action = bound, Grow
	q.witness = witness{}
}

func (q *Queue) lift() {
	q.Decision = Decision{Action: None}
	q.search = search{}
}

// tighter returns the lower of two bounds.
func tighter(a, b Load) Load {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
