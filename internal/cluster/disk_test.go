package cluster

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

func TestOnlyALastingBoundOnADiskIsTold(t *testing.T) {
	s := newStage(t, Settings{Events: true}, "", "")
	s.add("job", 100)
	held := &stats.Disk{HeldBack: []stats.DiskPod{{Namespace: s.pods[0].Namespace, Name: "job"}}}
	for _, step := range []struct {
		disk  *stats.Disk
		lasts time.Duration
		want  []string
	}{
		{held, 10 * time.Second, nil}, {&stats.Disk{}, time.Second, nil}, {held, time.Minute, []string{"event DiskBounded uid-job"}},
		{&stats.Disk{}, 30 * time.Second, nil}, {held, time.Minute, nil}, {nil, 2 * time.Minute, []string{"event DiskFreed uid-job"}},
	} {
		s.record.Disk = step.disk
		s.expect(step.lasts, step.want...)
	}
}
