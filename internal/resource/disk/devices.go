package disk

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs/blockdevice"

	"gleaner.dev/gleaner/internal/kernelfile"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

const sectorSize = 512

// device is a line of /proc/diskstats that has counted a request.
type device struct {
	number cgroups.Device
	name   string
	// whole is false for a partition. stacked is set if its requests go on to other disks, as with device-mapper.
	whole, stacked bool
	// sysDir is its folder in sysfs.
	sysDir string

	// counted and took are of the requests that have ended, and ended and justTook of those since the look before.
	// took is in milliseconds, and wraps within hours on a disk with a long queue.
	counted, ended cgroups.DiskUse
	took           uint32
	justTook       time.Duration
	listed         bool
	// unexplained is what all pods have asked for, less what the pods that were read have.
	unexplained units.Requests

	// preparing is set until the kernel is ready to limit the disk, and prepared from then.
	preparing, prepared bool
	// used is when a BE pod last did, and be what they did between the last two looks.
	used time.Time
	be   units.DiskRates
	// cached is the part of be that the bound leaves alone.
	cached units.Throughput
	seen   policy.Observation
	state  policy.State
	// left is BE pods' part of the operator's maximum, and limits the tighter of that and the bound in force.
	left, limits units.DiskRates
	// ofMaximum is each pod's share of left.
	ofMaximum units.DiskRates
	sharers   policy.Sharers
	split     policy.Split
	// hpWrote is set if an HP pod has since the last check for stalls.
	hpWrote bool
}

// devices follows the node's block devices.
type devices struct {
	options Options
	all     map[cgroups.Device]*device
	// stats is what diskstats held when it had this text.
	diskstats kernelfile.File
	text      []byte
	stats     []blockdevice.Diskstats
}

func newDevices(o Options) devices {
	diskstats := kernelfile.File{Path: filepath.Join(o.ProcMount, "diskstats")}
	return devices{options: o, all: map[cgroups.Device]*device{}, diskstats: diskstats}
}

func (ds *devices) close() {
	ds.diskstats.Close()
	clear(ds.all)
}

// read reports whether any disk has ended a request since the last reading.
func (ds *devices) read() (moved bool, err error) {
	if err := ds.refresh(); err != nil {
		return false, err
	}
	for _, stat := range ds.stats {
		if stat.ReadIOs+stat.WriteIOs > 0 {
			d := ds.note(stat)
			moved = moved || d.ended != cgroups.DiskUse{}
		}
	}
	for number, d := range ds.all {
		if !d.listed {
			delete(ds.all, number)
		}
		d.listed = false
	}
	return moved, nil
}

// refresh parses the file only if it has changed, since that costs many times as much as reading it.
func (ds *devices) refresh() error {
	text, err := ds.diskstats.Read()
	if err != nil || bytes.Equal(text, ds.text) {
		return err
	}
	mounts, err := blockdevice.NewFS(ds.options.ProcMount, ds.options.SysMount)
	if err != nil {
		return err
	}
	stats, err := mounts.ProcDiskstats()
	if err != nil {
		return fmt.Errorf("parse %s: %w", ds.diskstats.Path, err)
	}
	ds.stats, ds.text = stats, bytes.Clone(text)
	return nil
}

func (ds *devices) note(stat blockdevice.Diskstats) *device {
	number := deviceNumber(stat.MajorNumber, stat.MinorNumber)
	took := uint32(stat.ReadTicks + stat.WriteTicks)
	counted := cgroups.DiskUse{
		Read:    units.Bytes(stat.ReadSectors * sectorSize),
		Written: units.Bytes(stat.WriteSectors * sectorSize),
		Reads:   units.Requests(stat.ReadIOs),
		Writes:  units.Requests(stat.WriteIOs),
	}
	d := ds.all[number]
	// A new disk can take the number of one that has gone.
	if d == nil || d.name != stat.DeviceName || counted.Reads < d.counted.Reads || counted.Writes < d.counted.Writes {
		d = ds.describe(number, stat.DeviceName)
		d.counted, d.took = counted, took
		ds.all[number] = d
	}
	d.ended = counted.Since(d.counted)
	d.justTook = time.Duration(took-d.took) * time.Millisecond
	d.counted, d.took = counted, took
	d.listed = true
	return d
}

func deviceNumber(major, minor uint32) cgroups.Device {
	return cgroups.Device(fmt.Sprintf("%d:%d", major, minor))
}

func (ds *devices) describe(number cgroups.Device, name string) *device {
	dir := filepath.Join(ds.options.SysMount, "dev/block", string(number))
	return &device{number: number, name: name, sysDir: dir, whole: !isPartition(dir), stacked: len(slavesOf(dir)) > 0}
}

func isPartition(sysDir string) bool {
	_, err := os.Stat(filepath.Join(sysDir, "partition"))
	return err == nil
}

// slavesOf returns the folders of the devices that one passes its requests on to.
func slavesOf(sysDir string) []string {
	slaves, _ := filepath.Glob(filepath.Join(sysDir, "slaves", "*")) // No device's name makes a bad pattern.
	return slaves
}

func (d *device) isNamed(text string) bool {
	return text == string(d.number) || strings.TrimPrefix(text, "/dev/") == d.name
}

// hasNoWrite reports whether no write is queued or being served. Where sysfs does not say, none is.
func (d *device) hasNoWrite() bool {
	var reading, writing int
	text, _ := os.ReadFile(filepath.Join(d.sysDir, "inflight"))
	_, _ = fmt.Sscan(string(text), &reading, &writing)
	return writing == 0
}

func (d *device) latency() time.Duration {
	return d.justTook / time.Duration(max(d.ended.Reads+d.ended.Writes, 1))
}
