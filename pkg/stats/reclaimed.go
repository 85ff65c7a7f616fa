package stats

import (
	"sync/atomic"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// observing is the mode in which the agent holds no pod, and so reclaims nothing.
const observing = "observe"

// reclaimed is the CPU time that BE pods used since the tick before, outside observe mode.
func (r *Record) reclaimed() time.Duration {
	if r.Load == nil || r.Mode == observing {
		return 0
	}
	return r.Elapsed * time.Duration(r.Load.BE.Of(r.Size)) / time.Duration(units.Core)
}

// reclaimed adds that up. It counts microseconds, since nanoseconds would overflow within a year on a large node.
type reclaimed struct{ microseconds atomic.Int64 }

func (c *reclaimed) add(r *Record) { c.microseconds.Add(r.reclaimed().Microseconds()) }

func (c *reclaimed) seconds() float64 { return float64(c.microseconds.Load()) / 1e6 }
