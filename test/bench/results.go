package bench

import (
	"fmt"
	"slices"
	"time"

	"gleaner.dev/gleaner/test/bench/cost"
)

// Results is all that a benchmark measured.
type Results struct {
	Machine     Machine      `json:"machine"`
	Cells       []Cell       `json:"cells"`
	Feedback    *Feedback    `json:"feedback,omitempty"`
	Memory      *Memory      `json:"memory,omitempty"`
	LargeMemory *LargeMemory `json:"largeMemory,omitempty"`
	Disk        *DiskResults `json:"disk,omitempty"`
	BookedOut   *BookedOut   `json:"bookedOut,omitempty"`
	Cost        *cost.Result `json:"cost,omitempty"`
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
	return fmt.Sprintf("%s node, %d CPUs (%s, %s), Linux %s, cgroup %s",
		m.Kind, m.CPUs, m.Processor, m.Arch, m.Kernel, m.Cgroups)
}

// Cell is the results of one case.
type Cell struct {
	Case
	Entries []Entry `json:"contenders"`
}

// Entry is one contender's results: a comparison at a steady load, and else a run for each round.
type Entry struct {
	Name string `json:"name"`
	Runs []Run  `json:"runs,omitempty"`
	// Outside is set for an agent that is not ours.
	Outside bool `json:"outside,omitempty"`
	*Comparison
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

func spreadOver[T any](items []T, of func(T) float64) spread {
	var values []float64
	for _, item := range items {
		values = append(values, of(item))
	}
	return spreadOf(values)
}

func (e Entry) spread(of func(Run) float64) spread { return spreadOver(e.Runs, of) }

func inMilliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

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
