package policy

import (
	"testing"

	"gleaner.dev/gleaner/pkg/units"
)

func both(bytes units.Throughput, ops units.IOPS) units.DiskRates {
	return units.DiskRates{Read: units.DiskRate{Bytes: bytes, Ops: ops}, Write: units.DiskRate{Bytes: bytes, Ops: ops}}
}

func TestAPodsLimits(t *testing.T) {
	busy, trickle := units.DiskRate{Bytes: 9 * mib, Ops: 9}, units.DiskRate{Bytes: 4096, Ops: 1}
	two, many := []units.DiskRate{busy, busy, trickle}, []units.DiskRate{busy, busy, busy, busy, busy, busy, busy, busy}
	wide, none := State{Bound: units.DiskRate{Bytes: 40 * mib, Ops: 400}}, units.DiskRates{}
	for name, c := range map[string]struct {
		split Split
		pod   Pod
		want  units.DiskRates
	}{
		"no bound":             {State{}.Split(none, two), Pod{Use: busy, Unwritten: units.GiB, Terminating: true}, none},
		"a share":              {wide.Split(none, two), Pod{Use: busy}, both(20*mib, 200)},
		"a trickle":            {wide.Split(none, two), Pod{Use: trickle}, none},
		"a pause":              {wide.Split(none, two), Pod{Limited: true}, both(20*mib, 200)},
		"the floor of one pod": {State{Bound: Floor}.Split(none, many), Pod{Use: busy}, both(mib, 25)},
		"shutting down":        {State{Bound: Floor}.Split(none, many), Pod{Use: busy, Terminating: true}, both(4*mib, 100)},
		"free to write": {
			wide.Split(none, two), Pod{Use: busy, FreeToWrite: true}, units.DiskRates{Read: both(20*mib, 200).Read},
		},
		"a maximum":           {State{}.Split(both(0, 150), two), Pod{Use: busy, FreeToWrite: true}, both(0, 150)},
		"a maximum and bound": {wide.Split(both(0, 150), two), Pod{Use: busy}, both(20*mib, 150)},
		"much in the cache": {wide.Split(none, two), Pod{Use: busy, Unwritten: 1000 * units.MiB},
			units.DiskRates{Read: both(20*mib, 200).Read, Write: both(100*mib, 25600).Write}},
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

func TestAPodThatPausesKeepsItsShareOfAMaximum(t *testing.T) {
	busy := units.DiskRate{Ops: 100}
	two, one := []units.DiskRate{busy, busy}, []units.DiskRate{busy, {}}
	var sharers Sharers
	for i, step := range []struct {
		pods []units.DiskRate
		want units.IOPS
	}{{one, 300}, {two, 150}, {one, 150}, {two, 150}, {one, 150}, {one, 150}, {one, 150}, {one, 150}, {one, 300}} {
		if got := sharers.Divide(both(0, 300), step.pods); got != both(0, step.want) {
			t.Errorf("after %d s each pod gets %+v, not %d", i, got, step.want)
		}
	}
}
