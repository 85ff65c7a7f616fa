package disk

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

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
	counted, ended cgroups.DiskUse
	took, justTook time.Duration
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
	split        policy.Split
	// hpWrote is set if an HP pod has since the last glance.
	hpWrote bool
}

// devices follows the node's block devices.
type devices struct {
	options Options
	all     map[cgroups.Device]*device
	file    *os.File
	text    bytes.Buffer
}

func (ds *devices) close() {
	if ds.file != nil {
		_ = ds.file.Close() // It was opened for reading only.
	}
	ds.file, ds.all = nil, nil
}

// read reports whether any disk has ended a request since the last reading.
func (ds *devices) read() (moved bool, err error) {
	if ds.file == nil {
		if ds.file, err = os.Open(filepath.Join(ds.options.ProcMount, "diskstats")); err != nil {
			return false, err
		}
		ds.all = map[cgroups.Device]*device{}
	}
	ds.text.Reset()
	if _, err := ds.text.ReadFrom(io.NewSectionReader(ds.file, 0, math.MaxInt64)); err != nil {
		return false, err
	}
	for line := range bytes.Lines(ds.text.Bytes()) {
		if d := ds.note(line); d != nil {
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

// The columns of /proc/diskstats.
const (
	major, minor, name              = 0, 1, 2
	reads, readSectors, readTime    = 3, 5, 6
	writes, writeSectors, writeTime = 7, 9, 10
)

func (ds *devices) note(line []byte) *device {
	var room [writeTime + 1][]byte
	words := room[:0]
	for word := range bytes.FieldsSeq(line) {
		if words = append(words, word); len(words) == len(room) {
			break
		}
	}
	count := func(column int) int64 {
		n, _ := strconv.ParseInt(string(words[column]), 10, 64) // The kernel writes only numbers there.
		return n
	}
	if len(words) < len(room) || count(reads)+count(writes) == 0 {
		return nil
	}
	counted := cgroups.DiskUse{
		Read: units.Bytes(count(readSectors) * sectorSize), Written: units.Bytes(count(writeSectors) * sectorSize),
		Reads: units.Requests(count(reads)), Writes: units.Requests(count(writes)),
	}
	took, number := time.Duration(count(readTime)+count(writeTime))*time.Millisecond, cgroups.Device(string(words[major])+":"+string(words[minor]))
	d := ds.all[number]
	if d == nil || d.name != string(words[name]) || counted.Reads < d.counted.Reads || counted.Writes < d.counted.Writes { // Another disk has its number.
		d = ds.describe(number, string(words[name]))
		ds.all[number], d.counted, d.took = d, counted, took
	}
	// The times have 32 bits, and wrap within hours on a disk with a long queue.
	d.ended, d.justTook = counted.Since(d.counted), time.Duration(uint32((took-d.took).Milliseconds()))*time.Millisecond
	d.counted, d.took, d.listed = counted, took, true
	return d
}

func (ds *devices) describe(number cgroups.Device, name string) *device {
	d := &device{number: number, name: name, sysDir: filepath.Join(ds.options.SysMount, "dev/block", string(number))}
	d.whole, d.stacked = !isPartition(d.sysDir), len(slavesOf(d.sysDir)) > 0
	return d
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
