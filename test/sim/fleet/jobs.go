package fleet

import (
	"fmt"
	"slices"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// queued is how many Jobs always have pods waiting. One that has waited for givesUp goes elsewhere.
	queued, givesUp = 20, time.Hour
	teams           = 8
	// One pod in leaksOneIn slowly grows to as much as four times its ask.
	leaksOneIn = 100
	jobGrace   = 30 * time.Second
)

// JobMix describes the queue.
type JobMix struct {
	// A pod asks for 50m to Largest of CPU, and 1 to 8 GiB for each core.
	Largest units.Millicores
	// One Job in OverrunsOneIn uses up to four times the memory that it asks for.
	OverrunsOneIn int
}

// UsualJobs fill some nodes by CPU, some by memory and some by pod slots.
var UsualJobs = JobMix{Largest: 8 * units.Core, OverrunsOneIn: 8}

// job has pods that are all alike. Each that is lost is made again, and starts from nothing.
type job struct {
	namespace string
	created   time.Duration
	// cpu and memory are what a pod asks for, and wants and holds what it uses.
	cpu, wants    units.Millicores
	memory, holds units.Bytes
	growsFor      time.Duration
	// work is the CPU time that a pod needs.
	work    units.CPUSeconds
	pending int
	// placed counts its pods on each node.
	placed map[*node]int
}

func (f *fleet) fillQueue() {
	f.jobs = slices.DeleteFunc(f.jobs, func(j *job) bool {
		if f.now-j.created >= givesUp {
			j.pending = 0
		}
		return j.pending == 0
	})
	for len(f.jobs) < queued {
		f.jobs = append(f.jobs, f.newJob())
	}
}

func (f *fleet) newJob() *job {
	j := &job{
		namespace: fmt.Sprint("team-", f.random.IntN(teams)),
		created:   f.now,
		placed:    map[*node]int{},
		cpu:       between(f, 50, f.Jobs.Largest),
		growsFor:  between(f, time.Second, 2*time.Minute),
		pending:   int(between(f, 1.0, 64)),
	}
	j.memory = between(f, units.GiB, 8*units.GiB).Times(float64(j.cpu) / float64(units.Core))
	j.wants = between[units.Percent](f, 70, 120).Of(j.cpu)
	j.holds = j.memory.Share(between[units.Percent](f, 60, 100))
	if f.oneIn(f.Jobs.OverrunsOneIn) {
		j.holds = j.memory.Times(between(f, 1.2, 4))
	}
	j.work = cpuTime(j.wants, between(f, 2*time.Minute, 4*time.Hour))
	return j
}

func (f *fleet) newPodOf(j *job) *pod {
	p := f.newPod(j.namespace, podtracker.BE)
	p.job = j
	p.memory = j.holds
	p.growsFor = j.growsFor
	p.object.BatchCPU, p.object.BatchMemory = j.cpu, j.memory
	if f.has(SlotOffers) {
		p.object.BatchPods = 1
	}
	if f.oneIn(leaksOneIn) {
		p.memory = j.memory.Times(between(f, 1.2, 4))
		p.growsFor = between(f, 5*time.Minute, time.Hour)
	}
	return p
}

// retry puts a lost pod's successor into the queue.
func (f *fleet) retry(j *job) {
	j.pending++
	if !slices.Contains(f.jobs, j) {
		j.created = f.now
		f.jobs = append(f.jobs, j)
	}
}

func cpuTime(use units.Millicores, span time.Duration) units.CPUSeconds {
	return units.CPUSeconds(float64(use) / float64(units.Core) * span.Seconds())
}
