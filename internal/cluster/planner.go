package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// A record stands for no more time than maxElapsed, or two intervals: one late tick is not lasting evidence.
const maxElapsed = 15 * time.Second

// Planner decides on the label, the offers and the evictions. It makes no request and reads no clock.
// An [Actor] carries its decisions out, and so does the simulation.
type Planner struct {
	last    tick
	gate    gate
	offers  offers
	evictor evictor
}

// NewPlanner returns one that has seen no record.
func NewPlanner() *Planner { return &Planner{offers: newOffers()} }

// Take decides on a tick's record. It reports whether the node has opened or closed.
func (p *Planner) Take(record *stats.Record, s Settings, node *corev1.Node, pods []podtracker.Pod) (flipped bool) {
	t := tick{Record: record}
	if p.last.Record == nil {
		// Carry on from an earlier agent. To the scheduler, a node without the label is open.
		p.gate.closed = node.Labels[EnabledLabel] == "false"
	} else {
		t.elapsed = min(max(record.Time.Sub(p.last.Time), 0), max(maxElapsed, 2*record.Interval))
	}
	p.last = t

	wasClosed := p.gate.closed
	p.gate = p.gate.next(t)
	p.offers.decide(t, s, node, pods)
	if len(s.Eviction.Namespaces) > 0 {
		p.evictor = p.evictor.next(s.Eviction, t, pods)
	} else {
		p.evictor = evictor{notBefore: p.evictor.notBefore}
	}
	return p.gate.closed != wasClosed
}

// Open reports whether the node takes more BE pods.
func (p *Planner) Open() bool { return !p.gate.closed }

// Offers returns the patch that makes the Node agree with the offers. It is empty if the Node does.
func (p *Planner) Offers(node *corev1.Node) kube.Resources {
	patch, _ := p.offers.correct(p.last, node)
	return patch
}

// Evictions returns the pods to evict now.
func (p *Planner) Evictions(s Eviction, pods []podtracker.Pod) []Verdict {
	if verdicts := p.evictor.pick(s, p.last, pods); len(verdicts) > 0 {
		return verdicts
	}
	return p.evictor.pickToVacate(s, p.offers.vacancy, p.last.Time, pods)
}

// Evicted takes note that one of those evictions was granted.
// Ask for the offers again: they must not let in a successor.
func (p *Planner) Evicted(s Eviction, v Verdict) {
	p.evictor.evicted(s, p.last, v)
	p.offers.losses.add(v.Pod.UID, p.last.Time)
}

// Killed does the same for a pod that was killed. For a while, no other is evicted for the memory that it holds.
func (p *Planner) Killed(uid types.UID) {
	p.evictor.leaves(uid, p.last.Time)
	p.offers.losses.add(uid, p.last.Time)
}
