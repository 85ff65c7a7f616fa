package bench

import (
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/test/workload/report"
)

// entryOf plays 40 cycles on two CPUs. Latency is 1 ms alone and 2 ms at the floor, and in the
// contender's turns a tenth above or below own. HP pods use one core.
func entryOf(name string, own time.Duration, be Cores) Entry {
	var samples []report.Sample
	for cycle := range 40 {
		noise := own / 10 * time.Duration(cycle%2*2-1)
		for _, took := range []time.Duration{own + noise, time.Millisecond, 2 * time.Millisecond} {
			took, busy := min(took, report.Timeout), time.Duration((1+be)*Cores(time.Second))
			samples = append(samples, report.Sample{
				Took:   []time.Duration{took, took},
				Waited: took,
				From:   report.Reading{Used: []time.Duration{0, 0}},
				To: report.Reading{
					At:   time.Second,
					Busy: busy,
					Idle: 2*time.Second - busy,
					Used: []time.Duration{busy, time.Second},
				},
			})
		}
	}
	return Entry{Name: name, Outside: name == "peer", Comparison: &Comparison{
		Cycles: 40, Use: useOver(turnsOf(0, 3, samples)), Services: []ServiceResult{serviceResult("api", 3, samples)},
	}}
}

func resultsOf(entries ...Entry) Results {
	return Results{Machine: Machine{CPUs: 2}, Cells: []Cell{{Case{RPC, JobMix, Typical, Heavy}, entries}}}
}

func TestEachTargetCanBeMetAndMissed(t *testing.T) {
	good := entryOf(Gleaner, 2200*time.Microsecond, 0.95)
	for name, c := range map[string]struct {
		results Results
		want    string
	}{
		"all is well":         {resultsOf(good), "+++"},
		"on the bound":        {resultsOf(entryOf(Gleaner, 2400*time.Microsecond, 0.95)), "?++"},
		"slow":                {resultsOf(entryOf(Gleaner, 3000*time.Microsecond, 0.95)), "-++"},
		"lost":                {resultsOf(entryOf(Gleaner, 2*time.Second, 0.95)), "--+"},
		"little batch work":   {resultsOf(entryOf(Gleaner, 2200*time.Microsecond, 0.85)), "++-"},
		"a node that is idle": {resultsOf(entryOf(Gleaner, 2200*time.Microsecond, 0.5)), "-+-"},
		"a worse peer":        {resultsOf(good, entryOf("peer", 3000*time.Microsecond, 0.4)), "+++++"},
		"an equal peer":       {resultsOf(good, entryOf("peer", 2200*time.Microsecond, 0.95)), "+++?-"},
		"a faster peer":       {resultsOf(good, entryOf("peer", 1500*time.Microsecond, 0.4)), "+++-+"},
		"a sound control":     {resultsOf(entryOf(Alone, 1000*time.Microsecond, 0)), "+"},
		"a biased control":    {resultsOf(entryOf(Alone, 1100*time.Microsecond, 0)), "-"},
	} {
		if outcomes(c.results) != c.want {
			t.Errorf("%s: the verdicts are %+v, want %s", name, c.results.verdicts(reported), c.want)
		}
	}
}

func TestARunFailsOnlyIfItLosesATargetThatWasMet(t *testing.T) {
	met, near, slow := resultsOf(
		entryOf(Gleaner, 2200*time.Microsecond, 0.95),
	), resultsOf(
		entryOf(Gleaner, 2450*time.Microsecond, 0.95),
	), resultsOf(
		entryOf(Gleaner, 3000*time.Microsecond, 0.95),
	)
	if err := slow.Lost(met.Held()); err == nil || !strings.Contains(err.Error(), "api's p99") {
		t.Errorf("a lost target gives %v", err)
	}
	if likely := resultsOf(
		entryOf(Gleaner, 2380*time.Microsecond, 0.95),
	); slow.Lost(likely.Held()) == nil ||
		slow.Lost(near.Held()) != nil {
		t.Errorf(
			"an undecided target must be held only if its ratio is within the bound:\n%s\n%s",
			likely.Held(),
			near.Held(),
		)
	}
	if err := near.Lost(met.Held()); err != nil {
		t.Errorf("a target that is not surely lost gives %v", err)
	}
	if err := slow.Lost(slow.Held()); err != nil {
		t.Errorf("a target that was never met gives %v", err)
	}
}

func TestALabelStaysText(t *testing.T) {
	results := resultsOf(entryOf("<a|b>", 4*time.Millisecond, 0.5))
	if table := results.Markdown(); !strings.Contains(
		table,
		`| <a\|b> | api | 3.98 | 1.99 (1.91–2.07) | 3.98 (3.82–4.15) | 1989 | 1.99 (1.91–2.07) |`,
	) {
		t.Errorf("the table is:\n%s", table)
	}
	var chart struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(
		[]byte(results.SVG()),
		&chart,
	); err != nil ||
		!strings.Contains(strings.Join(chart.Texts, " "), "<a|b> 0.50") {
		t.Errorf("the chart says %q, %v", chart.Texts, err)
	}
}

func TestPlacedPodsAreHeldToMore(t *testing.T) {
	for name, c := range map[string]struct {
		own  time.Duration
		be   Cores
		want string
	}{
		"all is well":          {2200 * time.Microsecond, 0.97, "+++"},
		"just within":          {2380 * time.Microsecond, 0.97, "+++"},
		"just beyond":          {2440 * time.Microsecond, 0.97, "?++"},
		"slow":                 {3000 * time.Microsecond, 0.97, "-++"},
		"enough if labelled":   {2200 * time.Microsecond, 0.92, "++-"},
		"a node with 7% spare": {2200 * time.Microsecond, 0.86, "-+-"},
	} {
		results := resultsOf(entryOf(Gleaner, c.own, c.be))
		results.Cells[0].Placement = TypicalPlaced
		if got := outcomes(results); got != c.want {
			t.Errorf("%s: the verdicts are %+v, want %s", name, results.verdicts(reported), c.want)
		}
	}
}

// outcomes has a sign for each verdict.
func outcomes(results Results) (signs string) {
	for _, v := range results.verdicts(reported) {
		signs += map[Outcome]string{Met: "+", Undecided: "?", Missed: "-"}[v.Outcome]
	}
	return signs
}
