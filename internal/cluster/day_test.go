package cluster

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// TestABurstyDay closes the loop: Jobs come only while the gate is open, and take the room that
// opened it. Services follow the sun, with noise and bursts, and miss their SLO in the worst of them.
func TestABurstyDay(t *testing.T) {
	for _, cores := range []units.Millicores{4, 32, 256} {
		random, s := rand.New(rand.NewPCG(uint64(cores), 1)), newStory()
		s.record.Pool, s.record.Size = cores*units.Core, cores*units.Core
		var (
			g                                 gate
			o                                 offered[units.Millicores]
			jobs                              []int // the seconds at which they end
			burstEnds, flips, crossings, open int
			changes, overdrawn, wrong         int
			flipped, changed                  []time.Time
			full                              bool
		)
		for second := range day {
			hp := 45 - 30*math.Cos(2*math.Pi*float64(second)/day) + 4*random.NormFloat64()
			if random.IntN(300) == 0 {
				burstEnds = second + 2 + random.IntN(40)
			}
			if second < burstEnds {
				hp += 30
			}
			jobs = slices.DeleteFunc(jobs, func(end int) bool { return end <= second })
			if !g.closed && random.IntN(60) == 0 {
				jobs = append(jobs, second+120+random.IntN(1200))
			}
			used := units.Percent(min(max(hp, 0), 100))
			s.load(used, min(units.Percent(8*len(jobs)), 100-used))
			s.slack(0.5, stats.Growing)
			if hp > 110 {
				s.slack(-1, stats.Disabled)
			}

			now, wasClosed, before := s.tick(), g.closed, o
			if g = g.next(now); g.closed != wasClosed {
				flips, flipped = flips+1, append(flipped, now.Time)
			}
			if o.follow(now, cpuSupply(now), cpuRoom); o.amount != before.amount && !now.stopped() {
				changes, changed = changes+1, append(changed, now.Time)
			}
			if full != (now.Room.Left < closeBelow) {
				full, crossings = !full, crossings+1
			}
			if !g.closed {
				open++
			} else if !now.stopped() && len(jobs) == 0 && hp < 40 {
				wrong++
			}
			if o.amount > (110 - used).Of(now.Pool) {
				overdrawn++
			}
		}
		worstHour := 0
		for i, from := range flipped {
			n, _ := slices.BinarySearchFunc(flipped[i:], from.Add(time.Hour), time.Time.Compare)
			worstHour = max(worstHour, n)
		}
		t.Logf("%d cores: the room crossed the threshold %d times, and the label changed %d times, at most %d in an hour; "+
			"open for %d%% of the day; batch CPU changed %d times, and was a tenth of the node above the idle CPU for %.1f%% of the day",
			cores, crossings, flips, worstHour, 100*open/day, changes, 100*float64(overdrawn)/day)
		if flips < 90 || flips > 98 || worstHour > 8 || open < day/5 || wrong > day/50 {
			t.Errorf("%d cores: the label flaps or sticks; it was closed on an empty node for %d s", cores, wrong)
		}
		if changes < 5 || overdrawn >= day/14 { // Bursts take that much of it.
			t.Errorf("%d cores: batch CPU does not follow the load", cores)
		}
		for i := 1; i < len(changed); i++ {
			if gap := changed[i].Sub(changed[i-1]); gap < time.Minute {
				t.Errorf("%d cores: batch CPU changed twice in %v", cores, gap)
			}
		}
	}
}
