package main

import (
	"cmp"
	"strconv"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// memorySubjects keeps the node full of a BE pod's cache, so that every fault meets a memory bound.
type memorySubjects struct {
	allocatable units.Bytes
	// The twin has the reader's limit, and is never BE.
	reader  *rig.Holder
	twin    *rig.Pod
	service *rig.Holder
	be      bool
}

func (s *soak) setUpMemory() {
	m := &s.memory
	m.allocatable, m.be = s.LimitPods(3*units.GiB), true
	s.Kube("create", "priorityclass", "ballast", "--value=-10")
	reader := func() rig.Spec { return rig.Holding("reader", 0).OnDisk().Memory(32*units.MiB, 4*units.GiB) }
	pods := s.StartHolders(reader().BE(), reader(), rig.Holding("service", 0).CPU(100, 0))
	m.reader, m.twin, m.service = pods[0], pods[1].Pod, pods[2]
	s.fillCache()
}

// fillCache pauses the HP load, beside which the reader would get no CPU.
func (s *soak) fillCache() {
	s.unloaded(func() { s.Must(s.memory.reader.Read(rig.DiskDir+"/data", s.memory.allocatable, 1)) })
}

func (s *soak) unloaded(do func()) {
	if s.loaded {
		s.switchLoad(nil)
		defer s.switchLoad(nil)
	}
	do()
}

func (s *soak) readerShouldBeBounded() bool { return s.memory.be && s.mode != "observe" }

// readerIsRight checks that the reader has a bound if it should, and else what its twin has.
func (s *soak) readerIsRight(bounded bool) error {
	bound, err := s.memory.reader.Bound()
	own, twinErr := s.memory.twin.Bound()
	right := bounded && bound < s.memory.allocatable || !bounded && bound == own
	return cmp.Or(err, twinErr, rig.Want(right, "it has %v, and its twin %v", bound, own))
}

func (s *soak) convergeMemory() {
	s.Eventually("the reader's bound is right", func() error {
		// An earlier bound may have taken so much of its cache that it needs none now.
		if s.readerShouldBeBounded() && s.mode != "suppress" &&
			s.MemoryTotal(s.memory.reader.Dir) < s.memory.allocatable.Share(85) {
			s.fillCache()
		}
		return s.readerIsRight(s.readerShouldBeBounded())
	})
}

func (s *soak) relabelReader(*subject) {
	s.memory.be = !s.memory.be
	s.memory.reader.Label(map[bool]string{true: "BE"}[s.memory.be])
}

func (s *soak) overwriteBound(*subject) {
	s.convergeMemory()
	if s.readerShouldBeBounded() {
		foreign := strconv.FormatInt(int64(s.memory.allocatable+units.GiB/2)/4096*4096, 10)
		s.Must(s.WriteFile(s.Ctx, s.MemoryFile(s.memory.reader.Dir, s.BoundFile()), []byte(foreign)))
		s.convergeMemory()
	}
}

// resizeMemory relabels the reader while the kubelet is at it.
func (s *soak) resizeMemory(u *subject) {
	limit := 4*units.GiB + units.Bytes(s.random.IntN(2000))*units.MiB
	pods := []*rig.Pod{s.memory.reader.Pod, s.memory.twin}
	for _, p := range pods {
		p.ResizeMemory(limit)
	}
	s.relabelReader(u)
	for _, p := range pods {
		s.Within(3*time.Minute, p.Name+" is resized", func() error {
			found, err := s.MemoryValue(p.State().Main().Dir, s.Pick("memory.limit_in_bytes", "memory.max"))
			return cmp.Or(err, rig.Want(found == limit, "its container has %v, not %v", found, limit))
		})
	}
}

// growService has a service take memory that a BE pod holds. It must get it.
func (s *soak) growService(u *subject) {
	s.setMode("enforce") // An observer kills nothing, and under suppress the ballast takes minutes to fill.
	m := &s.memory
	if !m.be { // As a service's, the reader's cache would leave the ballast no room.
		s.relabelReader(u)
		s.convergeMemory()
	}
	var ballast *rig.Holder
	s.unloaded(func() {
		spec := rig.Holding("ballast", m.allocatable/2).BE()
		spec.Spec.PriorityClassName = "ballast"
		ballast = s.StartHolders(spec)[0]
	})
	ballast.AwaitHeld()
	s.Must(m.service.Hold(m.allocatable*2/3, []units.Bytes{0, 400 * units.MiB}[s.random.IntN(2)]))
	s.Must(rig.Want(s.MemoryTotal(ballast.Dir) < m.allocatable/4, "the ballast is still there"))
	s.Must(m.service.Hold(0, 0))
	s.Remove(ballast.Pod)
	s.fillCache()
}
