package cgroups

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// Device is the major and minor number of a whole disk, such as "8:0". Cgroups know no partitions.
type Device string

// DiskUse counts what a group and its descendants have asked of a disk.
type DiskUse struct {
	Read, Written units.Bytes
	Reads, Writes units.Requests
}

// Plus returns the sum of two counts.
func (u DiskUse) Plus(v DiskUse) DiskUse {
	return DiskUse{u.Read + v.Read, u.Written + v.Written, u.Reads + v.Reads, u.Writes + v.Writes}
}

// Since returns what was counted after an earlier reading, and never less than 0: on v1 a child that is
// removed takes its counts with it.
func (u DiskUse) Since(before DiskUse) DiskUse {
	return DiskUse{
		max(u.Read-before.Read, 0), max(u.Written-before.Written, 0),
		max(u.Reads-before.Reads, 0), max(u.Writes-before.Writes, 0),
	}
}

// Over returns the rates of u in some time.
func (u DiskUse) Over(d time.Duration) units.DiskRates {
	return units.DiskRates{
		Read:  units.DiskRate{Bytes: u.Read.Over(d), Ops: u.Reads.Over(d)},
		Write: units.DiskRate{Bytes: u.Written.Over(d), Ops: u.Writes.Over(d)},
	}
}

// DiskUse reads the group's counts. On v1 they leave out what the kernel writes back from the cache, and
// from Linux 6.10 they begin only with [Group.PrepareDisk].
func (g *Group) DiskUse() (map[Device]DiskUse, error) {
	return g.diskUse(byVersion(g.tree, v1Counts, v2Counts))
}

// DiskRequests is DiskUse for a caller that needs no bytes. It costs half on v1, where each file walks all
// descendants.
func (g *Group) DiskRequests() (map[Device]DiskUse, error) {
	return g.diskUse(byVersion(g.tree, v1Counts[1:], v2Counts))
}

