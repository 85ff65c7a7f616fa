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
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// rewriteName is that of the MutatingAdmissionPolicy, and of its main binding.
const rewriteName = "gleaner-placement"

// presenceName is that of the policy which takes the offers off a node whose agent has ended, and of its binding.
const presenceName = "gleaner-presence"

const (
	// placedPriority is the value of [podtracker.PlacedPriorityClass].
	placedPriority = -1_000_000
	// autoscalersCutoff is the least priority for which Cluster Autoscaler buys a node, by default.
	autoscalersCutoff = -10
)

// mutatingVersions are those at which a cluster may serve MutatingAdmissionPolicies.
var mutatingVersions = []string{"v1", "v1beta1", "v1alpha1"}

// findMutatingPolicy reports whether a policy and its binding exist, at whichever version the cluster serves.
func (d *doctor) findMutatingPolicy(ctx context.Context, name string) (bool, error) {
	for _, version := range mutatingVersions {
		var err error
		for _, kind := range []string{"mutatingadmissionpolicies/", "mutatingadmissionpolicybindings/"} {
			if err == nil {
				_, err = kube.Get[struct{}](ctx, d.api, kube.Path("admissionregistration.k8s.io/"+version, "", kind+name))
			}
		}
		if !apierrors.IsNotFound(err) {
			return err == nil, err
		}
	}
	return false, nil
}

func (d *doctor) checkPlacement(ctx context.Context, f *findings) {
	labelled := metav1.ListOptions{LabelSelector: audit.ReclaimLabel}
	namespaces, err := kube.List[metav1.PartialObjectMetadata](ctx, d.api, "/api/v1/namespaces", labelled)
	if err != nil {
		f.unread("list namespaces", err)
		return
	}
	d.optedIn = []string{}
	for _, n := range namespaces {
		switch value := n.Labels[audit.ReclaimLabel]; {
		case n.DeletionTimestamp != nil, value == "false":
		case audit.Reclaims(value):
			d.optedIn = append(d.optedIn, n.Name)
		default:
			const format = "the namespace %s has the label %s=%s, which opts nothing in"
			f.add(Warning, fmt.Sprintf(format, n.Name, audit.ReclaimLabel, value), "set it to true")
		}
	}
	installed, err := d.findMutatingPolicy(ctx, rewriteName)
	if err != nil && len(d.optedIn) > 0 {
		f.unread("read the MutatingAdmissionPolicy "+rewriteName, err)
		return
	} else if err == nil {
		d.rewrites = &installed
	}
	switch names := excerpt.Names(d.optedIn); {
	case len(d.optedIn) == 0:
		f.otherwise("no namespace has the label " + audit.ReclaimLabel + "=true, so no pod is rewritten")
	case !installed:
		f.add(Warning, "the rewrite is not installed, so "+audit.ReclaimLabel+" has no effect on "+names,
			"set the Helm value placement.enabled. Before Kubernetes 1.36, "+
				"switch MutatingAdmissionPolicy on first, or ask for the batch resources by hand")
	default:
		d.checkPriorityClass(ctx, f)
		d.checkPresence(ctx, f)
		d.checkStanding(f)
		d.checkQoS(f)
		idle := d.checkOffers(f, names)
		d.checkEviction(f)
		f.otherwise("BE pods in " + names + " are placed on reclaimed CPU and memory")
		idle.addTo(f, "on")
	}
}

// checkPriorityClass is for a cluster that has the rewrite. That sets the priority itself, but other pods look the
// class up.
func (d *doctor) checkPriorityClass(ctx context.Context, f *findings) {
	const name = podtracker.PlacedPriorityClass
	path := kube.Path("scheduling.k8s.io/v1", "", "priorityclasses")
	byName := metav1.ListOptions{FieldSelector: "metadata.name=" + name}
	classes, err := kube.List[struct{ Value int32 }](ctx, d.api, path, byName)
	switch {
	case err != nil:
		f.unread("list priority classes", err)
	case len(classes) == 0:
		const harm = ", so a pod that names it is refused, as is a copy of a placed pod"
		f.add(Failure, "there is no PriorityClass "+name+harm, audit.MissingClassFix)
	case classes[0].Value != placedPriority:
		const format = "the PriorityClass %s has the value %d, but the rewrite gives its pods %d"
		f.add(Failure, fmt.Sprintf(format, name, classes[0].Value, placedPriority),
			"delete it, and then "+audit.MissingClassFix)
	}
}

