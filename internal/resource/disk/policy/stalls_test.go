package policy

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// steady has seen a service sync for a while, under a bound.
func steady(writes units.IOPS, wait units.Percent, seconds int) *Stall {
	s := new(Stall)
	for range seconds {
		s.Observe(Served{Elapsed: time.Second, Bounded: true, Writes: writes, Wait: wait, InDisk: wait})
	}
	return s
}

// untilTest returns how long the service is silent before a test begins, or 0 if none does.
func untilTest(s *Stall, diskIsQuick bool) time.Duration {
	s.Check(true, diskIsQuick)
	for silent := CheckStallEvery; silent < time.Minute && s.Watching(); silent += CheckStallEvery {
		s.Check(false, diskIsQuick)
		if s.Testing() {
			return silent
		}
	}
	return 0
}

func TestWhichSilencesAreTested(t *testing.T) {
	for name, c := range map[string]struct {
		stall       *Stall
		diskIsQuick bool
		want        time.Duration
	}{
		"a busy service":            {steady(300, 3, 3), true, 400 * time.Millisecond},
		"a slow one":                {steady(2, 1, 3), true, 3 * time.Second},
		"one that hardly gets on":   {steady(2, 90, 3), true, 400 * time.Millisecond},
		"one burst":                 {steady(300, 3, 1), true, 0},
		"only the kernel writes":    {steady(300, 0, 9), true, 0},
		"it waits for a busy disk":  {steady(300, 3, 3), false, 0},
		"a service that only reads": {steady(0, 3, 9), true, 0},
	} {
		if got := untilTest(c.stall, c.diskIsQuick); got != c.want {
			t.Errorf("%s: the test comes after %v", name, got)
		}
	}
}

func TestAStallFromTheFirstSecondOfABoundIsTested(t *testing.T) {
	s := new(Stall)
	s.Observe(Served{Elapsed: time.Second, Writes: 300, Wait: 3})
	s.Observe(Served{Elapsed: time.Second, Bounded: true})
	if untilTest(s, true) == 0 {
		t.Error("it is not")
	}
}

func TestOnlyASecondAndLongerSilenceIsAStall(t *testing.T) {
	s := steady(300, 3, 3)
	first := untilTest(s, true)
	if s.Check(true, true) {
		t.Fatal("one pause is a stall")
	}
	second := untilTest(s, true)
	if stalled := s.Check(true, true); !stalled || second < 2*first {
		t.Errorf("after %v and %v, stalled is %t", first, second, stalled)
	}
}

func TestAServiceThatStaysSilentMustWriteForLongerNextTime(t *testing.T) {
	s := steady(300, 3, 3)
	untilTest(s, true)
	for s.Watching() {
		if s.Check(false, true) {
			t.Fatal("it is a stall")
		}
	}
	for second := 1; second <= 6; second++ {
		s.Observe(Served{Elapsed: time.Second, Bounded: true, Writes: 300, Wait: 3, InDisk: 3})
		if s.Watching() != (second == 6) {
			t.Errorf("after %d s, watching is %t", second, s.Watching())
		}
	}
}

func TestPressureThatTheDiskDoesNotExplainIsAStall(t *testing.T) {
	free := Served{Elapsed: time.Second, Wait: 6, InDisk: 3}
	for name, c := range map[string]struct {
		bounded Served
		want    bool
	}{
		"behind the bound": {Served{Wait: 68, InDisk: 3}, true},
		"in the disk":      {Served{Wait: 68, InDisk: 40}, false},
		"behind a backlog": {Served{Wait: 99, Congested: true}, false},
	} {
		c.bounded.Elapsed, c.bounded.Bounded = time.Second, true
		s := new(Stall)
		s.Observe(free)
		if s.Observe(c.bounded) || s.Observe(c.bounded) != c.want {
			t.Errorf("%s: it is %+v", name, s)
		}
		// One that began under the bound is first seen without it.
		s = new(Stall)
		s.Observe(c.bounded)
		if s.Observe(c.bounded) || s.Testing() != c.want {
			t.Errorf("%s, with no baseline: it is %+v", name, s)
		}
	}
}

func TestABanDoublesUntilABoundHasStoodForLong(t *testing.T) {
	var b Ban
	for _, step := range []struct{ bounded, want time.Duration }{
		{0, 30 * time.Second}, {time.Second, time.Minute}, {time.Second, 2 * time.Minute}, {time.Minute, 30 * time.Second},
	} {
		b.Advance(b.Left, false)
		b.Advance(step.bounded, true)
		if !b.Begin() || b.Begin() || b.Left != step.want {
			t.Errorf("got %+v, want %v", b, step.want)
		}
	}
}
