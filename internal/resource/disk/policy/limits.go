package policy

import (
	"math"
	"slices"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/pkg/units"
)

// Floor is what [congestion.Floor] stands for on a disk. It holds for each direction.
var Floor = units.DiskRate{Bytes: 4 * units.MiBPerSecond, Ops: 100}

const (
	// podFloor is the least that one BE pod has, however many share the bound. Two hundred of them then have a third
	// of a small cloud volume.
	podFloor = congestion.Floor / 20
	// pressingFrom is the share of a limit from which a pod counts as held back by it.
	pressingFrom = 0.5
)

// LoadOf returns the least bound that allows a use.
func LoadOf(use units.DiskRates) congestion.Load {
	most := use.Read.AtLeast(use.Write)
	return congestion.Load(max(float64(most.Bytes)/float64(Floor.Bytes), float64(most.Ops)/float64(Floor.Ops)))
}

// RateOf returns what a bound allows in each direction.
func RateOf(bound congestion.Load) units.DiskRate { return Floor.Times(float64(bound)) }

// Presses reports whether a use is so near a limit that it may want more.
func Presses(use, limits units.DiskRates) bool {
	return use.Read.Reaches(limits.Read.Times(pressingFrom)) || use.Write.Reaches(limits.Write.Times(pressingFrom))
}

// Sharers divides a limit among pods, or among a pod's containers. They all get the same, and those that use little
// leave their part to the others.
//
// It holds how many shared it in each of the last five observations, the latest first. One that pauses keeps its
// limit. If the others got its part meanwhile, they would pass the whole together when it goes on, and every pause
// would cost a write to each cgroup.
type Sharers [5]float64

// Observe takes in the load of each.
func (s *Sharers) Observe(loads []congestion.Load) {
	copy(s[1:], s[:])
	s[0] = 0
	if len(loads) == 0 {
		return
	}
	pressing := max(slices.Max(loads), podFloor) * pressingFrom
	for _, load := range loads {
		if load >= pressing {
			s[0]++
		} else {
			s[0] += float64(load/pressing) * pressingFrom
		}
	}
	// Without the rounding, every limit would be written anew each time.
	const quarters = 4
	s[0] = math.Round(s[0]*quarters) / quarters
}

// Part returns the part of the whole that each gets.
func (s *Sharers) Part() float64 { return 1 / max(slices.Max(s[:]), 1) }

// Divide returns what each gets of some limits. No figure that is set becomes 0, which would be no limit.
func (s *Sharers) Divide(limits units.DiskRates) units.DiskRates {
	part := func(whole units.DiskRate) units.DiskRate {
		return whole.Times(s.Part()).AtLeast(whole.Within(RateOf(podFloor)))
	}
	return units.DiskRates{Read: part(limits.Read), Write: part(limits.Write)}
}

// Split is what each BE pod gets of a disk.
type Split struct {
	// OfBound is its share of the bound, and OfMaximum that of what is left of the operator's maximum.
	OfBound, OfMaximum units.DiskRates
}

// NewSplit divides a bound, and what [Maximum.Left] gave.
func NewSplit(bound congestion.Load, left units.DiskRates, sharers *Sharers) Split {
	rate := RateOf(bound)
	return Split{OfBound: sharers.Divide(units.DiskRates{Read: rate, Write: rate}), OfMaximum: sharers.Divide(left)}
}

// Pod is what decides one BE pod's limits.
type Pod struct {
	Use units.DiskRates
	// Unwritten is what it has in the cache that is yet to be written.
	Unwritten units.Bytes
	// WriteSize is [Cache.WriteSize].
	WriteSize units.Bytes
	// Limited is set if it has limits on the disk already.
	Limited     bool
	Terminating bool
}

// For returns a pod's limits. A pod that has never loaded the disk gets none, and so costs no write to its cgroup.
func (s Split) For(pod Pod) units.DiskRates {
	if !pod.Limited && LoadOf(pod.Use) < podFloor*pressingFrom {
		return units.DiskRates{}
	}
	share := s.OfBound.Read
	if share == (units.DiskRate{}) {
		return s.OfMaximum
	}
	if pod.Terminating {
		share = share.AtLeast(Floor)
	}
	return units.DiskRates{Read: share, Write: writeLimit(share, pod)}.Tighter(s.OfMaximum)
}

// HoldsBack reports whether a pod presses against its share of the bound.
func (s Split) HoldsBack(pod Pod) bool {
	return Presses(pod.Use, s.OfBound) || Presses(pod.Use, Split{OfBound: s.OfBound}.For(pod))
}