func (g *Group) diskUse(files []string) (map[Device]DiskUse, error) {
	uses := map[Device]DiskUse{}
	for _, name := range files {
		inBytes := name == v1Counts[0]
		err := g.eachDiskFigure(name, func(device Device, key []byte, value int64) {
			switch use, key := uses[device], string(key); {
			case key == "rbytes" || key == "Read" && inBytes:
				uses[device] = use.Plus(DiskUse{Read: units.Bytes(value)})
			case key == "wbytes" || key == "Write" && inBytes:
				uses[device] = use.Plus(DiskUse{Written: units.Bytes(value)})
			case key == "rios" || key == "Read":
				uses[device] = use.Plus(DiskUse{Reads: units.Requests(value)})
			case key == "wios" || key == "Write":
				uses[device] = use.Plus(DiskUse{Writes: units.Requests(value)})
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return uses, nil
}

var (
	v1Counts = []string{"blkio.throttle.io_service_bytes_recursive", "blkio.throttle.io_serviced_recursive"}
	v2Counts = []string{"io.stat"}
	// The limits, in the order of limitFigures: files on v1, and the keys of io.max on v2.
	v1Limits = [4]string{
		"blkio.throttle.read_bps_device", "blkio.throttle.write_bps_device",
		"blkio.throttle.read_iops_device", "blkio.throttle.write_iops_device",
	}
	v2Limits = [4]string{"rbps", "wbps", "riops", "wiops"}
)

func limitFigures(l *units.DiskRates) [4]*int64 {
	return [4]*int64{(*int64)(&l.Read.Bytes), (*int64)(&l.Write.Bytes), (*int64)(&l.Read.Ops), (*int64)(&l.Write.Ops)}
}

func (g *Group) eachDiskFigure(name string, found func(device Device, key []byte, value int64)) error {
	_, err := parsed(g, BlkIO, name, func(text []byte) (none struct{}, _ error) {
		for line := range bytes.Lines(text) {
			parseDiskLine(line, found)
		}
		return none, nil
	})
	return err
}

// parseDiskLine reads lines such as "8:0 rios=1 wios=2", "8:0 Read 1" and "8:0 1". It passes over what is
// not a count, such as "max". Some kernels put a disk without figures on the next one's line.
func parseDiskLine(line []byte, found func(device Device, key []byte, value int64)) {
	var device, key []byte
	for word := range bytes.FieldsSeq(line) {
		if before, after, keyed := bytes.Cut(word, []byte("=")); keyed {
			key, word = before, after
		}
		switch {
		case bytes.IndexByte(word, ':') > 0:
			device = word
		case len(word) == 0 || word[0] < '0' || word[0] > '9':
			key = word
		case device != nil:
			// Most counts are 0, and so is a limit that is none.
			if value, err := parseCount(word); err == nil && value > 0 {
				found(Device(device), key, value)
			}
		}
	}
}

// DiskLimits reads the group's limits, for each disk on which it has any. The caller must not change them.
func (g *Group) DiskLimits() (map[Device]units.DiskRates, error) {
	return g.memory.disk.or(g, g.readDiskLimits)
}

func (g *Group) readDiskLimits() (all map[Device]units.DiskRates, err error) {
	all = map[Device]units.DiskRates{}
	set := func(device Device, figure int, value int64) {
		limits := all[device]
		*limitFigures(&limits)[figure] = value
		all[device] = limits
	}
	if g.tree.Version == V2 {
		return all, g.eachDiskFigure("io.max", func(device Device, key []byte, value int64) {
			if figure := slices.Index(v2Limits[:], string(key)); figure >= 0 {
				set(device, figure, value)
			}
		})
	}
	defer g.closeFiles() // They would be four for each container.
	for figure, name := range v1Limits {
		unread := g.eachDiskFigure(name, func(device Device, _ []byte, value int64) { set(device, figure, value) })
		err = cmp.Or(err, unread)
	}
	return all, err
}

// SetDiskLimits fails with [fs.ErrNotExist] for a disk that has gone, too.
func (g *Group) SetDiskLimits(device Device, limits units.DiskRates) error {
	if g.tree.Version == V1 {
		return g.setV1DiskLimits(device, limits)
	}
	const leastLimit = 2 // The kernel refuses 1.
	line := string(device)
	for i, figure := range limitFigures(&limits) {
		value := "max"
		if *figure != 0 {
			value = strconv.FormatInt(max(*figure, leastLimit), 10)
		}
		line += " " + v2Limits[i] + "=" + value
	}
	return g.write(BlkIO, "io.max", line)
}

// setV1DiskLimits leaves out the files that a [Journal] knows to be right.
func (g *Group) setV1DiskLimits(device Device, limits units.DiskRates) (err error) {
	before := g.memory.disk
	had := limitFigures(new(before.value[device]))
	for i, figure := range limitFigures(&limits) {
		if !before.known || *figure != *had[i] {
			err = cmp.Or(err, g.write(BlkIO, v1Limits[i], fmt.Sprintf("%s %d", device, *figure)))
		}
	}
	return err
}

// PrepareDisk changes no limit. From Linux 6.10 the first write of one, even of none, sets throttling up for
// the whole disk, and blocks until the disk's queue is empty.
func (g *Group) PrepareDisk(device Device) error {
	all, err := g.DiskLimits()
	if _, limited := all[device]; err != nil || limited {
		return err
	}
	return g.SetDiskLimits(device, units.DiskRates{})
}

// DiskLimited returns the cgroups that each need a limit for all of a pod to have one, as paths for [Group.Below].
// That is the pod itself on v2, and on v1, where a limit does not pass down, all below it.
// The caller must not change the paths.
func (g *Group) DiskLimited() (paths []string, err error) {
	if g.tree.Version == V2 {
		return []string{""}, nil
	}
	dir := g.DirOf(BlkIO)
	if areAllDescendants(dir, g.diskLimited) {
		return g.diskLimited, nil
	}
	g.diskLimited, err = descendants(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return g.diskLimited, err
}

// DiskWaited is [Group.Waited] for any disk. A wait for a file system's journal does not count.
// On v1 it needs the v2 tree of a hybrid host.
func (g *Group) DiskWaited() (time.Duration, error) { return g.pressure("io.pressure", "some ") }

// Unwritten reads what the group has written to the cache, and has yet to reach a disk.
func (g *Group) Unwritten() (units.Bytes, error) {
	return parsed(g, Memory, "memory.stat", func(text []byte) (units.Bytes, error) {
		dirty, dirtyErr := statValue(text, byVersion(g.tree, "total_dirty ", "file_dirty "))
		writeback, writebackErr := statValue(text, byVersion(g.tree, "total_writeback ", "file_writeback "))
		return units.Bytes(dirty + writeback), cmp.Or(dirtyErr, writebackErr)
	})
}
