package disk

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

// quickWrite is far below the shortest silence that counts as a stall.
const quickWrite = 50 * time.Millisecond

func isPartition(sysDir string) bool {
	_, err := os.Stat(filepath.Join(sysDir, "partition"))
	return err == nil
}

// withDisksBelow returns the whole disk that a device's folder stands for, and all that its requests go on to.
func withDisksBelow(sysDir string) []cgroups.Device {
	dir, err := filepath.EvalSymlinks(sysDir)
	if err != nil { // There is no such device, as for a file system that is on none.
		return nil
	}
	if isPartition(dir) {
		dir = filepath.Dir(dir)
	}
	number, _ := os.ReadFile(filepath.Join(dir, "dev"))
	return append(disksBelow(dir), cgroups.Device(bytes.TrimSpace(number)))
}

func disksBelow(sysDir string) (below []cgroups.Device) {
	slaves, _ := filepath.Glob(filepath.Join(sysDir, "slaves", "*")) // No device's name makes a bad pattern.
	for _, slave := range slaves {
		below = append(below, withDisksBelow(slave)...)
	}
	return below
}

// writeCounts is of the writes that a disk has ended.
type writeCounts struct {
	writes units.Requests
	took   milliseconds
}

// servesQuickly reports whether the disk has no request to serve, or has ended writes quickly since the last call.
// Where sysfs does not say, it has none.
func (d *device) servesQuickly() bool {
	var now writeCounts
	var other, inFlight int64
	text, _ := os.ReadFile(filepath.Join(d.sysDir, "stat"))
	_, _ = fmt.Sscan(string(text), &other, &other, &other, &other, &now.writes, &other, &other, &now.took, &inFlight)
	ended, took := now.writes-d.checked.writes, now.took-d.checked.took
	d.checked = now
	return inFlight == 0 || ended > 0 && took.each(ended) < quickWrite
}
