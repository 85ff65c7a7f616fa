package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// AgentResource is the one device of the agent's device plugin. No pod asks for it.
// The kubelet counts it as allocatable only while the agent runs.
const AgentResource corev1.ResourceName = "gleaner.dev/agent"

// servicesFirst is how long a node offers nothing after an uncordon. The scheduler tries a waiting service again within
// its longest back-off, which is 10 s. A service that lands then counts at its request before batch work can come.
const servicesFirst = 30 * time.Second

// situation is all that the reasons for offering nothing go by.
type situation struct {
	tick
	*offers
	node *corev1.Node
}

// withholding returns a reason to offer nothing, or nil if it has none.
type withholding func(situation) *stats.Withheld

// withholdFor gives a fixed reason while a condition applies.
func withholdFor(reason stats.WithheldReason, why string, applies func(situation) bool) withholding {
	return func(s situation) *stats.Withheld {
		if !applies(s) {
			return nil
		}
		return &stats.Withheld{Reason: reason, Why: why}
	}
}

// reasonsToWithhold says why a node offers nothing. While a row applies, all offers are off the Node.
// The status gives the first that does.
var reasonsToWithhold = []withholding{
	withholdFor(stats.WithheldCordoned, "the node is cordoned",
		func(s situation) bool { return s.node.Spec.Unschedulable }),
	withholdFor(stats.WithheldVacant, vacantWhy,
		func(s situation) bool { return s.vacancy.vacant() }),
	withholdFor(stats.WithheldStopped, "best-effort work is stopped",
		func(s situation) bool { return s.stopped() }),
	func(s situation) *stats.Withheld { return s.Room.Short },
	withholdFor(stats.WithheldKubeletEvicts, "the kubelet is short of memory, disk space or PIDs",
		func(s situation) bool { return underPressure(s.node) }),
	withholdFor(stats.WithheldPodLost, "a pod is being taken off the node",
		func(s situation) bool { return s.losses.pending }),
	withholdFor(stats.WithheldResting,
		"the node was short of a resource, or best-effort work was stopped, within the last minute",
		func(s situation) bool { return s.cpu.offer.resting || s.memory.offer.resting }),
	withholdFor(stats.WithheldNoSlots, "the node's last pod slots are kept for services",
		func(s situation) bool { return s.slots.exhausted() }),
	withholdFor(stats.WithheldAgentUnseen, "the kubelet does not yet see the agent",
		func(s situation) bool { return s.needsPresence && !seesAgent(s.node) }),
	withholdFor(stats.WithheldUncordoned, "the node has just been uncordoned, and services get the first turn",
		func(s situation) bool { return s.Time.Sub(s.lastCordoned) < servicesFirst }),
	withholdFor(stats.WithheldMeasuring, "the agent is taking its first measurements",
		func(s situation) bool { return s.cpu.measuring() || s.memory.measuring() }),
}

// withheld returns nil if the offers stand, or if none is switched on.
func (o *offers) withheld(t tick, node *corev1.Node) *stats.Withheld {
	if o.cpu.state == nil && o.memory.state == nil {
		return nil
	}
	for _, row := range reasonsToWithhold {
		if withheld := row(situation{t, o, node}); withheld != nil {
			return withheld
		}
	}
	return nil
}

func seesAgent(node *corev1.Node) bool {
	_, allocatable, _ := amountsOf[units.Pods](node, AgentResource)
	return allocatable > 0
}
