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
func (q *inquiry) readOptIn(ctx context.Context) {
	if namespace, err := kube.Get[metav1.PartialObjectMetadata](ctx, q.API, kube.Path("v1", "", "namespaces/"+q.Namespace)); err == nil {
		q.placement.OptedIn = new(audit.Reclaims(namespace.Labels[audit.ReclaimLabel]))
	}
}

// mayBeOptedIn is true also if that is not known.
func (q *inquiry) mayBeOptedIn() bool { return q.placement.OptedIn == nil || *q.placement.OptedIn }

// placesPods reports whether the subject is a workload whose pods are rewritten.
func (q *inquiry) placesPods() bool {
	return q.template != nil && q.placement.OptedIn != nil && *q.placement.OptedIn && audit.ForRewrite(q.template)
}

// readNodes is for the subject's newest pod that waits for an offer or a pod slot. An owner may not list nodes, and
// they then stay unknown.
func (q *inquiry) readNodes(ctx context.Context) {
	i := slices.IndexFunc(q.pods, func(pod corev1.Pod) bool {
		return pod.Spec.NodeName == "" && (audit.Placed(&pod) || audit.WaitsForSlot(&pod))
	})
	if i < 0 {
		return
	}
	var nodes []audit.Node
	err := kube.Each(ctx, q.API, kube.Path("v1", "", "nodes"), metav1.ListOptions{}, func(n corev1.Node) bool {
		nodes = append(nodes, audit.NodeOf(&n))
		return true
	})
	if err != nil {
		return
	}
	q.placement.Nodes = nodes
	if pod := &q.pods[i]; audit.Placed(pod) {
		q.askAboutOffers(ctx, q.placement.Suiting(pod))
	} else {
		q.placement.SlotHolders = q.readSlotHolders(ctx, q.placement.Suiting(pod))
	}
}

// askAboutOffers asks the agents of a few nodes, first of those that lack an offer.
func (q *inquiry) askAboutOffers(ctx context.Context, nodes []*audit.Node) {
	var lacking, offering []*audit.Node
	for _, n := range nodes {
		if slices.ContainsFunc(audit.BatchResources, func(name corev1.ResourceName) bool { return n.Amount(name) == 0 }) {
			lacking = append(lacking, n)
		} else {
			offering = append(offering, n)
		}
	}
	for _, n := range slices.Concat(lacking, offering)[:min(len(nodes), mostNodes)] {
		status, err := q.Ask(ctx, n.Name)
		n.Agent = status
		mayRunElsewhere := errors.Is(err, fleet.ErrElsewhere) || errors.Is(err, fleet.ErrHidden)
		n.HasNoAgent = errors.Is(err, fleet.ErrNoAgents) && !mayRunElsewhere
	}
}

// readSlotHolders returns nil if it finds no BE pod, and has not seen all nodes.
func (q *inquiry) readSlotHolders(ctx context.Context, nodes []*audit.Node) *audit.SlotHolders {
	var holders audit.SlotHolders
	for _, n := range nodes[:min(len(nodes), mostFullNodes)] {
		options := metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName=" + n.Name}
		pods, err := kube.List[corev1.Pod](ctx, q.API, kube.Path("v1", "", "pods"), options)
		if err != nil {
			return nil
		}
		if int64(len(pods)) < n.Amount(corev1.ResourcePods) {
			continue
		}
		for i := range pods {
			holders.Count(&pods[i], q.rules())
		}
	}
	if holders == (audit.SlotHolders{}) && len(nodes) > mostFullNodes {
		return nil
	}
	return &holders
}

// explainRefusal is for an Event about a pod that the API server would not create.
func (q *inquiry) explainRefusal(ctx context.Context, e audit.Event) {
	detail := e.Ago() + ": " + e.Message
	var refusal audit.Refusal
	blamed := false
	if q.template != nil && q.mayBeOptedIn() {
		refusal, blamed = audit.BlameRewrite(ctx, q.API, q.Namespace, q.template, e.Message)
	}
	switch {
	case refusal.Over:
		q.add("", Pending, detail, "wait for its controller's next try: the API server takes the pod by now")
	case blamed:
		q.add("", Pending, strings.TrimSuffix(detail, ".")+". "+refusal.Why, refusal.Fix)
	default:
		q.add("", Pending, detail, "fit the pod to the namespace's ResourceQuota, LimitRange and policies")
	}
}

func (q *inquiry) explainPending(pod *corev1.Pod, class podtracker.Class) {
	if why, fix, is := audit.Unscheduled(pod, class, q.placement); is {
		q.add(pod.Name, Pending, why, fix)
	}
	if why, fix, stuck := audit.InitIsStuck(pod); stuck {
		q.add(pod.Name, Pending, why, fix)
		return
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if w := c.State.Waiting; w != nil && w.Message != "" && w.Reason != "CrashLoopBackOff" {
			q.add(pod.Name, Pending, "container "+c.Name+" waits: "+w.Reason+": "+w.Message, "correct that: it is not Gleaner's doing")
		}
	}
}
