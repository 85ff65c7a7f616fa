package main

import (
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/rig"
)

// diskSubjects has a BE pod write a little all the time, so that every spell of suppress mode gives it limits.
type diskSubjects struct {
	disk    *rig.Disk
	writer  *rig.Pod
	service rig.DiskService
	be      bool
}

func (s *soak) setUpDisk() {
	s.Must(s.LoadFio(s.Ctx))
	d := &s.disks
	d.disk, d.be = s.OwnDisk(), true
	d.writer = s.Start(d.disk.Fio("writer", 64*units.MiB, "--rw=write", "--bs=1M", "--direct=1", "--rate=8M"))
	d.service = d.disk.ServeWith(rig.LogSync, 50) // Two cores must keep room for the resizes.
}

func (s *soak) writerShouldBeBounded() bool { return s.disks.be && s.mode == "suppress" }

func (s *soak) convergeDisk() {
	right := rig.NoLimits
	if s.writerShouldBeBounded() {
		right = rig.WritesBounded
	}
	s.unloaded(func() { s.Eventually("the writer's limits are right", s.disks.disk.Limited(s.disks.writer, right)) })
}

func (s *soak) relabelWriter(*subject) {
	s.disks.be = !s.disks.be
	s.disks.writer.Label(map[bool]string{true: "BE"}[s.disks.be])
}

// overwriteDiskLimit switches to suppress mode, and so leaves limits for the faults that follow.
func (s *soak) overwriteDiskLimit(u *subject) {
	s.setMode("suppress")
	if !s.disks.be {
		s.relabelWriter(u)
	}
	s.convergeDisk()
	s.disks.disk.SetWriteLimit(s.disks.writer, 0)
	s.convergeDisk()
}

// floodDisk has a BE pod write flat out beside a service, and end while it is bounded.
func (s *soak) floodDisk(*subject) {
	s.setMode("enforce")
	s.unloaded(func() {
		flood := s.Start(s.disks.disk.Fio("flood", 256*units.MiB, rig.DirectWrites...))
		stop := s.Throughout("the service can be asked", func() error {
			_, err := s.disks.service.Load(5 * time.Second)
			return err
		})
		s.Eventually("the flood is bounded", s.disks.disk.Limited(flood, rig.WritesBounded))
		s.Remove(flood)
		stop()
	})
}
