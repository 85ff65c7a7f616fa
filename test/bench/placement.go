package bench

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/test/bench/placement"
	"gleaner.dev/gleaner/test/rig"
)

// BookedOut is what placement makes of a node that is booked out, and what it costs.
type BookedOut struct {
	Creations []placement.Creation `json:"creations"`
	Queues    []placement.Queue    `json:"queues"`
	Starts    placement.Starts     `json:"starts"`
}

func measureBookedOut(r *rig.Rig, rounds int) *BookedOut {
	placement.SetUp(r)
	// The offer remembers the load of the creations for ten minutes, so they come last.
	return &BookedOut{
		Queues:    placement.RunQueues(r, rounds),
		Starts:    placement.TimeStarts(r),
		Creations: placement.TimeCreations(r),
	}
}

func busyIn(q placement.Queue) spread {
	return spreadOver(q.Turns, func(t placement.Turn) float64 { return float64(t.Busy) })
}

func lostIn(q placement.Queue) (lost int) {
	for _, turn := range q.Turns {
		lost += turn.Service.Lost
	}
	return lost
}

func bookedOutTables(t *tables, b *BookedOut) {
	t.header("Jobs on a booked-out node", "Busy, %", "Jobs a minute", "Service's p99, ms", "Lost")
	for _, q := range b.Queues {
		finished := spreadOver(q.Turns, func(t placement.Turn) float64 { return t.JobsPerMinute })
		p99 := spreadOver(q.Turns, func(t placement.Turn) float64 { return inMilliseconds(t.Service.P99) })
		t.row(q.Name, busyIn(q).String(), finished.String(), p99.String(), fmt.Sprint(lostIn(q)))
	}
	t.header("Starting a placed pod", "Burstable, s", "BestEffort adds, s")
	t.row("with limits",
		spreadOver(b.Starts.Burstable, time.Duration.Seconds).String(),
		spreadOver(b.Starts.Added, time.Duration.Seconds).String())
	t.header("Creating a pod", "Plain, ms", "The rewrite adds, ms")
	for _, c := range b.Creations {
		t.row(c.Name, spreadOver(c.Plain, inMilliseconds).String(), spreadOver(c.Added, inMilliseconds).String())
	}
}

func (b *BookedOut) verdicts() (verdicts []Verdict) {
	for _, q := range b.Queues {
		if subject := "booked out, " + q.Name; q.OptedIn {
			verdicts = append(verdicts,
				Verdict{subject, fmt.Sprintf("the node is %v busy", leastFullIfPlaced),
					busyIn(q).String(), metIf(busyIn(q).median >= float64(leastFullIfPlaced))},
				Verdict{subject, "no request lost", fmt.Sprint(lostIn(q)), metIf(lostIn(q) == 0)})
		}
	}
	slower := spreadOver(b.Starts.Added, time.Duration.Seconds)
	verdicts = append(verdicts, Verdict{"a placed pod with limits", "BestEffort adds under 2 s to its start",
		slower.String(), metIf(slower.median < 2)})
	for _, c := range b.Creations {
		added := spreadOver(c.Added, inMilliseconds)
		quick := added.median < inMilliseconds(2*time.Millisecond)
		verdicts = append(verdicts, Verdict{c.Name, "the rewrite adds under 2 ms", added.String(), metIf(quick)})
	}
	return verdicts
}
