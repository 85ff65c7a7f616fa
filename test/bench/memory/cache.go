package memory

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
	"gleaner.dev/gleaner/test/workload/report"
)

// CacheStage is a service that serves from a mapped file, and a BE pod that can stream one larger than memory.
type CacheStage struct {
	r        *rig.Rig
	Size     units.Bytes
	Service  *rig.Pod
	Streamer *rig.Holder
	streamed units.Bytes
}

// NewCacheStage gives the service a third of the node. The streamer has the given limit, or none at 0.
func NewCacheStage(r *rig.Rig, allocatable, size, limit units.Bytes) *CacheStage {
	r.Helper()
	const file = rig.DiskDir + "/index"
	s := &CacheStage{r: r, Size: size / units.MiB * units.MiB, streamed: allocatable * 4 / 3}
	s.Streamer = r.StartHolders(rig.Holding("streamer", 0).BE().OnDisk().CPU(50, 0).Memory(32*units.MiB, limit))[0]
	r.Must(s.Streamer.Write(file, s.Size))
	service := rig.NewPod("service", "serve", "-work=200us", "-map="+file).OnDisk()
	s.Service = r.Start(service.CPU(units.Core/2, 0).Memory(s.Size+64*units.MiB, 0))
	r.Eventually("the service has its file in memory", func() error {
		return rig.Want(s.Kept() > 99, "it has %v", s.Kept())
	})
	return s
}

// Stream starts the streamer.
func (s *CacheStage) Stream() { s.r.Must(s.Streamer.Stream(rig.DiskDir+"/stream", s.streamed)) }

// Kept returns how much of the service's file is in memory. Not all of that stays mapped: compaction unmaps
// what it moves.
func (s *CacheStage) Kept() units.Percent {
	return min(100*units.Percent(s.r.MemoryStat(s.Service.Dir, "cache", "file"))/units.Percent(s.Size), 100)
}

// KeptFrom is Kept without what the machine has reclaimed on its own, as some virtual ones do. The node can take
// the service's cache in two ways only: kubepods reaches its limit, or the agent asks for it. hits is an earlier
// count of the first, and taken the agent's count of the second.
func (s *CacheStage) KeptFrom(hits int64, taken units.Bytes) units.Percent {
	kept := s.Kept()
	if s.r.LimitHits() > hits {
		return kept
	}
	return max(kept, 100-100*units.Percent(taken)/units.Percent(s.Size))
}

// Load sends the service requests for a while, from within its pod: on the node, the client would queue behind BE work.
func (s *CacheStage) Load(span time.Duration) report.Latency {
	s.r.Helper()
	latency, err := report.Parse(s.r.Kube("exec", s.Service.Name, "--",
		"workload", "load", "-target", "127.0.0.1", "-rate", "500", "-for", span.String()))
	s.r.Must(err)
	return latency
}

// Clear removes the pods and their files.
func (s *CacheStage) Clear() {
	s.r.Remove(s.Service, s.Streamer.Pod)
	s.r.ClearDisk()
}
