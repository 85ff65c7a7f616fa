package audit

import (
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// BatchResources are those that a placed pod asks for.
var BatchResources = cluster.OfferNames

// NoOffer says why a node offers none of a batch resource. Nodes are grouped by it.
type NoOffer struct {
	// Why is a clause.
	Why string
	// Fix is empty if the node is only busy, or will offer again by itself.
	Fix string
}

// Unexplained is for a node whose agent has not answered, if the Node does not show the reason.
var Unexplained = NoOffer{Why: "only its agent knows why, and `gleaner status NODE` asks it"}

// WhyNoOffer is for a resource of which the Node has none.
func (n *Node) WhyNoOffer(name corev1.ResourceName) NoOffer {
	_, hadAgent := n.Status.Allocatable[cluster.AgentResource]
	switch {
	case n.Agent != nil:
		return whyAgentOffersNone(n.Agent, name)
	case n.HasNoAgent:
		return NoOffer{
			Why: "no agent runs there",
			Fix: "widen the DaemonSet's nodeSelector and tolerations, if the node is meant for placed pods",
		}
	case hadAgent && n.Amount(cluster.AgentResource) == 0:
		return NoOffer{Why: "its agent is down", Fix: "see `kubectl describe pod` and `logs` for the node's agent"}
	case n.Spec.Unschedulable:
		return NoOffer{Why: "the node is cordoned"}
	}
	return Unexplained
}

func whyAgentOffersNone(status *stats.Status, name corev1.ResourceName) NoOffer {
	const enforce = "run the agent in enforce mode"
	offer := offerIn(status.Cluster, name)
	withheld := status.Cluster.Withheld
	switch {
	case status.Mode == string(controller.Observe):
		return NoOffer{Why: "the agent is in observe mode", Fix: enforce}
	case !offer.on:
		return NoOffer{
			Why: "the offer is switched off",
			Fix: "set cluster.batchCPU and cluster.batchMemory in the config, as the Helm value placement.enabled does",
		}
	case status.Mode == string(controller.Suppress):
		return NoOffer{Why: "the agent is in suppress mode", Fix: enforce}
	case cluster.OffersDenied(status.Cluster):
		return NoOffer{
			Why: "the API server refuses the agent's offers",
			Fix: "apply the manifest or the chart again, with placement switched on",
		}
	case withheld != nil && withheld.Reason == stats.WithheldAgentUnseen:
		const seeLog = ". If that lasts, the agent's log says why its device plugin is not registered"
		return NoOffer{Why: withheld.Why + seeLog}
	case withheld != nil:
		return NoOffer{Why: withheld.Why}
	case offer.why != "":
		return NoOffer{Why: offer.why}
	case offer.withdrawn:
		return NoOffer{Why: "its placed pods ask for all that services leave"}
	case offer.amount > 0:
		return NoOffer{Why: "the agent's offer has not reached the Node yet"}
	case offer.reserved > 0:
		return NoOffer{Why: "what is left is kept for new services"}
	}
	return NoOffer{Why: "other work leaves none"}
}

// offer is the agent's account of any one batch resource.
type offer struct {
	on, withdrawn    bool
	amount, reserved int64
	why              string
}

func offerIn(c stats.Cluster, name corev1.ResourceName) offer {
	switch name {
	case podtracker.BatchCPU:
		return offerOf(c.BatchCPU, c.CPUOffer)
	case podtracker.BatchMemory:
		return offerOf(c.BatchMemory, c.MemoryOffer)
	}
	return offerOf(c.BatchPods, c.PodsOffer)
}

func offerOf[T ~int64](amount T, o *stats.Offer[T]) offer {
	if o == nil {
		return offer{}
	}
	return offer{on: true, withdrawn: o.Withdrawn, amount: int64(amount), reserved: int64(o.Reserved), why: o.Why}
}
