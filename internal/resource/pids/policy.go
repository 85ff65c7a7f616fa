package pids

import "gleaner.dev/gleaner/pkg/units"

// supply is what one look found of the node's PIDs.
type supply struct {
	free, heldByBE units.PIDs
	bePods         units.PIDs
}

// mostFor returns how many PIDs a BE pod may have until the next look.
//
// BE pods may grow until they hold as many as are free, which is half of what other work leaves. They share that
// growth equally, so it holds even if all of them fork at once. A pod also has a share of a quarter of what is free,
// so that one which forks without end does not keep the others from starting.
func (s supply) mostFor(inUse units.PIDs) units.PIDs {
	growth := max(s.free-s.heldByBE, 0) / 2 / s.bePods
	ownShare := s.free / 4 / s.bePods
	return max(inUse+growth, ownShare, 1)
}

// limitFor returns the limit to hold. It keeps the one that the pod has while that gives at least half of the room
// which the pod may have, since the node's count moves all the time.
func (s supply) limitFor(inUse, limit units.PIDs) units.PIDs {
	most := s.mostFor(inUse)
	room := most - inUse
	if limit <= most && limit >= most-room/2 {
		return limit
	}
	return most - room/4
}

// admit returns the limit of a pod that has come since the look. That counts as taken, as more pods may follow.
func (s *supply) admit(inUse units.PIDs) units.PIDs {
	s.bePods++
	limit := s.limitFor(inUse, units.NoPIDLimit)
	s.free = max(s.free-limit, 0)
	s.heldByBE += limit
	return limit
}
