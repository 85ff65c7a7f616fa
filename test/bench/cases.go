package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/cpu"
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
)

// Placement says which QoS classes the pods have.
type Placement string

// The placements. The first word is the service's class, and "free" means that batch work requests nothing.
const (
	BurstableFree  Placement = "burstable-free"
	Burstable      Placement = "burstable"
	GuaranteedFree Placement = "guaranteed-free"
	Guaranteed     Placement = "guaranteed"
	// Mixed is Guaranteed, with a Burstable HP pod that requests CPU and sleeps.
	Mixed Placement = "mixed"
	// MixedAwake is Mixed, but that pod serves a little load of its own.
	MixedAwake Placement = "mixed-awake"
	// MixedBurstable turns Mixed round: the measured service is the Burstable one, beside a Guaranteed
	// pod that uses all it requests.
	MixedBurstable Placement = "mixed-burstable"
)

func (p Placement) mixed() bool { return p == Mixed || p == MixedAwake || p == MixedBurstable }

// Load is the share of the node that the service needs, or a change in it.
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
	Batches    = []Batch{Spinner, Streamer, Jobs}
	Placements = []Placement{BurstableFree, Burstable, GuaranteedFree, Guaranteed, Mixed, MixedAwake, MixedBurstable}
	Loads      = []Load{Light, Heavy, Step, Wake}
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

// DefaultCases fit a quarter of an hour.
func DefaultCases() []Case {
	return append(Matrix([]Service{RPC}, []Batch{Spinner}, Placements[:5], []Load{Heavy}), Case{Redis, Streamer, Burstable, Heavy}, Case{RPC, Spinner, Burstable, Step})
}

// Matrix returns every combination.
func Matrix(services []Service, batches []Batch, placements []Placement, loads []Load) []Case {
	var cases []Case
	for _, service := range services {
		for _, batch := range batches {
			for _, placement := range placements {
				for _, load := range loads {
					cases = append(cases, Case{service, batch, placement, load})
				}
			}
		}
	}
	return cases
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

// phase is a stretch of a run at one load.
type phase struct {
	share  cpu.Percent
	length time.Duration
}

// The phases of a step. The last shows whether batch work has its CPU back in five seconds.
const beforeStep, duringStep, afterStep = 1500 * time.Millisecond, 3 * time.Second, 5500 * time.Millisecond

func (l Load) phases(length time.Duration) []phase {
	switch l {
	case Step:
		return []phase{{10, beforeStep}, {70, duringStep}, {10, afterStep}}
	case Wake:
		return []phase{{0, 0}, {20, time.Second}}
	case Light:
		return []phase{{20, length}}
	}
	return []phase{{55, length}}
}
