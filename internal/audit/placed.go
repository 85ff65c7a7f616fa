package audit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// mostReasons is how many reasons for a missing offer one message gives.
const mostReasons = 4

// amounts are of CPU and memory, be they asked for, offered or a node's own.
type amounts struct {
	cpu    units.Millicores
	memory units.Bytes
}

func (a amounts) String() string { return fmt.Sprintf("%v of CPU and %v of memory", a.cpu, a.memory) }

func (a amounts) fitsIn(b amounts) bool { return a.cpu <= b.cpu && a.memory <= b.memory }

func (a amounts) max(b amounts) amounts { return amounts{max(a.cpu, b.cpu), max(a.memory, b.memory)} }

func (n *Node) offered() amounts {
	return amounts{units.Millicores(n.Amount(podtracker.BatchCPU)), units.Bytes(n.Amount(podtracker.BatchMemory))}
}

// size is the most that the node could offer, if nothing else ran there.
func (n *Node) size() amounts {
	allocatable := amounts{units.Millicores(n.Amount(corev1.ResourceCPU)), units.Bytes(n.Amount(corev1.ResourceMemory))}
	return allocatable.max(n.offered())
}

// placedPod is a Pending pod for which the scheduler finds too little of a batch resource.
type placedPod struct {
	ask amounts
	// needs holds the batch resources that it asks for.
	needs     []corev1.ResourceName
	rewritten bool
	// nodes are those that suit it.
	nodes []*Node
}

func (p Placement) placed(in *corev1.Pod) placedPod {
	described := podtracker.Rules{}.Describe(in)
	pod := placedPod{
		ask:       amounts{described.BatchCPU, described.BatchMemory},
		rewritten: Rewritten(in),
		nodes:     p.Suiting(in),
	}
	asks := map[corev1.ResourceName]bool{
		podtracker.BatchCPU:    described.BatchCPU > 0,
		podtracker.BatchMemory: described.BatchMemory > 0,
		podtracker.BatchPods:   described.BatchPods > 0,
	}
	for _, name := range BatchResources {
		if asks[name] {
			pod.needs = append(pod.needs, name)
		}
	}
	return pod
}

// explain gives the ask and the largest offer, and what to do.
func (p placedPod) explain() (facts, fix string) {
	facts = "It asks for " + p.ask.String() + "."
	wayOut := ". To run it on ordinary capacity, " + OptOut
	if !p.rewritten {
		wayOut = ". To run it on ordinary capacity, request cpu and memory in place of the batch resources"
	}
	if len(p.nodes) == 0 {
		return facts + " The offers are not known: that takes the right to list nodes, and a node that suits the pod.",
			"wait until a node has that much to spare, or ask for less. Waiting will not help if no node is " +
				"that large, or if the operator has not switched the offers on" + wayOut
	}

	var largestOffer, largestNode amounts
	for _, n := range p.nodes {
		largestOffer = largestOffer.max(n.offered())
		largestNode = largestNode.max(n.size())
	}
	facts += " The largest offers are " + largestOffer.String() + "."
	if !p.anyNode(func(n *Node) bool { return p.ask.fitsIn(n.size()) }) {
		return facts + " No node could ever hold it: the largest have " + largestNode.String() + ".",
			"ask for less, or have larger nodes added: waiting will not help"
	}
	return facts, p.whatToWaitFor() + wayOut
}

func (p placedPod) anyNode(is func(*Node) bool) bool { return slices.ContainsFunc(p.nodes, is) }

// missingOn returns a resource that the pod needs, and of which the node offers none.
func (p placedPod) missingOn(n *Node) (name corev1.ResourceName, found bool) {
	for _, name := range p.needs {
		if n.Amount(name) == 0 {
			return name, true
		}
	}
	return "", false
}

func (p placedPod) whatToWaitFor() string {
	offersEnough := func(n *Node) bool {
		_, missing := p.missingOn(n)
		return !missing && p.ask.fitsIn(n.offered())
	}
	if i := slices.IndexFunc(p.nodes, offersEnough); i >= 0 {
		const taken = "wait: a node offers enough, but other placed pods have taken its room or its pod slots"
		return taken + p.nodes[i].whyFewSlots()
	}
	reasons := p.whyNoOffers()
	for _, name := range p.needs {
		if !p.anyNode(func(n *Node) bool { return n.Amount(name) > 0 }) {
			return "no node offers " + string(name) + " now: " + reasons
		}
	}
	const askLess = "ask for less, or wait until services use less: no one node offers that much now"
	if reasons == "" {
		return askLess
	}
	return askLess + ". Some offer nothing: " + reasons
}

// whyFewSlots is a sentence to append, or "" unless the agent offers fewer pod slots than it could.
func (n *Node) whyFewSlots() string {
	if n.Agent == nil {
		return ""
	}
	why := offerIn(n.Agent.Cluster, podtracker.BatchPods).why
	if why == "" {
		return ""
	}
	return ". On " + n.Name + ", " + why
}

// whyNoOffers groups the nodes that are large enough, but lack a resource, by their reason.
func (p placedPod) whyNoOffers() string {
	var reasons []NoOffer
	nodes := map[NoOffer][]string{}
	for _, n := range p.nodes {
		name, missing := p.missingOn(n)
		if !missing || !p.ask.fitsIn(n.size()) {
			continue
		}
		reason := n.WhyNoOffer(name)
		if nodes[reason] == nil {
			reasons = append(reasons, reason)
		}
		nodes[reason] = append(nodes[reason], n.Name)
	}
	var clauses []string
	for _, reason := range reasons[:min(len(reasons), mostReasons)] {
		clause := "on " + excerpt.Names(nodes[reason]) + ", " + reason.Why
		if reason.Fix != "" {
			clause += " (" + reason.Fix + ")"
		}
		clauses = append(clauses, clause)
	}
	return strings.Join(clauses, "; ")
}
