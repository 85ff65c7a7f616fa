package doctor

import (
	"context"
	"slices"

	"gleaner.dev/gleaner/internal/audit"
)

// checkNodeAutoscalers looks for the settings of docs/autoscalers.md.
func (d *doctor) checkNodeAutoscalers(ctx context.Context, f *findings) {
	d.checkClusterAutoscaler(ctx, f)
	if d.offersOn() {
		d.checkKarpenter(ctx, f)
	}
	f.otherwise("no setting of Karpenter or Cluster Autoscaler was found at odds with Gleaner")
}

// offersOn reports whether nodes have batch resources, or are meant to.
func (d *doctor) offersOn() bool {
	nodes, _ := d.nodes() // The leftovers check reports an error.
	offers := func(n node) bool {
		for _, name := range audit.BatchResources {
			if _, has := n.placement.Status.Allocatable[name]; has {
				return true
			}
		}
		return false
	}
	return d.config.Cluster.BatchCPU || d.config.Cluster.BatchMemory || slices.ContainsFunc(nodes, offers)
}
