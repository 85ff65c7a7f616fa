package policy

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	secondsAnHour = 60 * 60
	secondsADay   = 24 * secondsAnHour
)

// simulated is a service on a node. Loads are shares of the node, and latencies shares of the target.
type simulated struct {
	name string
	// latency is nil for a service without an SLO.
	latency func(hp, be float64) float64
	// window is how many seconds each reading covers.
	window int
	// mostMissed is the share of the seconds in which it may miss its target.
	mostMissed float64
	// probes is how often in an hour BE work may be grown into a miss, and cut again.
	probes int
	// leastReclaimed is the share of the ideal that BE work must get.
	leastReclaimed float64
}

func sloped(hp, be float64) float64 { return 0.25 + 0.3*hp + be }

// cliff gives no warning: its slack falls from 0.6 to 0 within three hundredths of the node.
func cliff(hp, be float64) float64 { return 0.4 + 20*max(hp+be-0.8, 0) }

var services = []simulated{
	{name: "no SLO", leastReclaimed: 0.995},
	{name: "sloped", latency: sloped, window: 1, mostMissed: 0.00025, leastReclaimed: 0.875},
	{name: "sloped, read every 15 s", latency: sloped, window: 15, mostMissed: 0.00025, leastReclaimed: 0.875},
	{
		name: "cliff", latency: cliff, window: 1, mostMissed: 0.00275, leastReclaimed: 0.865,
		probes: int(time.Hour/longestWait) + 1, // A cliff can only be found by going over it, once after each wait.
	},
}

// day runs a node, and keeps count.
type day struct {
	*node
	simulated
	random *rand.Rand

	seconds, missed int
	// latencySum adds up the latencies of the window that is being measured.
	latencySum float64
	// got is what BE work had, and ideal the most that it could have had at a slack of 0.2.
	got, ideal float64
	// A swing is a turn of BE work's use by a tenth of the node. extreme is where the next is measured from.
	swings  int
	extreme float64
	falling bool
}

// newDay starts a node with two hogs and a sleeper.
func newDay(service simulated, cpus int) *day {
	d := &day{node: newNode(cpus), simulated: service, random: rand.New(rand.NewPCG(uint64(cpus), 1))}
	d.settings.Target = 97
	d.settings.Leeway = 30
	d.add(endless, 10)
	d.add(endless, 10)
	d.add(0, 10)
	return d
}

// second runs one tick, in which HP work takes a share of the node.
func (d *day) second(hp float64) {
	size := float64(d.seen.Node)
	d.seen.Others = units.Millicores(hp * size)
	d.measureUse()
	use, _ := beUse(d.settings, d.seen)
	be := min(float64(use)/size, 1-hp)

	d.seconds++
	d.got += be
	d.ideal += d.idealUse(hp)
	d.countSwing(be)
	if d.latency != nil {
		d.measureLatency(hp, be)
	}
	d.giveVerdict()
	d.apply(Decide(d.settings, d.seen, d.state))
}

// measureLatency adds 2% of noise, and gives a new signal at the end of each window.
func (d *day) measureLatency(hp, be float64) {
	latency := d.latency(hp, be) * (1 + 0.02*d.random.NormFloat64())
	if latency > 1 {
		d.missed++
	}
	d.latencySum += latency
	d.signal.Age += time.Second
	if d.seconds%d.window == 0 {
		mean := d.latencySum / float64(d.window)
		window := time.Duration(d.window) * time.Second
		d.signal = verdict.Signal{Source: stats.SLO, Known: true, Slack: stats.Slack(1 - mean), Window: window}
		d.latencySum = 0
	}
}

func (d *day) idealUse(hp float64) float64 {
	ideal := 0.97 - hp
	for d.latency != nil && ideal > 0 && d.latency(hp, ideal) > 0.8 {
		ideal -= 0.02
	}
	return max(ideal, 0)
}

func (d *day) countSwing(be float64) {
	sameDirection := d.falling == (be < d.extreme)
	switch {
	case sameDirection:
		d.extreme = be
	case math.Abs(be-d.extreme) > 0.1:
		d.swings++
		d.extreme = be
		d.falling = !d.falling
	}
}

// runDay has a load of 10% at night and 60% at noon, and a burst of 20% more every half hour or so.
func (d *day) runDay() (bursts int) {
	burstEnds := 0
	for now := range secondsADay {
		hp := 0.35 - 0.25*math.Cos(2*math.Pi*float64(now)/secondsADay) + 0.005*d.random.NormFloat64()
		if now >= burstEnds && d.random.IntN(secondsAnHour/2) == 0 {
			bursts++
			burstEnds = now + 10 + d.random.IntN(110)
		}
		if now < burstEnds {
			hp += 0.2
		}
		d.second(hp)
	}
	return bursts
}

func (d *day) runSteadyHour() (swings int) {
	before := d.swings
	for range secondsAnHour {
		d.second(0.4)
	}
	return d.swings - before
}

func TestADay(t *testing.T) {
	for _, service := range services {
		for _, cpus := range []int{4, 32, 256} {
			t.Run(fmt.Sprint(service.name, " on ", cpus), func(t *testing.T) {
				t.Parallel()
				checkDay(t, newDay(service, cpus))
			})
		}
	}
}

func checkDay(t *testing.T, d *day) {
	bursts := d.runDay()
	missed := float64(d.missed) / secondsADay
	reclaimed := d.got / d.ideal
	t.Logf("%d bursts, %d swings, target missed %.2f%% of the time, %.0f%% of the ideal reclaimed",
		bursts, d.swings, 100*missed, 100*reclaimed)
	if most := 2 * (1 + bursts + 24*d.probes); d.swings > most {
		t.Errorf("%d swings, want at most %d", d.swings, most)
	}
	if missed > d.mostMissed || reclaimed < d.leastReclaimed {
		t.Error("the target is missed too often, or too little is reclaimed")
	}

	d.runSteadyHour()
	swings := d.runSteadyHour()
	if most := 2 * d.probes; swings > most {
		t.Errorf("%d swings in the second hour of a steady load, want at most %d", swings, most)
	}
}
