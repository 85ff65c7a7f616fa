package cost

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/test/rig"
)

// Case is one thing to measure.
type Case string

// The cases.
const (
	// Jobs has short BE Jobs run on an empty node.
	Jobs Case = "jobs"
	// Reacting times how soon a pod is put into the idle class.
	Reacting Case = "reaction"
	// Sleeping fills the node with pods that do nothing, half of them BE.
	Sleeping Case = "sleeping"
	// Dense has as many sleeping pods as the agent is designed for, all BE.
	Dense Case = "dense"
	// Busy fills the node with BE pods that work, each under a bound on its memory and a limit on the disk.
	Busy Case = "busy"
)

// Cases lists them all, in the order in which they run.
var Cases = []Case{Jobs, Reacting, Sleeping, Dense, Busy}

// ShortestTurn holds one of each piece of the agent's frequent work, such as its stats of containers.
const ShortestTurn = 10 * time.Second

// Options size a run. Start from [Defaults].
type Options struct {
	Cases []Case
	// Baseline, if set, is a git revision or an agent's program. It takes turns with the working tree's agent.
	Baseline string
	// Rounds is how many turns each agent has in each case.
	Rounds int
	// Turn is the length of one, and best a multiple of ShortestTurn. In the case Jobs, a turn lasts until so many
	// Jobs have come and gone.
	Turn time.Duration
	Jobs int
	// Labels and Annotations go on each BE pod, for agents that know them by other marks.
	Labels, Annotations map[string]string
	// Outsiders are measured beside the sleeping pods, with Gleaner gone.
	Outsiders []Outsider
}

// Defaults give each agent two minutes of each case, in which Go collects garbage at least once.
func Defaults() Options {
	return Options{Cases: []Case{Jobs, Reacting, Sleeping, Busy}, Rounds: 3, Turn: 40 * time.Second, Jobs: 100}
}

// Outsider is another agent.
type Outsider struct {
	Name string
	// Start returns once the agent is at work, with its process id as the node sees it.
	Start func() (pid int, stop func())
}

// Result is what a run found.
type Result struct {
	Reaction *Reaction    `json:"reaction,omitempty"`
	Cases    []Comparison `json:"cases"`
}

// Comparison is what the agents cost in one case.
type Comparison struct {
	Case      Case        `json:"case"`
	Title     string      `json:"title"`
	Gleaner   Footprint   `json:"gleaner"`
	Baseline  *Footprint  `json:"baseline,omitempty"`
	Outsiders []Footprint `json:"outsiders,omitempty"`
	// Tick is Gleaner's own timing of its ticks, in the case Dense.
	Tick *Latency `json:"tick,omitempty"`
}

// Run deploys Gleaner from the manifest, with InfluxDB, on a node without other pods, and measures the cases.
// It leaves the pods running.
func Run(r *rig.Rig, o Options) (result Result) {
	r.Helper()
	s := newStage(r, o)
	for _, c := range Cases {
		if !slices.Contains(o.Cases, c) {
			continue
		}
		r.Logf("measuring the cost in the case %q", c)
		switch c {
		case Jobs:
			result.Cases = append(result.Cases, s.jobs())
		case Reacting:
			result.Reaction = s.reaction()
		case Sleeping:
			result.Cases = append(result.Cases, s.sleeping())
		case Dense:
			result.Cases = append(result.Cases, s.dense())
		case Busy:
			result.Cases = append(result.Cases, s.busy())
		}
	}
	return result
}
