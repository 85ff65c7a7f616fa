package doctor

import (
	"context"
	"slices"

	"gleaner.dev/gleaner/internal/audit"
)

// checkNodeAutoscalers looks for the settings of docs/autoscalers.md.
func (e *exam) checkNodeAutoscalers(ctx context.Context, f *findings) {
	e.checkClusterAutoscaler(ctx, f)
	if e.offersOn() {
		e.checkKarpenter(ctx, f)
	}
	f.otherwise("no setting of Karpenter or Cluster Autoscaler was found at odds with Gleaner")
}

// offersOn reports whether nodes have batch resources, or are meant to.
func (e *exam) offersOn() bool {
	nodes, _ := e.nodes() // The leftovers check reports an error.
	offers := func(n node) bool {
		for _, name := range audit.BatchResources {
			if _, has := n.placement.Status.Allocatable[name]; has {
				return true
			}
		}
		return false
	}
	return e.config.Cluster.BatchCPU || e.config.Cluster.BatchMemory || slices.ContainsFunc(nodes, offers)
}
