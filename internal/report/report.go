package report

import (
	"slices"
	"time"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// mostLosses keeps the list to a screen. The namespaces count them all.
const mostLosses = 10

// Report is the answer of `gleaner report`.
type Report struct {
	Nodes []Node `json:"nodes"`
	// CPU and Memory are of the nodes where each is measured.
	CPU    Total[units.Millicores] `json:"cpuMillicores"`
	Memory Total[units.Bytes]      `json:"memoryBytes"`
	// Namespaces counts from when each node's agent started. Since is the first of those times, and AllSince the last.
	Namespaces stats.Accounts `json:"namespaces"`
	Since      time.Time      `json:"since,omitzero"`
	AllSince   time.Time      `json:"allSince,omitzero"`
	// Losses holds the latest evictions and kills, the latest first.
	Losses []Loss `json:"losses"`
}

// Node has either a capacity, or an error that says why not.
type Node struct {
	Name string `json:"name"`
	Mode string `json:"mode,omitempty"`
	*stats.Capacity
	Error string `json:"error,omitempty"`
}

// Total is one resource of some nodes.
type Total[T ~int64] struct {
	Nodes       int `json:"nodes"`
	Allocatable T   `json:"allocatable"`
	Requested   T   `json:"requested"`
	Used        T   `json:"used"`
	Reclaimable T   `json:"reclaimable"`
	// Booked is the part of Reclaimable that requests keep from the scheduler.
	Booked T `json:"booked"`
	// These are those two, in nodes of the mean size.
	ReclaimableNodes float64 `json:"reclaimableNodes"`
	BookedNodes      float64 `json:"bookedNodes"`
}

func (t *Total[T]) add(allocatable, requested, used, reclaimable T) {
	t.Nodes++
	t.Allocatable += allocatable
	t.Requested += requested
	t.Used += used
	t.Reclaimable += reclaimable
	unrequested := max(allocatable-requested, 0)
	t.Booked += max(reclaimable-unrequested, 0)

	meanNode := float64(max(t.Allocatable, 1)) / float64(t.Nodes)
	t.ReclaimableNodes = float64(t.Reclaimable) / meanNode
	t.BookedNodes = float64(t.Booked) / meanNode
}

// Loss is the end of a BE pod at the agent's hands.
type Loss struct {
	Node string `json:"node"`
	// How is "evicted" or "killed".
	How string `json:"how"`
	stats.Eviction
}

// Of keeps the order of the answers.
func Of(answers []fleet.Answer) Report {
	r := Report{Namespaces: stats.Accounts{}, Losses: []Loss{}}
	for _, answer := range answers {
		node := Node{Name: answer.Node, Error: answer.Error}
		if s := answer.Status; s != nil {
			node.Mode = s.Mode
			node.Capacity = s.Cluster.Capacity
			if node.Capacity == nil {
				node.Error = whyNoFigures(s)
			}
			r.add(answer.Node, s)
		}
		r.Nodes = append(r.Nodes, node)
	}
	slices.SortStableFunc(r.Losses, func(a, b Loss) int { return b.Time.Compare(a.Time) })
	r.Losses = r.Losses[:min(len(r.Losses), mostLosses)]
	return r
}

func whyNoFigures(s *stats.Status) string {
	if s.Time.Sub(s.Since) < stats.Settle {
		return "the agent has just started, and has no figures yet"
	}
	return "the agent has not measured the node's load: see `gleaner status` for the node"
}

func (r *Report) add(node string, s *stats.Status) {
	if c := s.Cluster.Capacity; c != nil {
		r.CPU.add(c.CPU, c.RequestedCPU, c.UsedCPU, c.ReclaimableCPU)
		if c.MemoryMeasured {
			r.Memory.add(c.Memory, c.RequestedMemory, c.UsedMemory, c.ReclaimableMemory)
		}
	}
	if r.Since.IsZero() || s.Since.Before(r.Since) {
		r.Since = s.Since
	}
	if s.Since.After(r.AllSince) {
		r.AllSince = s.Since
	}
	for _, use := range s.Totals {
		r.Namespaces.Add(use)
	}
	for _, eviction := range s.Cluster.LastEvictions {
		r.Losses = append(r.Losses, Loss{node, "evicted", eviction})
	}
	for _, part := range s.Parts {
		for _, kill := range part.Kills {
			r.Losses = append(r.Losses, Loss{node, "killed", kill})
		}
	}
}
