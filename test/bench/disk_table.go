package bench

import (
	"fmt"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// The targets for BE work.
const (
	diskBackWithin = 15 * time.Second
	leastOfBest    = 0.7
	leastUnharmed  = 0.9
)

func (c DiskCase) String() string { return fmt.Sprintf("%s, %s", c.Work, c.Writer) }

func (t DiskTurn) slowdown() float64 { return float64(t.Beside.P99) / float64(t.Alone.P99) }

func (t DiskTurn) longest() float64 { return inMilliseconds(t.Longest) }

func lostRequests(turns []DiskTurn) (lost int) {
	for _, t := range turns {
		lost += t.Beside.Lost
	}
	return lost
}

// back returns after how many seconds the disk moved 90% of its median in the turn's last seconds,
// which had no limit, or 16 if the limits stayed.
// Another turn would be no measure: a virtual disk's speed drifts by a third within minutes.
func (t DiskTurn) back() float64 {
	if len(t.Quiet) == mostQuiet {
		return diskBackWithin.Seconds() + 1
	}
	unlimited := t.Quiet[len(t.Quiet)-freeSeconds:]
	free := spreadOver(unlimited, func(speed units.Throughput) float64 { return float64(speed) }).median
	return float64(1 + slices.IndexFunc(t.Quiet, func(speed units.Throughput) bool { return float64(speed) >= 0.9*free }))
}

func diskTables(t *tables, results *DiskResults) {
	t.header("Service and writer", "Contender", "p99 alone, ms", "× alone", "Lost", "Longest, ms",
		"MiB or files a second", "The agent, millicores")
	for _, c := range results.Cases {
		row := func(contender string, turns ...DiskTurn) {
			over := func(of func(DiskTurn) float64) string { return spreadOver(turns, of).String() }
			t.row(c.String(), contender, over(func(t DiskTurn) float64 { return inMilliseconds(t.Alone.P99) }),
				over(DiskTurn.slowdown), fmt.Sprint(lostRequests(turns)), over(DiskTurn.longest),
				over(func(t DiskTurn) float64 { return float64(t.Work) }),
				over(func(t DiskTurn) float64 { return float64(t.Agent) }))
		}
		row("plain", c.Plain)
		row("gleaner", c.Gleaner...)
		t.row(c.String(), "the best fixed limit", "", "", "", "", short(float64(c.Best)), "")
	}
}

func diskVerdicts(results *DiskResults) (verdicts []Verdict) {
	if results == nil {
		return nil
	}
	harmless := spreadOf(results.Harmless)
	verdicts = append(verdicts, Verdict{"readers that slow no service", "90% of their speed without an agent",
		harmless.String(), metIf(harmless.median >= leastUnharmed)})
	for _, c := range results.Cases {
		verdicts = append(verdicts, c.verdicts()...)
	}
	return verdicts
}

func (c DiskCase) verdicts() (verdicts []Verdict) {
	add := func(target, measured string, met bool) {
		verdicts = append(verdicts, Verdict{c.String() + ", gleaner", target, measured, metIf(met)})
	}
	slowdown := spreadOver(c.Gleaner, DiskTurn.slowdown)
	add(fmt.Sprintf("p99 within %v ×, from 10 s after the start", diskBound), slowdown.String()+" ×",
		slowdown.median <= diskBound)
	add("no request lost", fmt.Sprint(lostRequests(c.Gleaner)), lostRequests(c.Gleaner) == 0)
	if c.Best > 0 {
		ofBest := spreadOver(c.Gleaner, func(t DiskTurn) float64 { return float64(t.Work / c.Best) })
		add("70% of the work under the best fixed limit", ofBest.String(), ofBest.median >= leastOfBest)
	}
	if c.Work == rig.LogSync {
		longest := spreadOver(c.Gleaner, DiskTurn.longest)
		add("no longer a stall than with no agent", longest.String()+" ms", longest.high <= c.Plain.longest())
	}
	if c.Writer == directWriter {
		back := spreadOver(c.Gleaner, DiskTurn.back)
		add(fmt.Sprintf("90%% of the disk is back within %v", diskBackWithin), back.String()+" s",
			back.median <= diskBackWithin.Seconds())
	}
	return verdicts
}
