package doctor

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/audit"
)

// nodesWithAgents returns the nodes in view, each with its agent's answer.
func (d *doctor) nodesWithAgents() ([]audit.Node, error) {
	nodes, err := d.nodes()
	var all []audit.Node
	for _, n := range nodes {
		answer := d.answerOf(n.name)
		n.placement.Agent = answer.Status
		n.placement.HasNoAgent = d.agentsKnown && answer.Pod == "" && answer.Status == nil
		all = append(all, n.placement)
	}
	return all, err
}

// checkOffers reports each batch resource that no node offers. It returns the reason of every node that lacks one.
func (d *doctor) checkOffers(f *findings, namespaces string) (idle folded) {
	nodes, err := d.nodesWithAgents()
	if err != nil || d.Host != nil && len(d.answers) == 0 {
		f.add(Skipped, "it is not known what the nodes offer", asAnother)
		return idle
	}
	anyOffers := true
	for _, name := range audit.BatchResources {
		if !slices.ContainsFunc(nodes, func(n audit.Node) bool { return n.Amount(name) > 0 }) {
			anyOffers = false
			d.reportNoOffer(f, nodes, name, namespaces)
			break // The others are mostly missing for the same reason.
		}
	}
	for i := range nodes {
		if finding, lacks := lackingOffer(&nodes[i], anyOffers); lacks {
			idle.add(nodes[i].Name, findings{finding})
		}
	}
	return idle
}

// reportNoOffer fails the check unless some node will offer the resource again by itself.
func (d *doctor) reportNoOffer(f *findings, nodes []audit.Node, name corev1.ResourceName, namespaces string) {
	rewritten := fmt.Sprintf("BE pods in %s are rewritten to ask for %s", namespaces, name)
	const fix = "correct the nodes' reasons, which follow. " +
		"Or take the label " + audit.ReclaimLabel + " off, and create those pods anew"
	switch {
	case slices.ContainsFunc(nodes, func(n audit.Node) bool { return n.WhyNoOffer(name).Fix == "" }):
		f.add(Warning, rewritten+", of which there is none on offer just now",
			"see the nodes' reasons, which follow. For a pod that cannot wait, "+audit.OptOut)
	case d.Host != nil:
		f.add(Warning, rewritten+", but this node offers none", fix)
	default:
		f.add(Failure, rewritten+", but no node offers any, so they stay Pending", fix)
	}
}

// lackingOffer gives the reason for the first batch resource that a node lacks.
// A busy node is no fault while others offer.
func lackingOffer(n *audit.Node, othersOffer bool) (finding Finding, lacks bool) {
	i := slices.IndexFunc(audit.BatchResources, func(name corev1.ResourceName) bool { return n.Amount(name) == 0 })
	if i < 0 {
		return Finding{}, false
	}
	name := audit.BatchResources[i]
	reason := n.WhyNoOffer(name)
	finding = Finding{Verdict: Warning, Detail: fmt.Sprintf("no %s is offered: %s", name, reason.Why), Fix: reason.Fix}
	switch {
	case reason.Fix != "":
	case othersOffer:
		finding.Verdict = OK
	default:
		finding.Fix = "wait: the node offers again when that has passed"
	}
	return finding, true
}
