package bench

import (
	"encoding/xml"
	"math"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/test/workload/report"
)

// traceOf plays a step's time on two CPUs, with a request each millisecond. The service uses one
// core, a neighbour a tenth, and BE work what be says.
func traceOf(took func(due time.Duration) time.Duration, be func(at time.Duration) Cores) report.Trace {
	const length = beforeStep + duringStep + afterStep
	trace := report.Trace{Timeout: timeout}
	for due := time.Duration(0); due < length; due += time.Millisecond {
		trace.Due, trace.Took = append(trace.Due, due), append(trace.Took, took(due))
	}
	var beUsed time.Duration
	for at := time.Duration(0); at <= length; at += report.Interval {
		all := at + at/10 + beUsed
		trace.Readings = append(trace.Readings, report.Reading{At: at, Busy: all, Idle: 2*at - all, Used: []time.Duration{all, at, at / 10}})
		beUsed += time.Duration(be(at) * Cores(report.Interval))
	}
	return trace
}

func TestARunCountsOnlyItsWindow(t *testing.T) {
	trace := traceOf(func(due time.Duration) time.Duration {
		if due < time.Second {
			return timeout
		}
		return time.Millisecond
	}, func(at time.Duration) Cores { return min(Cores(at/time.Second), 1) / 2 })
	got := steadyRun(trace, time.Second, 3*time.Second)
	if got.Sent != 2000 || got.Lost != 0 || got.P999 != time.Millisecond || math.Abs(float64(got.HP-1.1)) > 1e-9 || math.Abs(float64(got.BE-0.5)) > 1e-9 || got.Busy != 80 {
		t.Errorf("got %+v", got)
	}
	if early := steadyRun(trace, 0, 2*time.Second); early.Lost != 1000 || early.P99 != timeout {
		t.Errorf("lost requests must count as late: %+v", early)
	}
}

func TestAStepIsTimed(t *testing.T) {
	const up, down = beforeStep, beforeStep + duringStep
	late := func(from, to, latency time.Duration) func(time.Duration) time.Duration {
		return func(due time.Duration) time.Duration {
			if due >= from && due < to {
				return latency
			}
			return time.Millisecond
		}
	}
	cutUntil := func(end time.Duration) func(time.Duration) Cores {
		return func(at time.Duration) Cores {
			if at >= up && at < end {
				return 0.1
			}
			return 0.8
		}
	}
	for name, c := range map[string]struct {
		trace report.Trace
		want  StepRun
	}{
		"at once": {traceOf(late(0, 0, 0), cutUntil(down)), StepRun{Peak: time.Millisecond}},
		"slowly":  {traceOf(late(up, up+1500*time.Millisecond, 50*time.Millisecond), cutUntil(down+3*time.Second)), StepRun{50 * time.Millisecond, 1500 * time.Millisecond, 3 * time.Second}},
		"never":   {traceOf(late(up, down, timeout), cutUntil(time.Hour)), StepRun{timeout, duringStep, afterStep}},
	} {
		if got := *stepRun(c.trace, 0).Step; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func runsOf(name string, be Cores, p99s ...int) Entry {
	e := Entry{Name: name}
	for _, each := range p99s {
		e.Runs = append(e.Runs, Run{Latency: report.Latency{P99: time.Duration(each) * time.Millisecond, Sent: 100}, HP: 1, BE: be, Busy: 95})
	}
	return e
}

func TestTargetsCanBeMissed(t *testing.T) {
	for _, c := range []struct {
		placement Placement
		gleaner   Entry
		want      string
		fails     bool
	}{
		{Burstable, runsOf(Gleaner, 0.9, 1, 1, 9), "+++", false},
		{Burstable, runsOf(Gleaner, 0.9, 3, 3, 3), "+-+", false},
		{Burstable, runsOf(Gleaner, 0.8, 3, 3, 3), "+--", true},
		{Burstable, runsOf(Gleaner, 0.9, 5, 5, 1), "--+", true},
		{Mixed, runsOf(Gleaner, 0.9, 5, 5, 5), "++", false},
		{Mixed, runsOf(Gleaner, 0.9, 7, 7, 7), "-+", true},
	} {
		results := Results{Machine: Machine{CPUs: 2}, Cells: []Cell{{
			Case{RPC, Spinner, c.placement, Heavy}, []Entry{runsOf(Alone, 0, 4, 4, 4), runsOf(Floor, 0, 1, 1, 1), c.gleaner},
		}}}
		got := ""
		for _, v := range results.Verdicts() {
			got += map[bool]string{true: "+", false: "-"}[v.Met]
		}
		if got != c.want {
			t.Errorf("%s with %+v: the verdicts are %+v, want %s", c.placement, c.gleaner, results.Verdicts(), c.want)
		}
		if err := results.Missed(); (err != nil) != c.fails {
			t.Errorf("%s with the verdicts %s ends with %v", c.placement, got, err)
		}
	}
}

func TestALabelStaysText(t *testing.T) {
	results := Results{Machine: Machine{CPUs: 2}, Cells: []Cell{{Case{RPC, Spinner, Mixed, Heavy}, []Entry{runsOf("<a|b>", 0.5, 2, 8, 4)}}}}
	if table := results.Markdown(); !strings.Contains(table, `| <a\|b> | 0 | 4.00 (2.00–8.00) | 0 | 0 | 0.50 | 95.0 |`) {
		t.Errorf("the table is:\n%s", table)
	}
	var chart struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(results.SVG()), &chart); err != nil || !strings.Contains(strings.Join(chart.Texts, " "), "<a|b> 4.00 0.50") {
		t.Errorf("the chart says %q, %v", chart.Texts, err)
	}
}
