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
	// crowded is the share of the pool from which other work may starve BE pods, and HP pods wait for each other.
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
	// CPUs is empty if the load is unknown.
	CPUs []units.Load
	// Pool is the CPUs that BE containers share, or empty if that is unknown.
	Pool cpuset.CPUSet
	// InPods is the use of all pods. It means nothing without InPodsKnown.
	InPods      units.Millicores
	InPodsKnown bool
	// Exclusive is the use of BE containers outside the pool.
	Exclusive units.Millicores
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

// mayLackCPU reports whether the cgroup may want more than it gets on a full node. Its weight assures it of about 2.5
// CPUs on a large node with cgroup v2, and of under one with v1. Daemons with few threads get as little as half of
// that.
func (d Daemons) mayLackCPU(node units.Millicores) bool {
	assured := node * units.Millicores(d.Weight) / units.Millicores(d.Weight+d.PodsWeight)
	withFewThreads := assured / 2
	return d.Use > withFewThreads
}

// Observe works out who took how much of the CPUs. The load is nil if it is unknown.
func Observe(r Reading) (Observation, *stats.Load) {
	seen := Observation{Elapsed: r.Elapsed, Node: r.Node, Pods: r.Pods, Services: r.Services}
	if len(r.CPUs) == 0 {
		return seen, nil
	}
	seen.Measured = true
	seen.Unprotected = r.unprotected()

	be := r.Ended + sumUse(r.Pods)
	beInPool := be - r.Exclusive
	pool, takenOfPool := r.pool()
	seen.Pool = pool
	seen.Others = max(takenOfPool-beInPool, 0)

	// Only a crowded node can starve a pod, so elsewhere a guess that it waits is dropped.
	if !Crowded(seen.Others, seen.Pool) {
		for i, pod := range seen.Pods {
			seen.Pods[i].Runnable = pod.Runnable && !pod.Guessed
		}
	}
	return seen, r.load(be)
}

func sumUse(pods []Pod) (sum units.Millicores) {
	for _, pod := range pods {
		sum += pod.Use
	}
	return sum
}

// pool returns the size of the CPUs that BE work may run on, and what all work and a hypervisor took of them.
func (r Reading) pool() (size, taken units.Millicores) {
	for _, cpu := range r.CPUs {
		shared := r.Pool.IsEmpty() || r.Pool.Contains(cpu.ID)
		if shared && !cpu.Isolated {
			size += units.Core
			taken += cpu.Busy + cpu.Stolen
		}
	}
	return size, taken
}

// unprotected reports whether BE work may hold up other work in spite of its priority.
func (r Reading) unprotected() bool {
	daemonsLackCPU := slices.ContainsFunc(r.Daemons, func(d Daemons) bool { return d.mayLackCPU(r.Node) })
	borrowsUnguarded := r.Classes.Borrowing() && !r.Guarded
	return !r.InPodsKnown || daemonsLackCPU || borrowsUnguarded || r.Classes.outranking()
}

// load divides the CPUs' time among BE pods, HP pods and the system. The kernel counts for cgroups and for CPUs in
// different ways, so each part is fitted into the next larger one.
func (r Reading) load(be units.Millicores) *stats.Load {
	var busy, stolen units.Millicores
	for _, cpu := range r.CPUs {
		busy += cpu.Busy
		stolen += cpu.Stolen
	}
	be = min(be, busy)
	inPods := busy
	if r.InPodsKnown {
		inPods = min(max(r.InPods, be), busy)
	}
	whole := units.Millicores(len(r.CPUs)) * units.Core
	return &stats.Load{
		Total:  busy.PercentOf(whole),
		BE:     be.PercentOf(whole),
		HP:     (inPods - be).PercentOf(whole),
		System: (busy - inPods).PercentOf(whole),
		Stolen: stolen.PercentOf(whole),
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
	beRuns := slices.ContainsFunc(seen.Pods, func(p Pod) bool { return p.Use >= Noticeable })
	beMayBeTheCause := beRuns || last.Feedback.Capped
	return beMayBeTheCause && seen.Measured && !Crowded(seen.Others, seen.Pool)
}
