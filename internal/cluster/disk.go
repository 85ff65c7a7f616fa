package cluster

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

// A bound comes and goes with the services' load, and an owner is told only of one that lasts.
var diskFreed = &ending{DiskFreed, "The pod is no longer held back on a disk", time.Minute}

func (n *notices) readDisks(t tick) {
	if t.Disk == nil {
		return
	}
	for _, disk := range t.Disk.Devices {
		if disk.Banned > 0 {
			n.hold(t.Time, notice{reason: "DiskBoundUndone", message: fmt.Sprintf(
				"A bound on best-effort pods made services wait longer for the disk %s, and is undone%s%s", disk.Name, FixFollows, stats.DiskUndoneFix)}, 0)
		}
	}
	for _, pod := range t.Disk.HeldBack {
		n.holdForOwner(t.Time, notice{
			about: podNamed(pod.Namespace, pod.Name, ""), reason: DiskBounded, ending: diskFreed,
			message: "This best-effort pod " + pod.String() + FixFollows + stats.DiskPodFix,
		}, settle)
	}
}
