package memory

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// Calm is a state of the node in which no BE pod has to go.
type Calm struct {
	Name string `json:"name"`
	// Lost counts those that did, of Pods.
	Lost int `json:"lost"`
	Pods int `json:"pods"`
	// Held is what BE pods had, and Used all pods with their cache, as shares of allocatable memory.
	Held units.Percent `json:"heldPercent"`
	Used units.Percent `json:"usedPercent"`
}

// Calms plays each such state for a while, on a stage without pods.
func (s *Stage) Calms(stay time.Duration) (calms []Calm) {
	r := s.r
	r.Helper()
	note := func(name string) {
		time.Sleep(stay)
		share := func(amount units.Bytes) units.Percent {
			return 100 * units.Percent(amount) / units.Percent(s.Allocatable)
		}
		c := Calm{Name: name, Pods: len(s.BE), Held: share(s.held()), Used: share(r.MemoryTotal(r.Kubepods))}
		for _, h := range s.BE {
			if !s.Alive(h) {
				c.Lost++
			}
		}
		calms = append(calms, c)
	}
	s.Fill(Case{Pods: 8})
	note("BE pods fill the node")

	// Each reads a file as large as the node, so that its cache takes all that is free.
	reader := r.StartHolders(rig.Holding("reader", 0).OnDisk())[0]
	r.Must(reader.Read(rig.DiskDir+"/cold", s.Allocatable, 1))
	note("a service's cold cache fills the rest")
	r.Must(s.BE[0].Read(rig.DiskDir+"/colder", s.Allocatable, 1))
	note("a BE pod's cold cache fills the rest")
	r.Must(s.BE[1].Read(rig.DiskDir+"/warm", s.Allocatable/8, 3))
	note("a BE pod's active cache fills the rest")

	r.Remove(reader.Pod, s.BE[0].Pod, s.BE[1].Pod)
	s.BE = s.BE[2:]
	limit := s.Allocatable / 6 / units.MiB * units.MiB
	greedy := r.StartHolders(rig.Holding("greedy", 0).Memory(32*units.MiB, limit))[0]
	r.Must(rig.Want(greedy.Hold(s.Allocatable, 0) != nil, "a pod outgrew its limit of %v", limit))
	note("a service dies at its own limit")
	r.Remove(greedy.Pod)
	s.Clear()
	r.ClearDisk()
	return calms
}
