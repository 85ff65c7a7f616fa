package bench

import (
	"fmt"
	"slices"
	"time"

	"gleaner.dev/gleaner/test/bench/cost"
)

// Results is all that a benchmark measured.
type Results struct {
	Machine  Machine       `json:"machine"`
	Length   time.Duration `json:"run_ns"`
	Cells    []Cell        `json:"cells"`
	Feedback *Feedback     `json:"feedback,omitempty"`
	Cost     *cost.Result  `json:"cost,omitempty"`
}

// Machine is the node that was measured.
type Machine struct {
	Kind      string `json:"kind"`
	CPUs      int    `json:"cpus"`
	Processor string `json:"processor"`
	Arch      string `json:"arch"`
	Kernel    string `json:"kernel"`
	Cgroups   string `json:"cgroups"`
}

func (m Machine) String() string {
	return fmt.Sprintf("%s node, %d CPUs (%s, %s), Linux %s, cgroup %s", m.Kind, m.CPUs, m.Processor, m.Arch, m.Kernel, m.Cgroups)
}

// Cell is the results of one case.
type Cell struct {
	Case
	Entries []Entry `json:"contenders"`
}

// Entry is one contender's runs, one for each round.
type Entry struct {
	Name string `json:"name"`
	Runs []Run  `json:"runs"`
}

func (c Cell) entry(name string) (Entry, bool) {
	i := slices.IndexFunc(c.Entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		return Entry{}, false
	}
	return c.Entries[i], true
}

// spread is the median and range of some values.
type spread struct{ median, low, high float64 }

func spreadOf(values []float64) spread {
	sorted := slices.Sorted(slices.Values(values))
	n := len(sorted)
	return spread{(sorted[(n-1)/2] + sorted[n/2]) / 2, sorted[0], sorted[n-1]}
}

func (e Entry) spread(of func(Run) float64) spread {
	var values []float64
	for _, run := range e.Runs {
		values = append(values, of(run))
	}
	return spreadOf(values)
}

// against divides each round's p99 by the same round's of another contender.
func (c Cell) against(e Entry, name string) (spread, bool) {
	other, ok := c.entry(name)
	if !ok {
		return spread{}, false
	}
	var ratios []float64
	for round, run := range e.Runs {
		ratios = append(ratios, p99(run)/p99(other.Runs[round]))
	}
	return spreadOf(ratios), true
}

func p50(r Run) float64     { return inMilliseconds(r.P50) }
func p99(r Run) float64     { return inMilliseconds(r.P99) }
func p999(r Run) float64    { return inMilliseconds(r.P999) }
func lost(r Run) float64    { return 100 * float64(r.Lost) / float64(r.Sent) }
func beCores(r Run) float64 { return float64(r.BE) }
func busy(r Run) float64    { return float64(r.Busy) }

// short gives about three digits.
func short(value float64) string {
	switch {
	case value >= 100 || value == 0:
		return fmt.Sprintf("%.0f", value)
	case value >= 10:
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.2f", value)
}

func (s spread) String() string {
	if short(s.low) == short(s.high) {
		return short(s.median)
	}
	return fmt.Sprintf("%s (%s–%s)", short(s.median), short(s.low), short(s.high))
}
