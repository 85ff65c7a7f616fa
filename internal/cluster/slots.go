package cluster

import (
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// Some pod slots stay unoffered, so that a new service need not wait for a preemption.
const (
	spareSlotShare  units.Percent = 5
	leastSpareSlots units.Pods    = 2
)

// slots is the offer of pod slots.
type slots struct {
	listing[units.Pods]
}

// decide lowers the offer at once. It raises it only by more than the band, so that a rollout costs one write and not two a pod.
func (s *slots) decide(on bool, node *corev1.Node, pods []podtracker.Pod) {
	if !on {
		s.switchOff()
		return
	}
	if s.state == nil {
		s.amount, _, _ = amountsOf[units.Pods](node, s.name)
	}
	all := units.Pods(node.Status.Allocatable.Pods().Value())
	band := units.Pods(float64(all) * float64(spareSlotShare) / 100)
	s.state = &stats.Offer[units.Pods]{Reserved: max(band, leastSpareSlots)}
	left := all - s.state.Reserved
	for i := range pods {
		s.state.Requested += pods[i].BatchPods
		if pods[i].BatchPods == 0 {
			left--
		}
	}
	left = max(left, 0)
	if left < s.amount || left > s.amount+band || s.exhausted() {
		s.amount = left
	}
	s.checkOverdraft(0)
}

// exhausted is false of a node whose placed pods merely fill the offer: one may take the slot of another.
func (s *slots) exhausted() bool {
	return s.state != nil && (s.amount == 0 || s.overdrawn)
}
