package bench

import (
	"runtime"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/bench/cost"
	"gleaner.dev/gleaner/test/rig"
)

// Plan is what to measure.
type Plan struct {
	Trials []Trial
	// Limit ends a comparison whose intervals have not decided its targets by then.
	Limit time.Duration
	// Rounds is how often each contender takes a load that changes.
	Rounds int
	BE, HP Marks
	// BERequest, if not 0, is what batch work requests where it requests CPU.
	BERequest units.Millicores
	// Feedback adds the scenario in which only the SLO can tell that BE work does harm.
	Feedback bool
	// Cost, if set, adds what Gleaner and the outside agents among Added cost, and Gleaner's reaction time.
	Cost  *cost.Options
	Added []Contender
	// MemoryTrials, if not 0, adds the cases of memory, with so many trials of each growth.
	MemoryTrials int
	// LargeMemoryTrials does the same for a node of 16 GiB.
	LargeMemoryTrials int
	// Disk adds the cases of the disk.
	Disk bool
	// BookedOut adds placement on a node that is booked out.
	BookedOut bool
}

type bench struct {
	*rig.Rig
	Plan
	floor floor
	redis string
}

// Measure carries out a plan. It hands over the results so far after each case.
func Measure(r *rig.Rig, plan Plan, progress func(Results)) Results {
	b := &bench{Rig: r, Plan: plan}
	results := Results{Machine: describeMachine(r)}
	if len(plan.Trials) > 0 {
		b.floor = b.startFloor()
		s := b.setUp(plan.Trials[0].Case)
		for _, trial := range plan.Trials {
			s = s.changeTo(trial.Case)
			results.Cells = append(results.Cells, s.try(trial.Contenders))
			progress(results)
		}
		s.tearDown()
		b.floor.stop()
	}
	if plan.Feedback {
		results.Feedback = measureFeedback(r)
		progress(results)
	}
	if plan.MemoryTrials > 0 {
		results.Memory = measureMemory(r, plan.MemoryTrials)
	}
	if plan.LargeMemoryTrials > 0 {
		results.LargeMemory = measureLargeMemory(r, plan.LargeMemoryTrials)
	}
	if plan.Disk {
		results.Disk = measureDisk(r, plan.Rounds)
	}
	if plan.BookedOut {
		results.BookedOut = measureBookedOut(r, plan.Rounds)
	}
	if plan.Cost != nil {
		results.Cost = measureCost(r, plan)
	}
	return results
}

func (s *stage) try(contenders []Contender) Cell {
	cell := Cell{Case: s.Case, Entries: make([]Entry, len(contenders))}
	if s.Load.steady() {
		for i, c := range contenders {
			cell.Entries[i] = Entry{Name: c.Name, Outside: c.outside, Comparison: s.compare(c)}
			s.Logf("%v; %s: %v", s.Case, c.Name, cell.Entries[i].Comparison)
		}
		return cell
	}
	for round := range s.Rounds {
		for turn := range contenders {
			i := (turn + round) % len(contenders) // No contender is always first, or last.
			run := s.measureChange(contenders[i])
			cell.Entries[i] = Entry{Name: contenders[i].Name, Runs: append(cell.Entries[i].Runs, run)}
			s.Logf("%v; round %d; %s: %v", s.Case, round+1, contenders[i].Name, run)
		}
	}
	return cell
}

func describeMachine(r *rig.Rig) Machine {
	return Machine{
		Kind:      string(r.Kind),
		CPUs:      r.CPUs,
		Arch:      runtime.GOARCH,
		Cgroups:   r.Pick("v1", "v2"),
		Kernel:    strings.TrimSpace(r.Sh("uname -r")),
		Processor: strings.TrimSpace(r.Sh(`sed -n 's/^model name[^:]*: //p' /proc/cpuinfo | head -n 1`)),
	}
}

func (b *bench) redisImage() string {
	if b.redis == "" {
		var err error
		b.redis, err = b.LoadRedis(b.Ctx)
		b.Must(err)
	}
	return b.redis
}
