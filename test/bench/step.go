package bench

import (
	"fmt"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/cpu"
	"gleaner.dev/gleaner/test/workload/report"
)

// Cores is CPU time per unit of time.
type Cores float64

// Run is one measurement of one contender. Of a step, it describes the second half of the high phase.
type Run struct {
	report.Latency
	// HP is the use of the service and the other HP pods, and BE that of all other pods.
	HP Cores `json:"hp_cores"`
	BE Cores `json:"be_cores"`
	// Busy is the node's utilisation.
	Busy cpu.Percent `json:"busy_percent"`
	Step *StepRun    `json:"step,omitempty"`
}

// StepRun is how a contender took a step. A time as long as its phase means that it never did.
type StepRun struct {
	// Peak is the p99 of the first second after the step up.
	Peak time.Duration `json:"peak_p99_ns"`
	// Recovery is from the step up to the start of a second in each quarter of which p99 is within
	// twice its steady value.
	Recovery time.Duration `json:"recovery_ns"`
	// Return is from the step down to the start of a half second in which BE work has nine tenths of
	// what it had before the step.
	Return time.Duration `json:"return_ns"`
}

func (r Run) String() string {
	text := fmt.Sprintf("p50 %.2f ms, p99 %.2f ms, lost %d, HP %.2f, BE %.2f, busy %.0f%%", inMilliseconds(r.P50), inMilliseconds(r.P99), r.Lost, r.HP, r.BE, r.Busy)
	if r.Step != nil {
		text += fmt.Sprintf(", peak %.2f ms, recovery %v, return %v", inMilliseconds(r.Step.Peak), r.Step.Recovery, r.Step.Return)
	}
	return text
}

func inMilliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

type use struct {
	service, hp, be Cores
	busy            cpu.Percent
}

// useBetween takes the readings nearest to two times.
func useBetween(trace report.Trace, from, to time.Duration) use {
	nearest := func(at time.Duration) report.Reading {
		return slices.MinFunc(trace.Readings, func(a, b report.Reading) int { return int((a.At - at).Abs() - (b.At - at).Abs()) })
	}
	first, last := nearest(from), nearest(to)
	if first.At == last.At {
		return use{}
	}
	cores := func(i int) Cores { return Cores(last.Used[i]-first.Used[i]) / Cores(last.At-first.At) }
	busy, idle := last.Busy-first.Busy, last.Idle-first.Idle
	u := use{service: cores(1), busy: 100 * cpu.Percent(busy) / cpu.Percent(max(busy+idle, 1))}
	for i := 1; i < len(last.Used); i++ {
		u.hp += cores(i)
	}
	u.be = max(cores(0)-u.hp, 0)
	return u
}

func steadyRun(trace report.Trace, from, to time.Duration) Run {
	u := useBetween(trace, from, to)
	return Run{Latency: trace.Between(from, to), HP: u.hp, BE: u.be, Busy: u.busy}
}

// stepRun reads a trace whose first phase is measured from start on.
func stepRun(trace report.Trace, start time.Duration) Run {
	const slice = report.Interval
	up := start + beforeStep
	down := up + duringStep
	run := steadyRun(trace, up+duringStep/2, down)
	run.Step = &StepRun{Peak: trace.Between(up, up+time.Second).P99, Recovery: duringStep, Return: afterStep}

	for at, calmSince := up, up; at < down; at += slice {
		if seen := trace.Between(at, at+slice); seen.P99 > 2*run.P99 || seen.P99 >= trace.Timeout {
			calmSince = at + slice
		} else if at+slice-calmSince >= time.Second {
			run.Step.Recovery = calmSince - up
			break
		}
	}
	before := useBetween(trace, start, up).be
	for at := down; at+2*slice <= down+afterStep; at += slice {
		if useBetween(trace, at, at+2*slice).be >= before*9/10 {
			run.Step.Return = at - down
			break
		}
	}
	return run
}
