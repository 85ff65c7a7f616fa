package cgroups

import (
	"fmt"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/internal/kernelfile"
	"gleaner.dev/gleaner/pkg/units"
)

// OOMWatch learns when a v1 group runs out of memory at its own limit. A count of that would end with the container.
type OOMWatch struct {
	group *Group
	event int
}

// WatchOOM fails on v2. The kernel forgets the watch when it is closed.
func (g *Group) WatchOOM() (*OOMWatch, error) {
	control, err := g.descriptor(Memory, "memory.oom_control")
	if err != nil {
		return nil, err
	}
	defer g.closeFile("memory.oom_control")
	event, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("make an eventfd: %w", err)
	}
	w := &OOMWatch{g, event}
	if err := g.write(Memory, "cgroup.event_control", fmt.Sprint(event, control)); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Fired reports whether the group has run out at the given limit since the last call. The kernel also signals
// when an ancestor runs out, or the group is removed, so the group's peak must have reached the limit too.
func (w *OOMWatch) Fired(limit units.Bytes) bool {
	var count [8]byte
	if _, err := kernelfile.Poll(w.event, count[:]); err != nil {
		return false
	}
	peak, err := parsed(w.group, Memory, "memory.max_usage_in_bytes", parseBytes)
	return err == nil && peak >= limit-units.MiB
}

// Close ends the watch.
func (w *OOMWatch) Close() { _ = unix.Close(w.event) }
