package policy

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// lasting follows a figure down at once, and up only when it has stayed there for longer than an estimate
// can be wrong. The zero value has seen none.
type lasting struct {
	// earlier and latest are the least in two periods that follow each other, and age is that of the latest.
	earlier, latest units.Bytes
	age             time.Duration
	known           bool
}

func (l lasting) next(value units.Bytes, elapsed time.Duration) lasting {
	switch l.age += elapsed; {
	case !l.known:
		return lasting{earlier: value, latest: value, known: true}
	case l.age > statAge:
		return lasting{earlier: l.latest, latest: value, known: true}
	}
	l.latest = min(l.latest, value)
	return l
}

func (l lasting) least() units.Bytes { return min(l.earlier, l.latest) }
