package policy

import "gleaner.dev/gleaner/pkg/units"

// Beside a [Maximum], BE pods leave a margin of 5% of it, or 10% of the HP pods' use if that is more. This is the rule
// of be-controller.
const (
	marginOfMaximumDivisor = 20
	marginOfUseDivisor     = 10
)

// leastLeft is what BE pods have between them, however much HP pods use.
const leastLeft units.IOPS = 25

// Maximum is what the operator says that a disk can do. A figure of 0 is unknown.
type Maximum struct{ Read, Write units.IOPS }

// Left returns the limits that leave HP pods their use of the maximum, and a margin.
func (m Maximum) Left(hp units.DiskRates) units.DiskRates {
	return units.DiskRates{
		Read:  units.DiskRate{Ops: leftOfMaximum(m.Read, hp.Read.Ops)},
		Write: units.DiskRate{Ops: leftOfMaximum(m.Write, hp.Write.Ops)},
	}
}

// leftOfMaximum returns no limit for a maximum of 0.
func leftOfMaximum(maximum, used units.IOPS) units.IOPS {
	margin := max(maximum/marginOfMaximumDivisor, used/marginOfUseDivisor)
	return max(maximum-used-margin, min(leastLeft, maximum))
}
