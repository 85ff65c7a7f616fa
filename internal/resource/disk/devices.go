package disk

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs/blockdevice"

	"gleaner.dev/gleaner/internal/congestion"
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
	// whole is false for a partition. below holds the disks that its requests go on to, as with device-mapper.
	whole bool
	below []cgroups.Device
	// sysDir is its folder in sysfs.
	sysDir string
	// queue is nil for a partition.
	queue *queue

	// counted and took are of the requests that have ended, and ended and justTook of those since the look before.
	counted, ended cgroups.DiskUse
	took, justTook durations
	listed         bool
	// unexplained is what all pods have asked for, less what the pods that were read have.
	unexplained units.Requests
	// checked is of the writes that had ended at the last check for stalls.
	checked writeCounts

	// preparing is set until the kernel is ready to limit the disk, and prepared from then.
	preparing, prepared bool
	// used is when a BE pod last did. be and hp are what each class did between the last two looks.
	used   time.Time
	be, hp units.DiskRates
	hpWait units.Percent
	// usual is its latency while BE pods leave it alone. It is only reported.
	usual time.Duration
	// backlog is the part of be that the bound leaves alone, and stuck when some of that last did not get smaller.
	backlog units.Throughput
	stuck   time.Time
	// left is BE pods' part of the operator's maximum, and limits the tighter of that and the bound in force.
	left, limits units.DiskRates
	split        policy.Split
}

// milliseconds wraps within hours on a disk with a long queue. The difference of two readings stays right.
type milliseconds uint32

func (m milliseconds) each(requests units.Requests) time.Duration {
	return time.Duration(m) * time.Millisecond / time.Duration(max(requests, 1))
}

// durations is how long the requests in each direction have taken together.
type durations struct{ reads, writes milliseconds }

// devices follows the node's block devices.
type devices struct {
	options Options
	all     map[cgroups.Device]*device
	// queues begins with the oldest.
	queues []*queue
	// changed is set until the queues have been brought in line with all.
	changed bool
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
	ds.queues = nil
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
			ds.changed = true
		}
		d.listed = false
	}
	if ds.changed {
		ds.regroup()
		ds.changed = false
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
	took := durations{milliseconds(stat.ReadTicks), milliseconds(stat.WriteTicks)}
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
		ds.changed = true
	}
	d.ended = counted.Since(d.counted)
	d.justTook = durations{took.reads - d.took.reads, took.writes - d.took.writes}
	d.counted, d.took = counted, took
	d.listed = true
	return d
}

func deviceNumber(major, minor uint32) cgroups.Device {
	return cgroups.Device(fmt.Sprintf("%d:%d", major, minor))
}

func (ds *devices) describe(number cgroups.Device, name string) *device {
	dir := filepath.Join(ds.options.SysMount, "dev/block", string(number))
	d := &device{number: number, name: name, sysDir: dir, whole: !isPartition(dir)}
	if d.whole {
		d.below = disksBelow(dir)
		d.queue = new(queue)
		ds.queues = append(ds.queues, d.queue)
	}
	return d
}

// beginObservation clears what the last look has added up.
func (ds *devices) beginObservation(elapsed time.Duration) {
	for _, q := range ds.queues {
		q.Use = congestion.Use{}
		q.loads, q.unwritten = q.loads[:0], 0
		for _, d := range q.devices {
			d.be, d.hp = units.DiskRates{}, units.DiskRates{}
			d.hpWait, d.backlog = 0, 0
			q.fastest = max(q.fastest, d.ended.Written.Over(elapsed))
		}
	}
}

// inUse reports whether BE pods have lately used any disk.
func (ds *devices) inUse(now time.Time) bool {
	for _, d := range ds.all {
		if d.inUse(now) {
			return true
		}
	}
	return false
}

func (d *device) inUse(now time.Time) bool { return now.Sub(d.used) < inUseFor }

func (d *device) isNamed(text string) bool {
	return text == string(d.number) || strings.TrimPrefix(text, "/dev/") == d.name
}

func (d *device) latency() time.Duration {
	return (d.justTook.reads + d.justTook.writes).each(d.ended.Reads + d.ended.Writes)
}

// waitOf estimates the share of the time for which some use waits. With requests in parallel it can be above 100%.
func (d *device) waitOf(use units.DiskRates) units.Percent {
	reading := time.Duration(use.Read.Ops) * d.justTook.reads.each(d.ended.Reads)
	writing := time.Duration(use.Write.Ops) * d.justTook.writes.each(d.ended.Writes)
	return 100 * units.Percent((reading + writing).Seconds())
}
