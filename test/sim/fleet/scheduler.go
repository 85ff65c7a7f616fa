package fleet

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// unguardedAfter is how soon after its agent's end a node must take no more pods.
const unguardedAfter = 30 * time.Second

// amounts are of the three resources, ordinary or batch.
type amounts struct {
	cpu    units.Millicores
	memory units.Bytes
	slots  units.Pods
}

// placeServices gives each waiting service the least requested node that has room. If only BE pods' slots are in
// the way, it preempts one, and the service waits for that to end.
func (f *fleet) placeServices() {
	f.waiting = slices.DeleteFunc(f.waiting, func(p *pod) bool {
		s := p.service
		best, blocked := f.nodeFor(s)
		if best == nil && blocked == nil {
			p.created = f.now + step // That wait is not BE work's doing.
			return s.lasts > 0
		}
		if best == nil {
			f.outcome.LongestWait = max(f.outcome.LongestWait, f.now+step-p.created)
			if p.created == f.now {
				f.outcome.Waited++
			}
			blocked.preempt()
			return false
		}
		f.outcome.Services++
		best.bind(p)
		if s.pinned {
			s.home = best
		}
		if s.lasts > 0 {
			p.ends = f.now + s.lasts
		}
		return true
	})
}

// nodeFor returns the best node for a service, and one that it would fit on but for BE pods. Either may be nil.
func (f *fleet) nodeFor(s *service) (best, blocked *node) {
	for _, n := range f.pools[s.pool] {
		fits := n.requested.cpu+s.cpu <= n.CPU && n.requested.memory+s.memory <= n.Memory && n.requested.slots < n.Pods
		switch {
		case !fits || n.object.Spec.Unschedulable || s.home != nil && s.home != n:
		case n.full():
			blocked = n
		case best == nil || n.booked() < best.booked():
			best = n
		}
	}
	return best, blocked
}

func (n *node) full() bool { return units.Pods(len(n.pods)) >= n.Pods }

func (n *node) booked() float64 {
	return float64(n.requested.cpu)/float64(n.CPU) + float64(n.requested.memory)/float64(n.Memory)
}

// preempt takes the youngest BE pod, unless a slot is about to be free.
func (n *node) preempt() {
	if !n.has(Priority) || slices.ContainsFunc(n.pods, func(p *pod) bool { return p.object.Terminating }) {
		return
	}
	for _, p := range slices.Backward(n.pods) {
		if p.job != nil {
			n.lose(p, Preempted, jobGrace)
			return
		}
	}
}

// placeJobs binds all that fits, at once, as the scheduler does within milliseconds.
func (f *fleet) placeJobs() {
	for _, j := range f.jobs {
		for j.pending > 0 {
			n := f.nodeForPodOf(j)
			if n == nil {
				break
			}
			f.outcome.Placed++
			f.outcome.Stacked += min(j.placed[n], 1)
			if n.agent == nil && f.now-n.agentDied > unguardedAfter {
				f.outcome.Unguarded++
			}
			j.pending--
			j.placed[n]++
			n.bind(f.newPodOf(j))
		}
	}
}

// nodeForPodOf prefers the node with the fewest pods of the Job, and then the least requested. A placed pod requests
// nothing, so it does not change which that is.
func (f *fleet) nodeForPodOf(j *job) (best *node) {
	for _, n := range f.nodes {
		if n.takesPodOf(j) && (best == nil || n.isBetterFor(j, best)) {
			best = n
		}
	}
	return best
}

func (n *node) takesPodOf(j *job) bool {
	if j.cpu > n.offered.cpu-n.asked.cpu || j.memory > n.offered.memory-n.asked.memory {
		return false
	}
	offersSlot := !n.has(SlotOffers) || n.asked.slots < n.offered.slots
	return offersSlot && !n.full() && !n.object.Spec.Unschedulable
}

func (n *node) isBetterFor(j *job, other *node) bool {
	if n.has(Spreading) && j.placed[n] != j.placed[other] {
		return j.placed[n] < j.placed[other]
	}
	return n.booked() < other.booked()
}
