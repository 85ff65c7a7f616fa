package sim

import (
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// slotsForServices are the pod slots that a story leaves free when it fills a node itself.
const slotsForServices = 2

type scheduler struct {
	queue []Spec
	// more, if set, gives the next Job's pods whenever the queue is empty. It stands for a cluster with Jobs of all sizes.
	more func(room units.Bytes, slots int) []Spec
}

// Submit queues the pods of a Job. They start as the node's offers have room.
func (n *Node) Submit(pods ...Spec) { n.scheduler.queue = append(n.scheduler.queue, pods...) }

// Offered returns the batch memory that the Node has.
func (n *Node) Offered() units.Bytes {
	offer := n.cluster.node.Status.Allocatable[podtracker.BatchMemory]
	return units.Bytes(offer.Value())
}

// schedule starts pods from the head of the queue. Their affinity keeps them off a node that is closed.
func (n *Node) schedule() {
	offer := n.cluster.node.Status.Allocatable[podtracker.BatchCPU]
	cpu, memory := units.Millicores(offer.Value()), n.Offered()
	slotOffer := n.cluster.node.Status.Allocatable[podtracker.BatchPods]
	slots := units.Pods(slotOffer.Value())
	for _, p := range n.pods {
		slots -= p.object.BatchPods
		cpu -= p.BatchCPU
		memory -= p.BatchMemory
	}
	if !n.has(SlotOffers) {
		slots = units.Pods(n.Size.Pods - len(n.pods))
	}
	s := &n.scheduler
	for n.cluster.planner.Open() && slots > 0 {
		if len(s.queue) == 0 && s.more != nil {
			s.queue = s.more(memory, n.Size.Pods-slotsForServices-len(n.pods))
		}
		if len(s.queue) == 0 || s.queue[0].BatchCPU > cpu || s.queue[0].BatchMemory > memory {
			return
		}
		p := n.Start(s.queue[0])
		s.queue = s.queue[1:]
		cpu -= p.BatchCPU
		memory -= p.BatchMemory
		slots--
		n.Outcome.Placed++
	}
}

// ended counts a pod that has gone, or queues its successor.
func (s *scheduler) ended(p *Pod, o *Outcome) {
	switch {
	case p.Service:
	case p.Lives():
		o.Completed++
	case p.Retried:
		s.queue = append(s.queue, p.Spec)
	}
}
