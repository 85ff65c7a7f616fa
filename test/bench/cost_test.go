package bench

import (
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/test/bench/cost"
)

func footprintOf(agent string, resident cost.MiB, milliseconds ...int) cost.Footprint {
	f := cost.Footprint{Agent: agent}
	for _, used := range milliseconds {
		cpu := time.Duration(used) * time.Millisecond
		f.Turns = append(f.Turns, cost.Turn{Length: 10 * time.Second, CPU: cpu, Resident: resident})
	}
	return f
}

func TestCostIsJudgedByTheRatioWithinEachRound(t *testing.T) {
	// The machine slows down from round to round, by more than the agents differ.
	baseline := footprintOf(costBaseline, 35, 100, 200, 400)
	for _, c := range []struct {
		gleaner cost.Footprint
		want    []string
	}{
		{footprintOf("Gleaner", 40, 40, 80, 160), []string{"| 0.40 (0.40–0.40) × | met |", "| 40.0 | met |"}},
		{footprintOf("Gleaner", 41, 60, 120, 240), []string{"| 0.60 (0.60–0.60) × | missed |", "| 41.0 | missed |"}},
		{footprintOf("Gleaner", 30, 30, 120, 180), []string{") × | undecided |"}},
	} {
		jobs := cost.Comparison{Case: cost.Jobs, Title: "100 short Jobs", Gleaner: c.gleaner, Baseline: &baseline}
		text := Results{Cost: &cost.Result{Cases: []cost.Comparison{jobs}}}.Markdown()
		for _, want := range c.want {
			if !strings.Contains(text, want) {
				t.Errorf("want %q in:\n%s", want, text)
			}
		}
	}
}
