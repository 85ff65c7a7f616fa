package policy

import "gleaner.dev/gleaner/pkg/units"

// The default target grows more slowly than the node. Part of it covers the time that a kill takes to begin, which
// is the same on every node. BE pods may so fill 88% of a node of up to 24 GiB, 93% of 64 GiB and 96% of 1 TiB.
const (
	// smallNode is the part of a node's memory that counts at smallNodeShare. The rest counts at largeNodeShare.
	smallNode                    = 24 * units.GiB
	smallNodeShare units.Percent = 12
	largeNodeShare units.Percent = 4
)

// Settings are the operator's choices.
type Settings struct {
	// Headroom is the target, or zero for the default.
	Headroom units.MemoryAmount
	// Suppress keeps BE pods confined, with little cache.
	Suppress bool
	// Offered is set if the node offers the scheduler what can be reclaimed.
	Offered bool
}

// Target returns the headroom to keep on a node.
func (s Settings) Target(allocatable units.Bytes) units.Bytes {
	if s.Headroom != (units.MemoryAmount{}) {
		// One setting serves a whole fleet. Without a cap, it could leave no BE pod alive on the smaller nodes.
		halfOfNode := allocatable / 2
		return min(s.Headroom.On(allocatable), halfOfNode)
	}
	small := min(allocatable, smallNode)
	rest := allocatable - small
	return small.Share(smallNodeShare) + rest.Share(largeNodeShare)
}
