package bench

import (
	"fmt"
	"slices"
	"strings"

	"gleaner.dev/gleaner/pkg/units"
)

// Service is the program whose latency is measured.
type Service string

// The services.
const (
	RPC   Service = "rpc"
	Redis Service = "redis"
)

// Batch is the best-effort work.
type Batch string

// The kinds of batch work.
const (
	Spinner  Batch = "spinner"
	Streamer Batch = "streamer"
	Jobs     Batch = "jobs"
	// JobMix is Jobs that come and go, with ordinary requests and limits.
	JobMix Batch = "job-mix"
)

// Placement says which QoS classes the pods have.
type Placement string

// The placements. The first word is the service's class, and "free" means that batch work has
// neither requests nor limits, and so is of the BestEffort class. Batch work is only labelled, but for TypicalPlaced.
const (
	BurstableFree  Placement = "burstable-free"
	Burstable      Placement = "burstable"
	GuaranteedFree Placement = "guaranteed-free"
	Guaranteed     Placement = "guaranteed"
	// Mixed is Guaranteed, with a Burstable HP pod that requests CPU and sleeps.
	Mixed Placement = "mixed"
	// MixedAwake is Mixed, but that pod serves a little load of its own.
	MixedAwake Placement = "mixed-awake"
	// MixedBurstable turns Mixed round: the measured service is the Burstable one, beside a busy
	// Guaranteed pod.
	MixedBurstable Placement = "mixed-burstable"
	// Typical has a Guaranteed service, two Burstable ones, and three small daemons.
	Typical     Placement = "typical"
	TypicalFree Placement = "typical-free"
	// TypicalPlaced has each contender run the Jobs as it is meant to be used. Gleaner's go through its rewrite and
	// its offers. An outside agent's are "free", since its own webhook would take their requests and limits away.
	TypicalPlaced Placement = "typical-placed"
)

// services returns the placement with the same HP pods, and batch work that requests CPU.
func (p Placement) services() Placement {
	if p == TypicalPlaced {
		return Typical
	}
	return Placement(strings.TrimSuffix(string(p), "-free"))
}

func (p Placement) typical() bool { return p.services() == Typical }

// free reports whether a contender's batch work has neither requests nor limits.
func (p Placement) free(c Contender) bool {
	return strings.HasSuffix(string(p), "-free") || p == TypicalPlaced && c.outside
}

// places reports whether a contender's batch work goes through Gleaner's rewrite.
func (p Placement) places(contender string) bool { return p == TypicalPlaced && contender == Gleaner }

// Load is the share of the node that the measured services need, or a change in it.
type Load string

// The loads.
const (
	Light Load = "20%"
	Heavy Load = "55%"
	// Step goes from 10% to 70% and back.
	Step Load = "step"
	// Wake goes from nothing to 20%, and is measured over its first second.
	Wake Load = "wake"
)

// All values of each dimension.
var (
	Services   = []Service{RPC, Redis}
	Batches    = []Batch{Spinner, Streamer, Jobs, JobMix}
	Placements = []Placement{
		TypicalPlaced, Typical, TypicalFree,
		BurstableFree, Burstable, GuaranteedFree, Guaranteed,
		Mixed, MixedAwake, MixedBurstable,
	}
	Loads = []Load{Light, Heavy, Step, Wake}
)

// Case is one cell of the matrix.
type Case struct {
	Service   Service   `json:"service"`
	Batch     Batch     `json:"batch"`
	Placement Placement `json:"placement"`
	Load      Load      `json:"load"`
}

func (c Case) String() string {
	return fmt.Sprintf("%s, %s, %s, %s", c.Placement, c.Service, c.Batch, c.Load)
}

// Matrix returns every combination. Without batches, each placement gets its usual one. The typical
// node takes steady loads only.
func Matrix(services []Service, batches []Batch, placements []Placement, loads []Load) []Case {
	var cases []Case
	for _, service := range services {
		for _, placement := range placements {
			for _, batch := range placement.batches(batches) {
				for _, load := range loads {
					if load.steady() || !placement.typical() {
						cases = append(cases, Case{service, batch, placement, load})
					}
				}
			}
		}
	}
	return cases
}

func (p Placement) batches(picked []Batch) []Batch {
	switch {
	case len(picked) > 0:
		return picked
	case p.typical():
		return []Batch{JobMix}
	}
	return []Batch{Spinner}
}

// ParseList reads names separated by commas, each of which must be among known.
func ParseList[T ~string](text string, known []T) ([]T, error) {
	var list []T
	for name := range strings.SplitSeq(text, ",") {
		if !slices.Contains(known, T(name)) {
			return nil, fmt.Errorf("%q is none of %v", name, known)
		}
		list = append(list, T(name))
	}
	return list, nil
}

func (l Load) steady() bool { return l == Light || l == Heavy }

// peak is the most of the node that the load needs.
func (l Load) peak() units.Percent {
	return map[Load]units.Percent{Light: 20, Heavy: 55, Step: 70, Wake: 20}[l]
}
