package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// podFloor is the least that one BE pod has of a disk.
var podFloor = Floor.Times(0.25)

const (
	// writtenWithin bounds the wait of whoever needs a BE pod's cache written: a sync, the kernel when
	// it reclaims, and the runtime each time that it unmounts any container on that file system.
	writtenWithin = 10 * time.Second
	pageSize      = 4 * units.KiB
	// CachedAbove is how much a pod must have had unwritten for its writes to count as going through the cache.
	CachedAbove = 32 * units.MiB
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
	Use       units.DiskRate
	Unwritten units.Bytes
	// Limited is set if it has limits on the disk already, and FreeToWrite if the bound must leave its writes alone.
	Limited, FreeToWrite, Terminating bool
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

// For returns a pod's limits. One that has not loaded the disk gets none, and so costs nothing.
func (s Split) For(pod Pod) (limits units.DiskRates) {
	if !pod.Limited && !loads(pod.Use) {
		return limits
	}
	if s.share == (units.DiskRate{}) {
		return s.fixed
	}
	if limits.Read = s.share; pod.Terminating {
		limits.Read = s.share.AtLeast(Floor)
	}
	if !pod.FreeToWrite { // Each page may need a request of its own.
		limits.Write = limits.Read.AtLeast(units.DiskRate{Bytes: pod.Unwritten.Over(writtenWithin), Ops: units.Requests(pod.Unwritten / pageSize).Over(writtenWithin)})
	}
	return limits.Tighter(s.fixed)
}
