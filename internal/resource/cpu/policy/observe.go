package policy

import (
	"slices"
	"time"

	"k8s.io/utils/cpuset"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// Where other work takes crowded of the pool, it may starve BE pods, and HP pods wait for each other.
	crowded units.Percent = 85
	// BusySystem is a use outside pods below which no daemon is short of CPU, on a node of any size.
	BusySystem units.Millicores = 300
	// Noticeable is the least use of BE work that can keep anybody waiting.
	Noticeable units.Millicores = 50
)

// Reading is what the kernel's counters show of a tick.
type Reading struct {
	Elapsed time.Duration
	Node    units.Millicores
	// CPUs is empty if the load is unknown, and Pool, the CPUs that BE containers share, if that is.
	CPUs []units.Load
	Pool cpuset.CPUSet
	// InPods is the use of all pods, and Exclusive that of BE containers outside the pool.
	InPods, Exclusive units.Millicores
	InPodsKnown       bool
	// Ended is the use of BE pods that have gone since the last reading.
	Ended   units.Millicores
	Classes Classes
	// Guarded is set unless the operator has switched the guard for mixed nodes off.
	Guarded bool
	// Pods is taken over by the observation. Where it is Guessed, Runnable says only that a pod may have work.
	Pods     []Pod
	Services []Service
	// Daemons is needed only while more than BusySystem runs outside pods.
	Daemons []Daemons
}

// Daemons is a cgroup beside kubepods. Against it, BE pods run with the weight of all pods.
type Daemons struct {
	Use                units.Millicores
	Weight, PodsWeight cgroups.Weight
}

// squeezed reports whether the cgroup may want more than it gets on a full node. Its weight assures it of about 2.5 CPUs
// on a large node with cgroup v2, and of under one with v1. Daemons with few threads get as little as half of that.
func (d Daemons) squeezed(node units.Millicores) bool {
	assured := node * units.Millicores(d.Weight) / units.Millicores(d.Weight+d.PodsWeight)
	return d.Use > assured/2
}

// Observe works out who took how much of the CPUs. The load is nil if it is unknown.
func Observe(r Reading) (Observation, *stats.Load) {
	seen := Observation{Elapsed: r.Elapsed, Node: r.Node, Measured: len(r.CPUs) > 0, Pods: r.Pods, Services: r.Services}
	if !seen.Measured {
		return seen, nil
	}
	var busy, stolen, poolTaken units.Millicores
	be := r.Ended
	for _, pod := range r.Pods {
		be += pod.Use
	}
	for _, load := range r.CPUs {
		busy, stolen = busy+load.Busy, stolen+load.Stolen
		if !load.Isolated && (r.Pool.IsEmpty() || r.Pool.Contains(load.ID)) {
			seen.Pool, poolTaken = seen.Pool+units.Core, poolTaken+load.Busy+load.Stolen
		}
	}
	seen.Others = max(poolTaken-(be-r.Exclusive), 0)
	for i, pod := range r.Pods {
		seen.Pods[i].Runnable = pod.Runnable && (!pod.Guessed || Crowded(seen.Others, seen.Pool))
	}

	// The kernel counts for cgroups and for CPUs in different ways, so the parts are fitted into the whole.
	be, inPods := min(be, busy), busy
	if r.InPodsKnown {
		inPods = min(max(r.InPods, be), busy)
	}
	squeezed := slices.ContainsFunc(r.Daemons, func(d Daemons) bool { return d.squeezed(r.Node) })
	seen.Unprotected = !r.InPodsKnown || squeezed || r.Classes.outranking() || !r.Guarded && r.Classes.Borrowing()
	whole := units.Millicores(len(r.CPUs)) * units.Core
	return seen, &stats.Load{
		Total: busy.PercentOf(whole), BE: be.PercentOf(whole), HP: (inPods - be).PercentOf(whole),
		System: (busy - inPods).PercentOf(whole), Stolen: stolen.PercentOf(whole),
	}
}

// Crowded reports whether a use leaves little of a pool.
func Crowded(use, pool units.Millicores) bool { return use >= crowded.Of(pool) }

// MaySkipSleepers reports whether the node is too empty to starve a BE pod that wakes, which would hide it.
func MaySkipSleepers(cpus []units.Load, pool units.Millicores) bool {
	var taken units.Millicores
	for _, load := range cpus {
		taken += load.Busy + load.Stolen
	}
	return len(cpus) > 0 && !Crowded(taken, pool)
}

// HeedsPressure reports whether HP pods' pressure can be BE work's doing. Where other work fills the
// CPUs, they wait for each other, and the load cuts BE work anyway.
func HeedsPressure(seen Observation, last Plan) bool {
	busy := last.Feedback.Capped || slices.ContainsFunc(seen.Pods, func(p Pod) bool { return p.Use >= Noticeable })
	return busy && seen.Measured && !Crowded(seen.Others, seen.Pool)
}
