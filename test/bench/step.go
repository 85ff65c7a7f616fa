package bench

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

// phase is a stretch of a run at one load.
type phase struct {
	share  units.Percent
	length time.Duration
}

// The phases of a step. The last shows whether batch work has its CPU back in five seconds.
const beforeStep, duringStep, afterStep = 1500 * time.Millisecond, 3 * time.Second, 5500 * time.Millisecond

// Run is one measurement of a load that changes, which cannot be paired. Of a step, it describes the
// second half of the high phase.
type Run struct {
	report.Latency
	Use
	Step *StepRun `json:"step,omitempty"`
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
	text := fmt.Sprintf("p50 %.2f ms, p99 %.2f ms, lost %d, HP %.2f, BE %.2f, busy %.0f%%",
		inMilliseconds(r.P50), inMilliseconds(r.P99), r.Lost, r.HP, r.BE, r.Busy)
	if r.Step != nil {
		text += fmt.Sprintf(", peak %.2f ms, recovery %v, return %v",
			inMilliseconds(r.Step.Peak), r.Step.Recovery, r.Step.Return)
	}
	return text
}

// measureChange is one run of one contender.
func (s *stage) measureChange(c Contender) Run {
	defer s.startBatch(c)()
	s.direct(c.side)
	if s.Load == Wake {
		return s.measureWake(c)
	}
	agent := c.start(s.Rig)
	defer agent.stop()
	phases := []phase{{10, c.settle + beforeStep}, {Step.peak(), duringStep}, {10, afterStep}}
	return stepRun(s.load(agent.pod, phases...), c.settle)
}

// measureWake starts the client before the contender, which would else see that start as the service's work.
func (s *stage) measureWake(c Contender) Run {
	asleep := time.Second + c.settle*3/2 // The contender's start counts too.
	traced := make(chan report.Trace, 1)
	go func() {
		defer close(traced)
		traced <- s.load(nil, phase{0, asleep}, phase{Wake.peak(), time.Second})
	}()
	time.Sleep(time.Second)
	defer c.start(s.Rig).stop()
	trace, ok := <-traced
	s.Must(rig.Want(ok, "the load failed"))
	return steadyRun(trace, asleep, asleep+time.Second)
}

// load runs a client in the first service's pod.
func (s *stage) load(agent *rig.Pod, phases ...phase) report.Trace {
	service := s.members[0]
	rate := func(p phase) string { return fmt.Sprintf("%.1f", max(s.rate(service, p.share), 0.1)) }
	args := []string{
		"exec", service.pod.Name, "--",
		"workload", "load", "-target", "127.0.0.1", "-trace", "-timeout", report.Timeout.String(),
		"-redis", strconv.Itoa(s.redisServers(service)), "-rate", rate(phases[0]), "-for", phases[0].length.String(),
	}
	for _, p := range phases[1:] {
		args = append(args, "-then", rate(p)+":"+p.length.String())
	}
	for _, file := range s.usageFiles(agent) {
		args = append(args, "-usage", file)
	}
	var trace report.Trace
	s.Must(json.Unmarshal([]byte(s.Kube(args...)), &trace))
	return trace
}

// useBetween takes the readings nearest to two times.
func useBetween(trace report.Trace, from, to time.Duration) Use {
	nearest := func(at time.Duration) report.Reading {
		nearer := func(a, b report.Reading) int { return int((a.At - at).Abs() - (b.At - at).Abs()) }
		return slices.MinFunc(trace.Readings, nearer)
	}
	return useOver([]report.Sample{{From: nearest(from), To: nearest(to)}})
}

func steadyRun(trace report.Trace, from, to time.Duration) Run {
	return Run{Latency: trace.Between(from, to), Use: useBetween(trace, from, to)}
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
	before := useBetween(trace, start, up).BE
	for at := down; at+2*slice <= down+afterStep; at += slice {
		if useBetween(trace, at, at+2*slice).BE >= before*9/10 {
			run.Step.Return = at - down
			break
		}
	}
	return run
}