// checkStanding looks for placed pods that the rewrite has left their owner's priority, or has not seen.
func (d *doctor) checkStanding(f *findings) {
	pods, _ := d.pods() // The slo check reports its error.
	var names []string
	for _, p := range pods {
		if p.placedAsService {
			names = append(names, p.name)
		}
	}
	if len(names) > 0 {
		const detail = "placed pods have a service's priority, so they do not give way, and can buy nodes: "
		const fix = "if a ResourceQuota there is scoped by PriorityClass, " +
			"add " + podtracker.PlacedPriorityClass + " to its values. " +
			"If the pods ask for batch resources by hand, give them that class. Then create them anew"
		f.add(Warning, detail+excerpt.Names(names), fix)
	}
}

func judgeQoS(pod *corev1.Pod) (f findings) {
	if why, fix, borrows := audit.BorrowsWeight(pod); borrows {
		f.add(Warning, "a placed pod "+why, fix)
	}
	if why, fix, stuck := audit.InitIsStuck(pod); stuck {
		f.add(Failure, "a placed pod is Pending: "+why, fix)
	}
	return f
}

// checkQoS folds the pods that have the same cause.
func (d *doctor) checkQoS(f *findings) {
	pods, _ := d.pods() // The slo check reports its error.
	var byCause folded
	for _, p := range pods {
		byCause.add(p.name, p.ofQoS)
	}
	byCause.addTo(f, "pod")
}

func (d *doctor) checkPresence(ctx context.Context, f *findings) {
	found, err := d.findMutatingPolicy(ctx, presenceName)
	if err != nil {
		f.unread("read the MutatingAdmissionPolicy "+presenceName, err)
	} else if !found {
		f.add(Failure, "the MutatingAdmissionPolicy "+presenceName+" or its binding is missing, "+
			"so a node whose agent has died goes on taking placed pods",
			"apply the chart or deploy/placement.yaml again")
	}
}

func (d *doctor) checkEviction(f *findings) {
	evicts := func(name string) bool { return slices.Contains(d.config.Cluster.Eviction.Namespaces, name) }
	kept := slices.DeleteFunc(slices.Clone(d.optedIn), evicts)
	if d.configKnown && len(kept) > 0 {
		f.add(Warning, "BE pods in "+excerpt.Names(kept)+" cannot be evicted, "+
			"so when services need the room back they get very little CPU or are killed",
			"add the namespace to the Helm value config.eviction.namespaces")
	}
}

// checkPending folds the pods that have the same cause: a queue of Jobs can be long.
func (d *doctor) checkPending(ctx context.Context, f *findings) {
	known := audit.Placement{Installed: d.rewrites}
	if d.Host == nil {
		known.Nodes, _ = d.nodesWithAgents() // The placement check reports an error.
	}
	var byCause folded
	err := d.fleet.EachPod(ctx, d.scope, metav1.ListOptions{FieldSelector: "spec.nodeName="}, func(in *corev1.Pod) {
		if d.optedIn != nil {
			known.OptedIn = new(slices.Contains(d.optedIn, in.Namespace))
		}
		why, fix, pending := audit.Unscheduled(in, podtracker.BE, known)
		if pending && d.config.Rules.Describe(in).Class == podtracker.BE {
			byCause.add(in.Namespace+"/"+in.Name, warning("a BE pod is Pending: "+why, fix))
		}
	})
	byCause.addTo(f, "pod")
	if more := len(*f) - mostMistakes; more > 0 {
		*f = (*f)[:mostMistakes]
		f.add(Warning, fmt.Sprintf("and %d more causes", more), "run `gleaner explain` for a pod")
	}
	if err != nil {
		f.unread("list pods"+d.inScope(), err)
	}
	f.otherwise("no BE pod" + d.inScope() + " waits for a node")
}
