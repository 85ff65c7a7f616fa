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

const secondsADay = 24 * 60 * 60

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
	// leastReclaimed is the share of the ideal that BE work must get, as docs/testing.md has it.
	leastReclaimed float64
}

func sloped(hp, be float64) float64 { return 0.25 + 0.3*hp + be }

// cliff gives no warning: its slack falls from 0.6 to 0 within three hundredths of the node.
func cliff(hp, be float64) float64 { return 0.4 + 20*max(hp+be-0.8, 0) }

var services = []simulated{
	{name: "no SLO", leastReclaimed: 0.995},
	{"sloped", sloped, 1, 0.00025, 0, 0.875},
	{"sloped, read every 15 s", sloped, 15, 0.00025, 0, 0.875},
	// A cliff can only be found by going over it, once after each wait.
	{"cliff", cliff, 1, 0.00275, int(time.Hour/longestWait) + 1, 0.865},
}

// day runs a node, and keeps count.
type day struct {
	*node
	simulated
	random *rand.Rand

	seconds, missed, changes int
	sum                      float64
	// got is what BE work had, and ideal the most that it could have had at a slack of 0.2.
	got, ideal float64
	// A swing is a turn of BE work's use by a tenth of the node. extreme is where the next is measured from.
	swings  int
	extreme float64
	falling bool
}

func (d *day) second(hp float64) {
	size := float64(d.seen.Node)
	d.seen.Others = units.Millicores(hp * size)
	d.measureUse()
	use, _ := beUse(d.settings, d.seen)
	be := min(float64(use)/size, 1-hp)
	d.seconds++
	d.signal.Age += time.Second
	ideal := 0.97 - hp
	if d.latency != nil {
		latency := d.latency(hp, be) * (1 + 0.02*d.random.NormFloat64())
		if latency > 1 {
			d.missed++
		}
		if d.sum += latency; d.seconds%d.window == 0 {
			d.signal = verdict.Signal{Source: stats.SLO, Known: true, Slack: stats.Slack(1 - d.sum/float64(d.window)), Window: time.Duration(d.window) * time.Second}
			d.sum = 0
		}
		for ideal > 0 && d.latency(hp, ideal) > 0.8 {
			ideal -= 0.02
		}
	}
	d.got, d.ideal = d.got+be, d.ideal+max(ideal, 0)
	if d.falling == (be < d.extreme) {
		d.extreme = be
	} else if math.Abs(be-d.extreme) > 0.1 {
		d.swings, d.extreme, d.falling = d.swings+1, be, !d.falling
	}
	d.giveVerdict()
	d.changes += d.apply(Decide(d.settings, d.seen, d.state))
}

// TestADay has a load of 10% at night and 60% at noon, and a burst of 20% more every half hour or so.
func TestADay(t *testing.T) {
	for _, service := range services {
		for _, cpus := range []int{4, 32, 256} {
			t.Run(fmt.Sprint(service.name, " on ", cpus), func(t *testing.T) {
				t.Parallel()
				d := &day{node: newNode(cpus), simulated: service, random: rand.New(rand.NewPCG(uint64(cpus), 1))}
				d.settings.Target, d.settings.Leeway = 97, 30
				d.add(endless, 10)
				d.add(endless, 10)
				d.add(0, 10)
				bursts, burstEnds := 0, 0
				for now := range secondsADay {
					hp := 0.35 - 0.25*math.Cos(2*math.Pi*float64(now)/secondsADay) + 0.005*d.random.NormFloat64()
					if now >= burstEnds && d.random.IntN(1800) == 0 {
						bursts, burstEnds = bursts+1, now+10+d.random.IntN(110)
					}
					if now < burstEnds {
						hp += 0.2
					}
					d.second(hp)
				}
				missed, reclaimed := float64(d.missed)/secondsADay, d.got/d.ideal
				t.Logf("%d bursts, %d swings, target missed %.2f%% of the time, %.0f%% of the ideal reclaimed", bursts, d.swings, 100*missed, 100*reclaimed)
				if most := 2 * (1 + bursts + 24*service.probes); d.swings > most {
					t.Errorf("%d swings, want at most %d", d.swings, most)
				}
				if missed > service.mostMissed || reclaimed < service.leastReclaimed {
					t.Error("the target is missed too often, or too little is reclaimed")
				}

				for range 3600 {
					d.second(0.4)
				}
				swings := d.swings
				for range 3600 {
					d.second(0.4)
				}
				if most := 2 * service.probes; d.swings-swings > most {
					t.Errorf("%d swings in the second hour of a steady load, want at most %d", d.swings-swings, most)
				}
			})
		}
	}
}
