package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// Cause is why a BE pod lost its work.
type Cause string

// These are the causes.
const (
	Killed           Cause = "killed"
	EvictedForMemory Cause = "evicted for memory"
	EvictedForCPU    Cause = "evicted for CPU"
	EvictedByKubelet Cause = "evicted by the kubelet"
	Preempted        Cause = "preempted"
	Drained          Cause = "drained"
)

// Loss is a count of pods, and the CPU time that they had used.
type Loss struct {
	Pods int
	Work units.CPUSeconds
}

// Outcome is what became of a fleet's pods.
type Outcome struct {
	NodeTime time.Duration
	// Services counts those that were placed. Waited counts those that had to wait, and would not have without BE pods.
	Services, Waited int
	LongestWait      time.Duration

	Placed, Completed int
	// Stacked counts the pods that went beside one of their own Job.
	Stacked int
	// Unguarded counts the pods placed on a node whose agent had been dead for over 30 s.
	Unguarded, AgentDeaths int
	// Overdrawn counts the times that a Node was left with less of an offer than its pods ask for.
	Overdrawn int
	Lost      map[Cause]Loss

	CPU    Use[units.CPUSeconds]
	Memory Use[units.ByteSeconds]
	// Writes counts those of all agents to their Nodes.
	Writes int
}

// Use is what the fleet had of a resource over time, and what services and BE pods used of it.
type Use[T ~float64] struct{ All, Services, BE T }

// Full returns the share that services and BE pods used together.
func (u Use[T]) Full() units.Percent { return units.Percent(100 * (u.Services + u.BE) / u.All) }

func (u Use[T]) String() string {
	return fmt.Sprintf("%.1f%% full (services %.1f%%, BE %.1f%%)", float64(u.Full()), 100*u.Services/u.All, 100*u.BE/u.All)
}

// LostWork returns the share of BE pods' CPU time that was lost, to any cause.
func (o Outcome) LostWork() units.Percent {
	var sum units.CPUSeconds
	for _, cause := range slices.Sorted(maps.Keys(o.Lost)) {
		sum += o.Lost[cause].Work
	}
	return units.Percent(100 * sum / o.CPU.BE)
}

// WritesPerHour is that of one agent.
func (o Outcome) WritesPerHour() float64 { return float64(o.Writes) / o.NodeTime.Hours() }

func (o Outcome) String() string {
	lines := []string{
		fmt.Sprintf("%d services placed; %d waited for a BE pod, for up to %v", o.Services, o.Waited, o.LongestWait),
		fmt.Sprintf("%d BE pods placed, %d beside one of their Job; %d completed", o.Placed, o.Stacked, o.Completed),
		fmt.Sprintf("%d agents died; %d pods were placed without one", o.AgentDeaths, o.Unguarded),
		fmt.Sprintf("CPU %v; memory %v", o.CPU, o.Memory),
		fmt.Sprintf("%.1f writes to each Node an hour", o.WritesPerHour()),
		fmt.Sprintf("%.2f%% of %.0f BE core-hours lost", float64(o.LostWork()), o.CPU.BE/3600),
	}
	for _, cause := range slices.Sorted(maps.Keys(o.Lost)) {
		loss := o.Lost[cause]
		lines = append(lines, fmt.Sprintf("  %s: %d pods, %.2f%%", cause, loss.Pods, 100*loss.Work/o.CPU.BE))
	}
	return strings.Join(lines, "\n")
}
