package policy

import (
	"slices"
	"testing"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/pkg/units"
)

const mib = units.MiBPerSecond

func both(bytes units.Throughput, ops units.IOPS) units.DiskRates {
	return units.DiskRates{Read: units.DiskRate{Bytes: bytes, Ops: ops}, Write: units.DiskRate{Bytes: bytes, Ops: ops}}
}

func sharing(loads ...congestion.Load) *Sharers {
	var s Sharers
	s.Observe(loads)
	return &s
}

func TestAPodsLimits(t *testing.T) {
	busy, trickle, none := both(9*mib, 9), both(4096, 1), units.DiskRates{}
	two, many := sharing(2, 2, 0.01), sharing(slices.Repeat([]congestion.Load{2}, 200)...)
	wide := NewSplit(10, none, two)
	writes := func(limit units.DiskRate) units.DiskRates {
		return units.DiskRates{Read: both(20*mib, 500).Read, Write: limit}
	}
	for name, c := range map[string]struct {
		split Split
		pod   Pod
		want  units.DiskRates
	}{
		"no bound":             {NewSplit(0, none, two), Pod{Use: busy, Unwritten: units.GiB, Terminating: true}, none},
		"a share":              {wide, Pod{Use: busy}, both(20*mib, 500)},
		"a trickle":            {wide, Pod{Use: trickle}, none},
		"a pause":              {wide, Pod{Limited: true}, both(20*mib, 500)},
		"the floor of one pod": {NewSplit(1, none, many), Pod{Use: busy}, both(4*mib/20, 5)},
		"shutting down":        {NewSplit(1, none, many), Pod{Use: busy, Terminating: true}, both(4*mib, 100)},
		"a maximum":            {NewSplit(0, both(0, 300), two), Pod{Use: busy}, both(0, 150)},
		"a maximum and bound":  {NewSplit(10, both(0, 300), two), Pod{Use: busy}, both(20*mib, 150)},
		"a backlog":            {wide, Pod{Use: busy, Unwritten: units.GiB}, writes(units.DiskRate{})},
		"many small files": {
			wide, Pod{Use: busy, Unwritten: 50 * units.MiB}, writes(units.DiskRate{Bytes: 20 * mib, Ops: 2560}),
		},
		"large writes": {
			wide, Pod{Use: busy, Unwritten: 50 * units.MiB, WriteSize: units.MiB}, writes(units.DiskRate{Ops: 20}),
		},
	} {
		if got := c.split.For(c.pod); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestWhatIsLeftOfAMaximumIsAsInBEController(t *testing.T) {
	for used, want := range map[units.IOPS]units.IOPS{0: 950, 300: 650, 800: 120, 990: 25, 5000: 25} {
		if got := (Maximum{Read: 1000}).Left(both(0, used)); got != (units.DiskRates{Read: units.DiskRate{Ops: want}}) {
			t.Errorf("beside %d: got %+v, want %d", used, got, want)
		}
	}
}

func TestLightPodsLeaveTheirPartToABusyOne(t *testing.T) {
	loads := append(slices.Repeat([]congestion.Load{2.5}, 10), 100)
	if got := sharing(loads...).Divide(both(0, 1250)); got != both(0, 1000) {
		t.Errorf("got %+v", got)
	}
}

func TestAPodThatPausesKeepsItsShare(t *testing.T) {
	two, one := []congestion.Load{1, 1}, []congestion.Load{1, 0}
	var sharers Sharers
	for i, step := range []struct {
		loads []congestion.Load
		want  units.IOPS
	}{{one, 300}, {two, 150}, {one, 150}, {two, 150}, {one, 150}, {one, 150}, {one, 150}, {one, 150}, {one, 300}} {
		sharers.Observe(step.loads)
		if got := sharers.Divide(both(0, 300)); got != both(0, step.want) {
			t.Errorf("after %d s each pod gets %+v, not %d", i, got, step.want)
		}
	}
}
