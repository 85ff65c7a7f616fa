package cluster

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
)

func TestOnlyALastingBoundOnADiskIsTold(t *testing.T) {
	s := newStage(t, Settings{Events: true}, "", "")
	s.add("job", 100)
	held := &diskstats.Figures{HeldBack: []diskstats.Pod{{Namespace: s.pods[0].Namespace, Name: "job"}}}
	for _, step := range []struct {
		disk  *diskstats.Figures
		lasts time.Duration
		want  []string
	}{
		{held, 10 * time.Second, nil},
		{&diskstats.Figures{}, time.Second, nil},
		{held, time.Minute, []string{"event DiskBounded uid-job"}},
		{&diskstats.Figures{}, 30 * time.Second, nil},
		{held, time.Minute, nil},
		{nil, 2 * time.Minute, []string{"event DiskFreed uid-job"}},
	} {
		s.disk = step.disk
		s.expect(step.lasts, step.want...)
	}
}
