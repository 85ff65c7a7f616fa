package fleet

import (
	"flag"
	"reflect"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

var (
	nodes = flag.Int("nodes", 20, "how many nodes the fleet has")
	days  = flag.Int("days", 1, "how many days to simulate")
	seed  = flag.Uint64("seed", 1, "the seed of the run")
)

const mostLost units.Percent = 2

func TestTheFleetKeepsItsPromises(t *testing.T) {
	got := Run(Options{Nodes: *nodes, Span: time.Duration(*days) * Day, Seed: *seed})
	t.Logf("\n%v", got)
	for promise, kept := range map[string]bool{
		"no service waits for a BE pod":           got.Waited == 0,
		"little BE work is lost":                  got.LostWork() < mostLost,
		"a node without an agent takes no pods":   got.Unguarded == 0 && got.AgentDeaths > 0,
		"a kubelet that restarts would fail none": got.Overdrawn == 0,
		// An agent that offered little would keep all of the above.
		"BE work fills the nodes": got.CPU.Full() > 75 && got.Memory.Full() > 65,
		// That is 28 writes a second from 5,000 nodes.
		"agents write little": got.WritesPerHour() < 20,
	} {
		if !kept {
			t.Errorf("it is not so that %s", promise)
		}
	}
}

// Each promise meets the Jobs that are hardest for it, first with its protection and then without.
// There are no drains: on nodes that are full of tiny pods, one moves more services than there are spare slots.
func TestPromisesBreakWithoutTheirProtection(t *testing.T) {
	tiny := JobMix{Largest: 60, OverrunsOneIn: 8}
	overrunning := JobMix{Largest: 8 * units.Core, OverrunsOneIn: 2}
	for name, c := range map[string]struct {
		jobs JobMix
		span time.Duration
		// lacking is taken away from both runs, and protection from the second.
		lacking, protection Protection
		broken              func(Outcome) bool
	}{
		"slots":    {tiny, Day / 4, 0, SlotOffers, func(o Outcome) bool { return o.Waited > 0 }},
		"priority": {tiny, Day / 4, SlotOffers, Priority, func(o Outcome) bool { return o.LongestWait > 3*jobGrace }},
		"presence": {UsualJobs, Day, 0, Presence, func(o Outcome) bool { return o.Unguarded > 0 }},
		"feedback": {
			overrunning, Day / 2, 0, SlotOffers | HeldMemory | Ceilings,
			func(o Outcome) bool { return o.LostWork() >= mostLost },
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := Options{Nodes: 20, Span: c.span, Seed: *seed, Jobs: c.jobs, Without: c.lacking, NoDrains: true}
			with := Run(o)
			o.Without |= c.protection
			without := Run(o)
			t.Logf("with its protection:\n%v\nwithout:\n%v", with, without)
			if c.broken(with) || !c.broken(without) {
				t.Error("the protection does not make the difference")
			}
		})
	}
}

func TestSpreadingKeepsAJobsPodsApart(t *testing.T) {
	stacked := func(without Protection) float64 {
		got := Run(Options{Nodes: 40, Span: time.Hour, Seed: 1, Without: without})
		return float64(got.Stacked) / float64(got.Placed)
	}
	with, without := stacked(0), stacked(Spreading)
	if with >= without*0.9 {
		t.Errorf("%.2f of the pods go beside one of their Job, and %.2f without spreading", with, without)
	}
}

func TestARunCanBeReplayed(t *testing.T) {
	play := func() (records []*stats.Record) {
		Run(Options{Nodes: 5, Span: time.Hour, Seed: 1, Watch: func(r *stats.Record) {
			for i := range r.Parts {
				r.Parts[i].Describe = nil // No two functions are equal.
			}
			records = append(records, r)
		}})
		return records
	}
	if first := play(); len(first) < 5*60 || !reflect.DeepEqual(first, play()) {
		t.Errorf("two runs differ, or %d records are too few", len(first))
	}
}
