package cluster

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const never = time.Duration(0)

// flipsAfter plays for up to an hour, and checks when the gate changes.
func flipsAfter(t *testing.T, s *story, g *gate, want time.Duration) {
	t.Helper()
	began, was, got := s.now, g.closed, never
	for got == never && s.now.Sub(began) < time.Hour {
		if *g = g.next(s.tick()); g.closed != was {
			got = s.now.Sub(began)
		}
	}
	if got != want {
		t.Fatalf("the gate changed after %v, not %v: %+v", got, want, *g)
	}
}

func TestWhatClosesTheGate(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(*story)
		after time.Duration
	}{
		"room":                   {func(*story) {}, never},
		"little room":            {func(s *story) { s.load(85, 0) }, never},
		"services fill the node": {func(s *story) { s.load(92, 0) }, time.Minute},
		"BE work fills it":       {func(s *story) { s.load(20, 78) }, time.Minute},
		"steal and daemons do":   {func(s *story) { s.record.Load = &stats.Load{System: 50, Stolen: 45} }, time.Minute},
		"busy exclusive CPUs":    {func(s *story) { s.load(92, 0); s.record.Budget = size / 2 }, never},
		"a low ceiling": {func(s *story) {
			s.load(20, 9)
			s.record.Feedback = stats.Feedback{Capped: true, Ceiling: size / 10}
		}, time.Minute},
		"the ladder cuts":        {func(s *story) { s.slack(0.1, stats.Shrinking) }, time.Minute},
		"the ladder disables":    {func(s *story) { s.slack(-1, stats.Disabled) }, time.Second},
		"and then hears nothing": {func(s *story) { s.record.Feedback.Held = stats.Disabled }, time.Second},
		"suppress mode":          {func(s *story) { s.record.Mode, s.record.Load = "suppress", nil }, time.Second},
		"unknown load":           {func(s *story) { s.record.Load = nil }, never},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			c.edit(s)
			flipsAfter(t, s, &gate{}, c.after)
		})
	}
}

func TestWhatOpensTheGate(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(*story)
		after time.Duration
	}{
		"room":                {func(*story) {}, 30 * time.Second},
		"little room":         {func(s *story) { s.load(85, 0) }, never},
		"unknown load":        {func(s *story) { s.record.Load = nil }, never},
		"room, and no slack":  {func(s *story) { s.slack(-0.2, stats.AtMinimum) }, never},
		"room, and no signal": {func(s *story) { s.slack(0, "") }, 30 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory()
			c.edit(s)
			flipsAfter(t, s, &gate{closed: true}, c.after)
		})
	}
}

func TestBurstsAndLullsLeaveTheGateAsItIs(t *testing.T) {
	for _, g := range []gate{{}, {closed: true}} {
		s, was := newStory(), g.closed
		check := func(now tick) {
			if g = g.next(now); g.closed != was {
				t.Fatalf("the gate changed at %v: %+v", now.Time, g)
			}
		}
		for range 100 {
			s.load(100, 0)
			s.play(25*time.Second, check)
			s.load(10, 0)
			s.play(25*time.Second, check)
		}
	}
}

func TestAGateThatClosesAgainWaitsLonger(t *testing.T) {
	s, g := newStory(), &gate{}
	cycle := func(wait time.Duration) {
		t.Helper()
		s.slack(-1, stats.Disabled)
		flipsAfter(t, s, g, time.Second)
		s.slack(0.5, stats.Growing)
		flipsAfter(t, s, g, wait)
	}
	for _, seconds := range []int{30, 60, 120, 240, 480, 960, 960} {
		cycle(time.Duration(seconds) * time.Second)
	}
	flipsAfter(t, s, g, never)
	cycle(30 * time.Second)
}

func TestANodeThatHasEmptiedWaitsLess(t *testing.T) {
	for be, wait := range map[units.Percent]time.Duration{0: 3 * time.Minute, 40: 16 * time.Minute} {
		s := newStory()
		s.load(20, be)
		flipsAfter(t, s, &gate{closed: true, doublings: maxDoublings}, wait)
	}
}
