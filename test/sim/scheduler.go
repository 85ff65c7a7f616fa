package sim

import (
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// slotsForServices are the pod slots that Jobs leave free.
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
	for _, p := range n.pods {
		cpu -= p.BatchCPU
		memory -= p.BatchMemory
	}
	s := &n.scheduler
	for n.cluster.planner.Open() && len(n.pods) < n.Size.Pods-slotsForServices {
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
		n.Outcome.Placed++
	}
}
