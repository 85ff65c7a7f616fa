package disk

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/pkg/cgroups"
)

// On cgroup v2, Linux 6.1 loops for ever in its timer for throttled requests if their disk is removed, and
// the node hangs. There the bound is only for the disks that the node could not lose and live anyway.
func hangsOnRemoval(release string, tree *cgroups.Tree) bool {
	return tree.Version == cgroups.V2 && strings.HasPrefix(release, "6.1.")
}

// ownFiles are on such disks. In a pod, the kubelet and the runtime mount the last two from their own folders.
var ownFiles = []string{"/", "/proc/self/exe", "/etc/hosts", "/etc/hostname"}

// ownDisks returns the disks that hold ownFiles, and all those below them.
func (o Options) ownDisks() map[cgroups.Device]bool {
	own := map[cgroups.Device]bool{}
	for _, file := range ownFiles {
		for _, number := range withDisksBelow(filepath.Join(o.SysMount, "dev/block", string(deviceOf(file)))) {
			own[number] = true
		}
	}
	return own
}

// deviceOf returns 0:0, which is no device, for a file that is missing.
func deviceOf(file string) cgroups.Device {
	var info unix.Stat_t
	_ = unix.Stat(file, &info)
	number := uint64(info.Dev) //nolint:unconvert // Its type differs between platforms.
	return deviceNumber(unix.Major(number), unix.Minor(number))
}

// spares reports whether a disk gets no bound, because its removal would then hang the node.
func (d *part) spares(disk *device) bool {
	return d.own != nil && !d.own[disk.number] && !d.settings.RemovableDisks
}
