package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// recentMinimum is the least that a figure has been in the present period and the one before. A period is as long as an
// estimate can be wrong. So the minimum falls at once, and rises only when the figure has really risen. The zero value
// has seen no figure.
type recentMinimum struct {
	// previous and present are the least values of the two periods.
	previous, present units.Bytes
	// age is how long the present period has lasted.
	age   time.Duration
	known bool
}

func (m recentMinimum) next(value units.Bytes, elapsed time.Duration) recentMinimum {
	if !m.known {
		return recentMinimum{previous: value, present: value, known: true}
	}
	m.age += elapsed
	if m.age > longestStaleStat {
		return recentMinimum{previous: m.present, present: value, known: true}
	}
	m.present = min(m.present, value)
	return m
}

func (m recentMinimum) minimum() units.Bytes { return min(m.previous, m.present) }
