package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// podFloor is the least that one BE pod has of a disk, and all that it has until it asks for more.
var podFloor = Floor.Times(0.25)

const (
	// writtenWithin bounds the wait of whoever needs a BE pod's cache written: a sync, the kernel when
	// it reclaims, and the runtime each time that it unmounts any container on that file system.
	writtenWithin = 10 * time.Second
	pageSize      = 4 * units.KiB
)

func loads(use units.DiskRate) bool { return use.Reaches(podFloor.Times(0.5)) }

func loaders(pods []units.DiskRate) (n float64) {
	for _, use := range pods {
		if loads(use) {
			n++
		}
	}
	return max(n, 1)
}

// Share returns the part of the bound for each pod that loads the disk.
func (s State) Share(pods []units.DiskRate) units.DiskRate {
	return s.Bound.Times(1 / loaders(pods)).AtLeast(podFloor)
}

// Maximum is what the operator says that a disk can do. 0 is unknown.
type Maximum struct{ Read, Write units.IOPS }

// Left returns the limits that leave HP pods their use of the maximum, and a margin.
func (m Maximum) Left(hp units.DiskRates) (limits units.DiskRates) {
	left := func(most, used units.IOPS) units.IOPS {
		return max(most-used-max(most/20, used/10), min(podFloor.Ops, most))
	}
	limits.Read.Ops, limits.Write.Ops = left(m.Read, hp.Read.Ops), left(m.Write, hp.Write.Ops)
	return limits
}

// Pod is what decides one BE pod's limits.
type Pod struct {
	Use         units.DiskRate
	Unwritten   units.Bytes
	Terminating bool
}

// Split is how a disk is divided among BE pods.
type Split struct {
	// share is of the bound, and fixed of the operator's maximum.
	share units.DiskRate
	fixed units.DiskRates
}

// Split divides the bound, and what [Maximum.Left] gave, among the pods of an observation.
func (s State) Split(left units.DiskRates, pods []units.DiskRate) (split Split) {
	if s.Bounded() {
		split.share = s.Share(pods)
	}
	each := func(all units.IOPS) units.IOPS { return max(all/units.IOPS(loaders(pods)), min(all, podFloor.Ops)) }
	split.fixed.Read.Ops, split.fixed.Write.Ops = each(left.Read.Ops), each(left.Write.Ops)
	return split
}

// For returns a pod's limits.
func (s Split) For(pod Pod) units.DiskRates {
	limit := s.share
	if limit != (units.DiskRate{}) && pod.Terminating {
		limit = limit.AtLeast(Floor)
	} else if !loads(pod.Use) && !pod.Terminating {
		limit = atMost(limit, podFloor)
		s.fixed = units.DiskRates{Read: atMost(s.fixed.Read, podFloor), Write: atMost(s.fixed.Write, podFloor)}
	}
	limits := units.DiskRates{Read: limit, Write: limit}
	if limit != (units.DiskRate{}) { // Each page may need a request of its own.
		limits.Write = limit.AtLeast(units.DiskRate{Bytes: pod.Unwritten.Over(writtenWithin), Ops: units.Requests(pod.Unwritten / pageSize).Over(writtenWithin)})
	}
	return limits.Tighter(s.fixed)
}

// atMost lowers only the limits that there are.
func atMost(limit, most units.DiskRate) units.DiskRate {
	return units.DiskRate{Bytes: min(limit.Bytes, most.Bytes), Ops: min(limit.Ops, most.Ops)}
}
