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

// bursts adds 30% of the node to the services' load about every five minutes.
type bursts struct{ ends int }

func (b *bursts) at(second int, random *rand.Rand) float64 {
	if random.IntN(300) == 0 {
		b.ends = second + 2 + random.IntN(40)
	}
	if second < b.ends {
		return 30
	}
	return 0
}

// burstyDay closes the loop: Jobs come only while the gate is open, and take the room that opened it.
// Services follow the sun, with noise and bursts, and miss their SLO in the worst of them.
type burstyDay struct {
	*story
	random *rand.Rand
	bursts bursts
	gate   gate
	offer  offered[units.Millicores]
	// jobs holds the seconds at which they end.
	jobs []int
	full bool

	flipped, changed []time.Time
	crossings        int
	// These count seconds. In a wrong one, the gate is closed on an empty node.
	open, overdrawn, wrong int
}

// work returns the services' load.
func (d *burstyDay) work(second int) float64 {
	hp := 45 - 30*math.Cos(2*math.Pi*float64(second)/day) + 4*d.random.NormFloat64()
	hp += d.bursts.at(second, d.random)
	d.jobs = slices.DeleteFunc(d.jobs, func(end int) bool { return end <= second })
	if !d.gate.closed && d.random.IntN(60) == 0 {
		d.jobs = append(d.jobs, second+120+d.random.IntN(1200))
	}
	used := units.Percent(min(max(hp, 0), 100))
	d.load(used, min(units.Percent(8*len(d.jobs)), 100-used))
	d.slack(0.5, stats.Growing)
	if hp > 110 {
		d.slack(-1, stats.Disabled)
	}
	return hp
}

func (d *burstyDay) step(second int) {
	hp := d.work(second)
	now, wasClosed, before := d.tick(), d.gate.closed, d.offer
	d.gate = d.gate.next(now)
	if d.gate.closed != wasClosed {
		d.flipped = append(d.flipped, now.Time)
	}
	d.offer.follow(now, cpuSupply(now), cpuRoom)
	if d.offer.amount != before.amount && !now.stopped() {
		d.changed = append(d.changed, now.Time)
	}
	if d.full != (now.Room.Left < closeBelow) {
		d.full = !d.full
		d.crossings++
	}
	if !d.gate.closed {
		d.open++
	} else if !now.stopped() && len(d.jobs) == 0 && hp < 40 {
		d.wrong++
	}
	if d.offer.amount > (110 - now.Load.HP).Of(now.Pool) {
		d.overdrawn++
	}
}

func mostInAnHour(times []time.Time) (most int) {
	for i, from := range times {
		n, _ := slices.BinarySearchFunc(times[i:], from.Add(time.Hour), time.Time.Compare)
		most = max(most, n)
	}
	return most
}

func TestABurstyDay(t *testing.T) {
	for _, cores := range []units.Millicores{4, 32, 256} {
		d := burstyDay{story: newStory(), random: rand.New(rand.NewPCG(uint64(cores), 1))}
		d.record.Pool, d.record.Size = cores*units.Core, cores*units.Core
		for second := range day {
			d.step(second)
		}
		flips, worstHour := len(d.flipped), mostInAnHour(d.flipped)
		t.Logf("%d cores: the room crossed the threshold %d times, and the label changed %d times, at most %d in an hour",
			cores, d.crossings, flips, worstHour)
		t.Logf("open for %d%% of the day; batch CPU changed %d times, and was a tenth of the node too high for %.1f%%",
			100*d.open/day, len(d.changed), 100*float64(d.overdrawn)/day)
		if flips < 90 || flips > 98 || worstHour > 8 || d.open < day/5 || d.wrong > day/50 {
			t.Errorf("%d cores: the label flaps or sticks; it was closed on an empty node for %d s", cores, d.wrong)
		}
		if len(d.changed) < 5 || d.overdrawn >= day/14 { // Bursts take that much of it.
			t.Errorf("%d cores: batch CPU does not follow the load", cores)
		}
		for i := 1; i < len(d.changed); i++ {
			if gap := d.changed[i].Sub(d.changed[i-1]); gap < time.Minute {
				t.Errorf("%d cores: batch CPU changed twice in %v", cores, gap)
			}
		}
	}
}
