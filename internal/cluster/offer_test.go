package cluster

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestTheOfferFollowsTheServices(t *testing.T) {
	s, o := newStory(), offer[units.Millicores]{}
	var requested units.Millicores
	after := func(span time.Duration, want units.Millicores, why string) {
		t.Helper()
		s.play(span, func(now tick) { o = o.next(now, cpuSupply(now), requested) })
		if o.amount != want {
			t.Fatalf("%s: the offer is %v, not %v", why, o.amount, want)
		}
	}
	s.load(20, 70)
	after(10*time.Second, 0, "too few samples")
	after(time.Second, 7500, "BE work takes nothing from it")
	s.load(23, 0)
	after(10*time.Minute, 7500, "inside the dead band")
	s.load(90, 0)
	after(20*time.Second, 7500, "a burst")
	s.load(20, 0)
	after(100*time.Second, 7500, "a short burst is above the percentile")
	s.load(60, 0)
	after(59*time.Second, 7500, "not within the minute")
	after(time.Second, 3500, "lasting load")
	s.load(20, 0)
	after(8*time.Minute, 3500, "the load is remembered")
	after(2*time.Minute, 7500, "and then forgotten")

	s.record.Feedback = stats.Feedback{Capped: true, Ceiling: 2000}
	after(time.Minute, 2000, "feedback's ceiling")
	requested = 2100
	after(time.Second, 2100, "a pod was bound as the offer shrank")
	s.record.Feedback, s.record.Mode, requested = stats.Feedback{}, "suppress", 2000
	after(time.Minute, 2000, "suppress mode leaves no room, however little")
	s.record.Mode = "enforce"
	after(time.Minute, 7500, "the brake is off")
	s.record.Load = nil
	after(11*time.Minute, 2000, "unknown load is no room")
}
