package doctor

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/internal/kube"
)

const likeTheExample = ", as deploy/examples/autoscalers/karpenter.yaml does"

type nodePool struct {
	Metadata struct{ Name string }
	Spec     struct {
		// Replicas is set for a pool of a fixed size.
		Replicas   *int64
		Disruption struct{ ConsolidationPolicy, ConsolidateAfter string }
		Template   struct {
			Metadata struct{ Labels map[string]string }
			Spec     struct{ ExpireAfter string }
		}
	}
}

type nodeOverlay struct {
	Metadata struct{ Name string }
	Spec     struct{ Capacity corev1.ResourceList }
}

func (d *doctor) checkKarpenter(ctx context.Context, f *findings) {
	nodes, _ := d.nodes() // The leftovers check reports an error.
	inPool := func(n node) bool { return n.placement.Labels[cluster.NodePoolLabel] != "" }
	managed := slices.ContainsFunc(nodes, inPool)
	pools, err := kube.List[nodePool](ctx, d.api, kube.Path("karpenter.sh/v1", "", "nodepools"), metav1.ListOptions{})
	// The API server refuses a list before it looks whether there is such a kind.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && !managed {
		return
	} else if err != nil {
		f.unread("list Karpenter's NodePools", err)
		return
	}
	var byCause folded
	for _, pool := range pools {
		byCause.add(pool.Metadata.Name, judgeNodePool(pool))
	}
	byCause.addTo(f, "NodePool")
	d.checkOverlays(ctx, f)
	d.checkBlockedNodes(ctx, f, nodes)
}

func judgeNodePool(pool nodePool) (f findings) {
	if pool.Spec.Template.Spec.ExpireAfter == "Never" {
		f.add(Warning, "placed pods that fit on no other node can keep Karpenter from ever replacing a drifted node",
			"set spec.template.spec.expireAfter to a duration"+likeTheExample)
	}
	wait, err := time.ParseDuration(pool.Spec.Disruption.ConsolidateAfter)
	if err == nil && wait > 0 && pool.Spec.Disruption.ConsolidationPolicy != "WhenEmpty" {
		f.add(Warning, "each placed pod that starts or ends restarts consolidateAfter, "+
			"so a queue of Jobs keeps Karpenter from consolidating a node",
			"set spec.disruption.consolidateAfter to 0s"+likeTheExample)
	}
	keepsEmptyNodes := pool.Spec.Replicas != nil || pool.Spec.Disruption.ConsolidateAfter == "Never"
	permanent := pool.Spec.Template.Metadata.Labels[cluster.PermanentLabel] == "true"
	switch {
	case keepsEmptyNodes && !permanent:
		f.add(Warning, "Karpenter keeps empty nodes, but their agents offer nothing, so that it can remove them",
			"add "+cluster.PermanentLabel+`: "true" to spec.template.metadata.labels`)
	case permanent && !keepsEmptyNodes:
		f.add(Warning, "placed pods keep nodes that Karpenter would remove, "+
			"since those have the label "+cluster.PermanentLabel,
			"take it out of spec.template.metadata.labels")
	}
	return f
}

func (d *doctor) checkOverlays(ctx context.Context, f *findings) {
	path := kube.Path("karpenter.sh/v1alpha1", "", "nodeoverlays")
	overlays, err := kube.List[nodeOverlay](ctx, d.api, path, metav1.ListOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		f.unread("list Karpenter's NodeOverlays", err)
	}
	for _, overlay := range overlays {
		adds := func(name corev1.ResourceName) bool { return !overlay.Spec.Capacity.Name(name, "").IsZero() }
		if slices.ContainsFunc(audit.BatchResources, adds) {
			f.add(Warning, "the NodeOverlay "+overlay.Metadata.Name+" gives instance types a batch resource, "+
				"so Karpenter may buy nodes for Pending placed pods",
				"take the gleaner.dev resources out of its spec.capacity")
		}
	}
}

// checkBlockedNodes goes by Karpenter's Events, which quote the requests of the pods that would fit nowhere else.
func (d *doctor) checkBlockedNodes(ctx context.Context, f *findings, nodes []node) {
	exists := map[string]bool{}
	for _, n := range nodes {
		exists[n.name] = true
	}
	for _, block := range []struct{ reason, action string }{
		{"DisruptionBlocked", "replacing"}, {"Unconsolidatable", "consolidating"},
	} {
		events, err := audit.ReadEvents(ctx, d.api, "", "involvedObject.kind=Node,reason="+block.reason)
		if err != nil {
			f.unread("list Karpenter's Events", err)
			return
		}
		var blocked []string
		for _, event := range events {
			name := event.InvolvedObject.Name
			if exists[name] && strings.Contains(event.Message, "gleaner.dev/batch-") {
				blocked = append(blocked, name)
			}
		}
		if len(blocked) > 0 {
			const cause = "within the last hour, placed pods that fit on no other node kept Karpenter from "
			f.add(Warning, cause+block.action+" "+excerpt.Names(blocked),
				"run `kubectl cordon NODE`, so that it takes no more, and Karpenter goes on once they have ended. "+
					"To prevent it, keep the quota for placed pods a node's worth below what all nodes offer")
		}
	}
}
