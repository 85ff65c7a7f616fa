package doctor

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// rewriteName is that of the MutatingAdmissionPolicy, and of its main binding.
const rewriteName = "gleaner-placement"

// findRewrite reports whether the policy and its binding exist, at whichever version the cluster serves.
func (e *exam) findRewrite(ctx context.Context) (bool, error) {
	for _, version := range []string{"v1", "v1beta1", "v1alpha1"} {
		var err error
		for _, kind := range []string{"mutatingadmissionpolicies/", "mutatingadmissionpolicybindings/"} {
			if err == nil {
				_, err = kube.Get[struct{}](ctx, e.api, kube.Path("admissionregistration.k8s.io/"+version, "", kind+rewriteName))
			}
		}
		if !apierrors.IsNotFound(err) {
			return err == nil, err
		}
	}
	return false, nil
}

func (e *exam) checkPlacement(ctx context.Context, f *findings) {
	namespaces, err := kube.List[metav1.PartialObjectMetadata](ctx, e.api, kube.Path("v1", "", "namespaces"), metav1.ListOptions{LabelSelector: audit.ReclaimLabel})
	if err != nil {
		f.unread("list namespaces", err)
		return
	}
	e.optedIn = []string{}
	for _, n := range slices.DeleteFunc(namespaces, func(n metav1.PartialObjectMetadata) bool { return n.DeletionTimestamp != nil }) {
		if value := n.Labels[audit.ReclaimLabel]; audit.Reclaims(value) {
			e.optedIn = append(e.optedIn, n.Name)
		} else if value != "false" {
			f.add(Warning, fmt.Sprintf("the namespace %s has the label %s=%s, which opts nothing in", n.Name, audit.ReclaimLabel, value), "set it to true")
		}
	}
	installed, err := e.findRewrite(ctx)
	if err != nil && len(e.optedIn) > 0 {
		f.unread("read the MutatingAdmissionPolicy "+rewriteName, err)
		return
	} else if err == nil {
		e.rewrites = &installed
	}
	switch names := excerpt.Names(e.optedIn); {
	case len(e.optedIn) == 0:
		f.otherwise("no namespace has the label " + audit.ReclaimLabel + "=true, so no pod is rewritten")
	case !installed:
		f.add(Warning, "the rewrite is not installed, so "+audit.ReclaimLabel+" has no effect on "+names,
			"set the Helm value placement.enabled. Before Kubernetes 1.36, switch MutatingAdmissionPolicy on first, or ask for the batch resources by hand")
	default:
		e.checkOffers(f, names)
		f.otherwise("BE pods in " + names + " are placed on reclaimed CPU and memory")
	}
}

// checkOffers goes by the agents where it can: a node that is overdrawn lacks the resource for a while.
func (e *exam) checkOffers(f *findings, namespaces string) {
	nodes, err := e.nodes()
	if err != nil || e.Host != nil && len(e.answers) == 0 {
		f.add(Skipped, "it is not known what the nodes offer", asAnother)
		return
	}
	for _, name := range []corev1.ResourceName{podtracker.BatchCPU, podtracker.BatchMemory} {
		agentOffers := func(a fleet.Answer) bool {
			return a.Status != nil && (name == podtracker.BatchCPU && a.Status.Cluster.CPUOffer != nil || name == podtracker.BatchMemory && a.Status.Cluster.MemoryOffer != nil)
		}
		if _, has := largestOffers(nodes)[name]; has || slices.ContainsFunc(e.answers, agentOffers) {
			continue
		}
		const fix = "run the agents in enforce mode, with cluster.batchCPU and cluster.batchMemory. Or take the label " + audit.ReclaimLabel + " off, and create those pods anew"
		if e.Host != nil {
			f.add(Warning, fmt.Sprintf("BE pods in %s are rewritten to ask for %s, but this node offers none", namespaces, name), fix)
		} else {
			f.add(Failure, fmt.Sprintf("BE pods in %s are rewritten to ask for %s, but no node offers any, so they stay Pending", namespaces, name), fix)
		}
	}
	kept := slices.DeleteFunc(slices.Clone(e.optedIn), func(name string) bool { return slices.Contains(e.config.Cluster.Eviction.Namespaces, name) })
	if e.configKnown && len(kept) > 0 {
		f.add(Warning, "BE pods in "+excerpt.Names(kept)+" cannot be evicted, so when services need the room back they crawl or are killed",
			"add the namespace to the Helm value config.eviction.namespaces")
	}
}

func largestOffers(nodes []node) corev1.ResourceList {
	largest := corev1.ResourceList{}
	for _, n := range nodes {
		for _, name := range []corev1.ResourceName{podtracker.BatchCPU, podtracker.BatchMemory} {
			if amount, has := n.allocatable[name]; has && amount.Cmp(largest[name]) >= 0 {
				largest[name] = amount
			}
		}
	}
	return largest
}

// checkPending folds the pods that have the same cause: a queue of Jobs can be long.
func (e *exam) checkPending(ctx context.Context, f *findings) {
	known := audit.Placement{Installed: e.rewrites}
	if nodes, err := e.nodes(); err == nil && e.Host == nil {
		known.Largest = largestOffers(nodes)
	}
	var byCause folded
	err := e.fleet.EachPod(ctx, e.scope, metav1.ListOptions{FieldSelector: "spec.nodeName="}, func(in *corev1.Pod) {
		if e.optedIn != nil {
			known.OptedIn = new(slices.Contains(e.optedIn, in.Namespace))
		}
		if why, fix, is := audit.Unscheduled(in, podtracker.BE, known); is && e.config.Rules.Describe(in).Class == podtracker.BE {
			byCause.add(in.Namespace+"/"+in.Name, findings{{Verdict: Warning, Detail: "a BE pod is Pending: " + why, Fix: fix}})
		}
	})
	if byCause.addTo(f, "pod"); len(*f) > mostMistakes {
		*f = append((*f)[:mostMistakes], Finding{Verdict: Warning, Detail: fmt.Sprintf("and %d more causes", len(*f)-mostMistakes), Fix: "run `gleaner explain` for a pod"})
	}
	if err != nil {
		f.unread("list pods"+e.inScope(), err)
	}
	f.otherwise("no BE pod" + e.inScope() + " waits for a node")
}
