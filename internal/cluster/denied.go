package cluster

import (
	"slices"

	"gleaner.dev/gleaner/pkg/stats"
)

// OffersDenied reports whether the API server refuses an agent's offers, going by its status.
func OffersDenied(status stats.Cluster) bool { return slices.Contains(status.Denied, offering) }
