package policy

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// podFloor is the least that one BE pod has of a disk, however many share the bound. It is a quarter of [Floor].
var podFloor = Floor.Times(1.0 / 4)

const (
	// writtenWithin is the longest that a limit may take to write out a BE pod's cache. Others wait for that: a sync, the
	// kernel when it reclaims, and the runtime each time that it unmounts any container on that file system.
	writtenWithin = 10 * time.Second
	pageSize      = 4 * units.KiB
	// CachedAbove is how much a pod must have had unwritten for its writes to count as going through the cache.
	CachedAbove = 32 * units.MiB
)

// Beside a [Maximum], BE pods leave a margin of 5% of it, or 10% of the HP pods' use if that is more. This is the rule
// of be-controller.
const (
	marginOfMaximumDivisor = 20
	marginOfUseDivisor     = 10
)

// loadsDisk reports whether a pod uses enough of the disk to get a share of the bound.
func loadsDisk(use units.DiskRate) bool { return use.Reaches(podFloor.Times(inUseFrom)) }

// countShares returns how many of the pods load the disk, or 1 if none does.
func countShares(pods []units.DiskRate) (count int) {
	for _, use := range pods {
		if loadsDisk(use) {
			count++
		}
	}
	return max(count, 1)
}

// Share returns the part of the bound for each pod that loads the disk.
func (s State) Share(pods []units.DiskRate) units.DiskRate {
	equalPart := 1 / float64(countShares(pods))
	return s.Bound.Times(equalPart).AtLeast(podFloor)
}

// Maximum is what the operator says that a disk can do. A figure of 0 is unknown.
type Maximum struct{ Read, Write units.IOPS }

// Left returns the limits that leave HP pods their use of the maximum, and a margin.
func (m Maximum) Left(hp units.DiskRates) units.DiskRates {
	return units.DiskRates{
		Read:  units.DiskRate{Ops: leftOfMaximum(m.Read, hp.Read.Ops)},
		Write: units.DiskRate{Ops: leftOfMaximum(m.Write, hp.Write.Ops)},
	}
}

func leftOfMaximum(maximum, used units.IOPS) units.IOPS {
	margin := max(maximum/marginOfMaximumDivisor, used/marginOfUseDivisor)
	return atLeastPodFloor(maximum-used-margin, maximum)
}

// atLeastPodFloor raises a part of some whole to the floor of one pod, but not above the whole. So a whole of 0, which
// is no limit, gives no limit.
func atLeastPodFloor(part, whole units.IOPS) units.IOPS { return max(part, min(podFloor.Ops, whole)) }

// Pod is what decides one BE pod's limits.
type Pod struct {
	Use units.DiskRate
	// Unwritten is what it has in the cache that is yet to be written.
	Unwritten units.Bytes
	// Limited is set if it has limits on the disk already.
	Limited bool
	// FreeToWrite is set if the bound must leave its writes alone.
	FreeToWrite bool
	Terminating bool
}

// Split is how a disk is divided among BE pods.
type Split struct {
	// ofBound is each pod's share of the bound, or zero if there is none.
	ofBound units.DiskRate
	// ofMaximum is each pod's share of what is left of the operator's maximum.
	ofMaximum units.DiskRates
}

// Split divides the bound among the pods of an observation. ofMaximum is from [Sharers.Divide].
func (s State) Split(ofMaximum units.DiskRates, pods []units.DiskRate) Split {
	split := Split{ofMaximum: ofMaximum}
	if s.Bounded() {
		split.ofBound = s.Share(pods)
	}
	return split
}

// Sharers holds how many pods loaded a disk in each of the last five observations, the latest first.
// A pod that pauses keeps its limit. If the others got its share meanwhile, they would pass the maximum together
// when it goes on, and every pause would cost a write to each pod's cgroup.
type Sharers [5]int

// Divide takes in an observation, and returns each pod's share of what [Maximum.Left] gave.
func (s *Sharers) Divide(left units.DiskRates, pods []units.DiskRate) (share units.DiskRates) {
	copy(s[1:], s[:])
	s[0] = countShares(pods)
	shares := units.IOPS(slices.Max(s[:]))
	share.Read.Ops = atLeastPodFloor(left.Read.Ops/shares, left.Read.Ops)
	share.Write.Ops = atLeastPodFloor(left.Write.Ops/shares, left.Write.Ops)
	return share
}

// For returns a pod's limits. A pod that has never loaded the disk gets none, and so costs no write to its cgroup.
func (s Split) For(pod Pod) units.DiskRates {
	if !pod.Limited && !loadsDisk(pod.Use) {
		return units.DiskRates{}
	}
	if s.ofBound == (units.DiskRate{}) {
		return s.ofMaximum
	}
	share := s.ofBound
	if pod.Terminating {
		share = share.AtLeast(Floor)
	}
	limits := units.DiskRates{Read: share}
	if !pod.FreeToWrite {
		limits.Write = share.AtLeast(rateToWriteOut(pod.Unwritten))
	}
	return limits.Tighter(s.ofMaximum)
}

// rateToWriteOut returns the limit that writes some cache out in time, even if each page needs a request of its own.
func rateToWriteOut(unwritten units.Bytes) units.DiskRate {
	pages := units.Requests(unwritten / pageSize)
	return units.DiskRate{Bytes: unwritten.Over(writtenWithin), Ops: pages.Over(writtenWithin)}
}
