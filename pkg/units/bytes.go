package units

import (
	"fmt"
	"math"
	"time"
)

// Bytes is an amount of memory.
type Bytes int64

// These are the binary multiples. NoLimit stands for the kernel's "max".
const (
	KiB Bytes = 1 << 10
	MiB Bytes = 1 << 20
	GiB Bytes = 1 << 30

	NoLimit Bytes = math.MaxInt64
)

// shownInGiBFrom is where a tenth of a GiB is precise to 1%.
const shownInGiBFrom = 10 * GiB

// String rounds b for people, such as to "470Mi" or "12.5Gi".
func (b Bytes) String() string {
	switch {
	case b == NoLimit:
		return "max"
	case b.Abs() >= shownInGiBFrom:
		return fmt.Sprintf("%.1fGi", float64(b)/float64(GiB))
	}
	return fmt.Sprintf("%dMi", int64(math.Round(float64(b)/float64(MiB))))
}

// Abs returns b without its sign.
func (b Bytes) Abs() Bytes { return max(b, -b) }

// Share returns that share of b.
func (b Bytes) Share(p Percent) Bytes { return Bytes(float64(b) * float64(p) / 100) }

// ByteSeconds is an amount of memory, times how long it was in use.
type ByteSeconds float64

// For returns what it comes to if b is in use for some time.
func (b Bytes) For(d time.Duration) ByteSeconds { return ByteSeconds(float64(b) * d.Seconds()) }

// MemoryAmount is either a fixed amount or, when Fixed is 0, a share of the node.
type MemoryAmount struct {
	Fixed Bytes
	Share Percent
}

// On returns the amount on a node of the given size.
func (a MemoryAmount) On(node Bytes) Bytes {
	if a.Fixed > 0 {
		return a.Fixed
	}
	return node.Share(a.Share)
}

// At returns how long it takes to fill or free b at so many bytes a second.
func (b Bytes) At(perSecond Bytes) time.Duration {
	return time.Duration(float64(b) / float64(perSecond) * float64(time.Second))
}

// Times returns b scaled by a factor.
func (b Bytes) Times(factor float64) Bytes { return Bytes(float64(b) * factor) }
