package explain

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// mostFullNodes is how many nodes' pods are listed, to see what holds their pod slots.
const mostFullNodes = 20

// readOptIn leaves it unknown if the namespace cannot be read.
func (x *explainer) readOptIn(ctx context.Context) {
	namespace, err := kube.Get[metav1.PartialObjectMetadata](ctx, x.API, "/api/v1/namespaces/"+x.Namespace)
	if err == nil {
		x.placement.OptedIn = new(audit.Reclaims(namespace.Labels[audit.ReclaimLabel]))
	}
}

// mayBeOptedIn is true also if that is not known.
func (x *explainer) mayBeOptedIn() bool { return x.placement.OptedIn == nil || *x.placement.OptedIn }

// placesPods reports whether the subject is a workload whose pods are rewritten.
func (x *explainer) placesPods() bool {
	return x.template != nil && x.placement.OptedIn != nil && *x.placement.OptedIn && audit.ForRewrite(x.template)
}

// readNodes is for the subject's newest pod that waits for an offer or a pod slot. An owner may not list nodes, and
// they then stay unknown.
func (x *explainer) readNodes(ctx context.Context) {
	i := slices.IndexFunc(x.pods, func(pod corev1.Pod) bool {
		return pod.Spec.NodeName == "" && (audit.Placed(&pod) || audit.WaitsForSlot(&pod))
	})
	if i < 0 {
		return
	}
	var nodes []audit.Node
	err := kube.Each(ctx, x.API, kube.Path("v1", "", "nodes"), metav1.ListOptions{}, func(n corev1.Node) bool {
		nodes = append(nodes, audit.NodeOf(&n))
		return true
	})
	if err != nil {
		return
	}
	x.placement.Nodes = nodes
	if pod := &x.pods[i]; audit.Placed(pod) {
		x.askAboutOffers(ctx, x.placement.Suiting(pod))
	} else {
		x.placement.SlotHolders = x.readSlotHolders(ctx, x.placement.Suiting(pod))
	}
}

// askAboutOffers asks the agents of a few nodes, first of those that lack an offer.
func (x *explainer) askAboutOffers(ctx context.Context, nodes []*audit.Node) {
	var lacking, offering []*audit.Node
	for _, n := range nodes {
		lacks := func(name corev1.ResourceName) bool { return n.Amount(name) == 0 }
		if slices.ContainsFunc(audit.BatchResources, lacks) {
			lacking = append(lacking, n)
		} else {
			offering = append(offering, n)
		}
	}
	for _, n := range slices.Concat(lacking, offering)[:min(len(nodes), mostNodes)] {
		status, err := x.Ask(ctx, n.Name)
		n.Agent = status
		mayRunElsewhere := errors.Is(err, fleet.ErrElsewhere) || errors.Is(err, fleet.ErrHidden)
		n.HasNoAgent = errors.Is(err, fleet.ErrNoAgents) && !mayRunElsewhere
	}
}

// readSlotHolders returns nil if it finds no BE pod, and has not seen all nodes.
func (x *explainer) readSlotHolders(ctx context.Context, nodes []*audit.Node) *audit.SlotHolders {
	var holders audit.SlotHolders
	for _, n := range nodes[:min(len(nodes), mostFullNodes)] {
		const unfinished = "status.phase!=Succeeded,status.phase!=Failed"
		options := metav1.ListOptions{FieldSelector: unfinished + ",spec.nodeName=" + n.Name}
		pods, err := kube.List[corev1.Pod](ctx, x.API, kube.Path("v1", "", "pods"), options)
		if err != nil {
			return nil
		}
		if int64(len(pods)) < n.Amount(corev1.ResourcePods) {
			continue
		}
		for i := range pods {
			holders.Count(&pods[i], x.rules())
		}
	}
	if holders == (audit.SlotHolders{}) && len(nodes) > mostFullNodes {
		return nil
	}
	return &holders
}

// explainRefusal is for an Event about a pod that the API server would not create.
func (x *explainer) explainRefusal(ctx context.Context, e audit.Event) {
	detail := e.Ago() + ": " + e.Message
	var refusal audit.Refusal
	byRewrite := false
	if x.template != nil && x.mayBeOptedIn() {
		refusal, byRewrite = audit.RefusedForRewrite(ctx, x.API, x.Namespace, x.template, e.Message)
	}
	switch {
	case refusal.Over:
		x.add("", Pending, detail, "wait for its controller's next try: the API server takes the pod by now")
	case byRewrite:
		x.add("", Pending, strings.TrimSuffix(detail, ".")+". "+refusal.Why, refusal.Fix)
	default:
		x.add("", Pending, detail, "fit the pod to the namespace's ResourceQuota, LimitRange and policies")
	}
}

func (x *explainer) explainPending(pod *corev1.Pod, class podtracker.Class) {
	if why, fix, is := audit.Unscheduled(pod, class, x.placement); is {
		x.add(pod.Name, Pending, why, fix)
	}
	if why, fix, stuck := audit.InitIsStuck(pod); stuck {
		x.add(pod.Name, Pending, why, fix)
		return
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if w := c.State.Waiting; w != nil && w.Message != "" && w.Reason != "CrashLoopBackOff" {
			detail := "container " + c.Name + " waits: " + w.Reason + ": " + w.Message
			x.add(pod.Name, Pending, detail, "correct what the kubelet names. Gleaner is not the cause")
		}
	}
}
