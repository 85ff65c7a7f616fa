package cluster

import (
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// Some pod slots stay unoffered, so that a new service need not wait for a preemption. In a simulated fleet whose every
// node is full of tiny pods, 12% of new services wait with no spare slot, 2% with one or two, and 0.7% with these.
const (
	spareSlotShare  units.Percent = 5
	leastSpareSlots units.Pods    = 2
)

// slots is the offer of pod slots. It keeps slots for services, and also bounds how many pods come at once.
type slots struct {
	listing[units.Pods]
	// left is how many slots services can spare.
	left units.Pods
}

// decide lowers the offer at once where pods would take a service's slot, or memory that is not there.
// Other changes wait until they matter, so that a rollout or a queue does not cost a write for each pod.
func (s *slots) decide(t tick, node *corev1.Node, pods []podtracker.Pod, sizes *sizes, freeMemory units.Bytes) {
	if s.state == nil {
		s.amount, _, _ = amountsOf[units.Pods](node, s.name)
	}
	s.count(node, pods)
	taken := s.state.Requested
	most := s.left
	if fit, binds := sizes.kinds.mostThatFit(t.Time, freeMemory); binds {
		most = min(most, taken+fit)
	}
	// Pods that are on the node already never make the offer too small.
	want := min(max(sizes.known+sizes.batch(), taken), most)

	usedUp := s.amount <= taken
	tooMany := s.amount > want+sizes.batch()
	if usedUp || tooMany {
		s.amount = want
	}
	s.amount = min(s.amount, most)
	s.checkOverdraft(0)

	switch {
	case s.amount > taken || s.amount == s.left:
	case s.amount == most:
		s.state.Why = "recent pods outgrew the memory that they asked for, and another would not fit"
	default:
		s.state.Why = "the next pods wait until the new ones have shown their size"
	}
}

// count finds the slots that are taken, and those that are left.
func (s *slots) count(node *corev1.Node, pods []podtracker.Pod) {
	all := units.Pods(node.Status.Allocatable.Pods().Value())
	spare := max(units.Pods(float64(all)*float64(spareSlotShare)/100), leastSpareSlots)
	s.state = &stats.Offer[units.Pods]{Reserved: spare}
	s.left = all - spare
	for i := range pods {
		s.state.Requested += pods[i].BatchPods
		if pods[i].BatchPods == 0 {
			s.left--
		}
	}
	s.left = max(s.left, 0)
}

// exhausted is false of a node whose placed pods merely fill the offer: one may take the slot of another.
func (s *slots) exhausted() bool {
	return s.state != nil && (s.left == 0 || s.overdrawn)
}
