package units

import (
	"fmt"
	"math"
	"time"
)

// Throughput is bytes a second.
type Throughput int64

// MiBPerSecond is the unit in which people are shown a throughput.
const MiBPerSecond = Throughput(MiB)

// String rounds t for people, such as to "470Mi/s".
func (t Throughput) String() string { return Bytes(t).String() + "/s" }

// In returns what t moves in some time.
func (t Throughput) In(d time.Duration) Bytes { return Bytes(float64(t) * d.Seconds()) }

// IOPS is requests to a disk a second.
type IOPS int64

// Requests is a number of requests to a disk.
type Requests int64

// Over returns the rate of r in some time.
func (r Requests) Over(d time.Duration) IOPS { return IOPS(math.Round(float64(r) / d.Seconds())) }

// Over returns the rate of b in some time.
func (b Bytes) Over(d time.Duration) Throughput { return Throughput(float64(b) / d.Seconds()) }

// DiskRate is a use of a disk, or a limit on one. In a limit, 0 is none.
type DiskRate struct {
	Bytes Throughput `json:"bytesPerSecond"`
	Ops   IOPS       `json:"iops"`
}

// Plus returns the sum of two uses.
func (r DiskRate) Plus(s DiskRate) DiskRate { return DiskRate{r.Bytes + s.Bytes, r.Ops + s.Ops} }

// Times scales r.
func (r DiskRate) Times(factor float64) DiskRate {
	return DiskRate{Throughput(float64(r.Bytes) * factor), IOPS(float64(r.Ops) * factor)}
}

// AtLeast returns the greater of two rates in each figure.
func (r DiskRate) AtLeast(s DiskRate) DiskRate {
	return DiskRate{max(r.Bytes, s.Bytes), max(r.Ops, s.Ops)}
}

// Reaches reports whether a use is at a limit, or above it, in either figure.
func (r DiskRate) Reaches(limit DiskRate) bool {
	inBytes := limit.Bytes > 0 && r.Bytes >= limit.Bytes
	inOps := limit.Ops > 0 && r.Ops >= limit.Ops
	return inBytes || inOps
}

// Tighter returns the limit that keeps to both.
func (r DiskRate) Tighter(s DiskRate) DiskRate {
	return DiskRate{tighter(r.Bytes, s.Bytes), tighter(r.Ops, s.Ops)}
}

// Within returns as much of a use as a limit allows.
func (r DiskRate) Within(limit DiskRate) DiskRate {
	allowed := r.Tighter(limit)
	return DiskRate{min(r.Bytes, allowed.Bytes), min(r.Ops, allowed.Ops)}
}

// tighter returns the lower of two limits, where 0 stands for no limit.
func tighter[T ~int64](a, b T) T {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// String writes r as "30Mi/s and 60 IOPS".
func (r DiskRate) String() string { return fmt.Sprintf("%v and %d IOPS", r.Bytes, r.Ops) }

// DiskRates holds a rate for each direction.
type DiskRates struct {
	Read  DiskRate `json:"read"`
	Write DiskRate `json:"write"`
}

// Both returns the sum of a use's directions.
func (r DiskRates) Both() DiskRate { return r.Read.Plus(r.Write) }

// Plus returns the sum of two uses.
func (r DiskRates) Plus(s DiskRates) DiskRates {
	return DiskRates{r.Read.Plus(s.Read), r.Write.Plus(s.Write)}
}

// Tighter returns the limits that keep to both.
func (r DiskRates) Tighter(s DiskRates) DiskRates {
	return DiskRates{r.Read.Tighter(s.Read), r.Write.Tighter(s.Write)}
}
