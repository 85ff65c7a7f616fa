package bench

import (
	"fmt"
	"math"
	"slices"
	"time"

	"gleaner.dev/gleaner/test/workload/report"
)

// The sides that take turns beside the services.
const (
	batchSide report.Side = "batch"
	floorSide report.Side = "floor"
	aloneSide report.Side = "alone"
)

const (
	// unpairedTurns is how long a contender's side runs by itself, before the sides take turns.
	unpairedTurns = 6
	// perLook is how long the sides take turns between two looks at the intervals.
	perLook = 15 * time.Second
)

// Comparison is a contender beside the floor and the services alone, in turns under one unbroken load.
type Comparison struct {
	Cycles int `json:"cycles"`
	// Use is that of the contender's turns. Unpaired is from before the sides took turns: if that has
	// changed what an agent decides, the two differ.
	Use      Use             `json:"use"`
	Unpaired Use             `json:"unpaired_use"`
	Services []ServiceResult `json:"services"`
}

// ServiceResult is what one service saw.
type ServiceResult struct {
	Name string `json:"name"`
	Side
	// Floor is nil where the floor cannot take turns.
	Floor *Baseline `json:"floor,omitempty"`
	Alone Baseline  `json:"alone"`
}

// Side is a service's figures over the turns of one side.
type Side struct {
	// Overall is of all requests together. One stall of the machine can set its tail.
	Overall report.Latency `json:"overall"`
	// P99 and Wait are trimmed geometric means over the turns. Wait is the time that the service's threads
	// spent on a run queue, for each request.
	P99  time.Duration `json:"p99_ns"`
	Wait time.Duration `json:"run_queue_wait_ns"`
}

// Baseline is another side, and the contender's figures over its figures, cycle by cycle.
type Baseline struct {
	Side
	P99Ratio  Ratio `json:"p99_ratio"`
	WaitRatio Ratio `json:"run_queue_wait_ratio"`
}

// best returns the floor, or else the service alone.
func (r ServiceResult) best() Baseline {
	if r.Floor != nil {
		return *r.Floor
	}
	return r.Alone
}

func (c *Comparison) String() string {
	text := fmt.Sprintf("%d cycles, HP %.2f, BE %.2f (unpaired %.2f), busy %.0f%%",
		c.Cycles, c.Use.HP, c.Use.BE, c.Unpaired.BE, c.Use.Busy)
	for _, s := range c.Services {
		text += fmt.Sprintf("; %s %v ×", s.Name, s.best().P99Ratio)
	}
	return text
}

// compare goes on until the intervals decide, or the time is up.
func (s *stage) compare(c Contender) *Comparison {
	agent, stopBatch := s.start(c)
	defer func() {
		stopBatch()
		s.script.Usage = s.usageFiles(nil)
		time.Sleep((s.direct(aloneSide) + 1).Start().Sub(s.now())) // The agent's cgroup is read until then.
		agent.stop()
	}()
	s.script.Usage = s.usageFiles(agent.pod)
	time.Sleep(c.settle)
	result := &Comparison{Unpaired: useOver(s.samples(s.members[0], s.direct(c.side), unpairedTurns))}

	sides := []report.Side{c.side, aloneSide}
	if c.side == batchSide && (s.floor.hidden || c.Name == Plain) {
		sides = append(sides, floorSide)
	}
	s.direct(sides...)
	measured := slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return !m.measured })
	turns := make([][]report.Sample, len(measured))
	for left := s.Limit; left >= time.Second && (result.Cycles == 0 || !result.decided(s.Placement, c)); left -= perLook {
		// A look is work, and always falls on the same side. So the cycle that it is in does not count.
		first := s.script.Cycle(report.TurnAt(s.now())) + report.Turn(len(sides))
		cycles := max(int(min(left, perLook)/report.TurnLength)/len(sides), 2)
		result.Cycles, result.Services = result.Cycles+cycles, nil
		for i, m := range measured {
			turns[i] = append(turns[i], s.samples(m, first, cycles*len(sides))...)
			result.Services = append(result.Services, serviceResult(m.name, len(sides), turns[i]))
		}
	}
	result.Use = useOver(turnsOf(0, len(sides), turns[0]))
	return result
}

// start starts the batch work first where it can: an outside agent's quota may leave a pod no CPU to start with.
func (s *stage) start(c Contender) (agent running, stopBatch func()) {
	if s.Placement.places(c.Name) {
		agent = deployPlacement(s.Rig)
		stopBatch = s.startBatch(c)
		s.direct(c.side)
		return agent, stopBatch
	}
	stopBatch = s.startBatch(c)
	s.direct(c.side)
	return c.start(s.Rig), stopBatch
}

// turnsOf picks one side's samples out of whole cycles.
func turnsOf(side, sides int, samples []report.Sample) []report.Sample {
	var picked []report.Sample
	for cycle := range slices.Chunk(samples, sides) {
		picked = append(picked, cycle[side])
	}
	return picked
}

// serviceResult reads cycles of the contender, alone and, if there are three sides, the floor.
func serviceResult(name string, sides int, samples []report.Sample) ServiceResult {
	own := seriesOf(turnsOf(0, sides, samples))
	against := func(side int) Baseline {
		other := seriesOf(turnsOf(side, sides, samples))
		return Baseline{other.Side, ratioOf(own.p99s, other.p99s), ratioOf(own.waits, other.waits)}
	}
	result := ServiceResult{Name: name, Side: own.Side, Alone: against(1)}
	if sides == 3 {
		result.Floor = new(against(2))
	}
	return result
}

// series is one side's figures, and those of each of its turns in nanoseconds.
type series struct {
	Side
	p99s, waits []float64
}

func seriesOf(turns []report.Sample) series {
	var s series
	var all []time.Duration
	for _, turn := range turns {
		all = append(all, turn.Took...)
		// A logarithm needs more than 0, which a turn without requests would give.
		s.p99s = append(s.p99s, float64(max(report.Summarize(turn.Took, report.Timeout).P99, 1)))
		s.waits = append(s.waits, float64(max(turn.Waited, 1))/float64(max(len(turn.Took), 1)))
	}
	s.Side = Side{report.Summarize(all, report.Timeout), meanTime(s.p99s), meanTime(s.waits)}
	return s
}

func meanTime(nanoseconds []float64) time.Duration {
	return time.Duration(math.Round(meanOf(nanoseconds).value()))
}
