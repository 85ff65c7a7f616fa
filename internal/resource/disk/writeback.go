package disk

import (
	"os"
	"path/filepath"
	"strconv"
	"time"

	"gleaner.dev/gleaner/internal/kernelfile"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// Cgroup v1 counts what the kernel writes back for no cgroup. This file works out which BE pods it is for.

// nodeCache follows the whole node's cache.
type nodeCache struct {
	vmstat kernelfile.File
	// unwritten is what it had at the last look, and before what it had at the one before that.
	unwritten, before units.Bytes
	// flushed is what has been written from it between them, and written the kernel's count.
	flushed, written units.Bytes
	// elsewhere is the least that was outside the active BE pods, since all BE pods were last read.
	elsewhere units.Bytes
}

func newNodeCache(o Options) nodeCache {
	return nodeCache{vmstat: kernelfile.File{Path: filepath.Join(o.ProcMount, "vmstat")}}
}

// read takes a file that cannot be read for an empty cache.
func (c *nodeCache) read() {
	text, _ := c.vmstat.Read()
	amount := func(key string) units.Bytes {
		value, _ := kernelfile.Value(text, key)
		pages, _ := strconv.ParseInt(string(value), 10, 64)
		return units.Bytes(pages) * units.Bytes(os.Getpagesize())
	}
	c.before = c.unwritten
	c.unwritten = amount("nr_dirty ") + amount("nr_writeback ")
	written := amount("nr_written ")
	c.flushed = max(written-c.written, 0)
	c.written = written
}

// traceWriteback is told what the active BE pods have unwritten. It reads the others when the rest has grown.
func (d *part) traceWriteback(inActive units.Bytes, now time.Time, elapsed time.Duration) {
	d.cache.read()
	elsewhere := d.cache.unwritten - inActive
	if elsewhere > d.cache.elsewhere+policy.FlushEvery {
		elsewhere -= d.findWriters(now, elapsed)
		d.cache.elsewhere = elsewhere
	}
	d.cache.elsewhere = max(min(d.cache.elsewhere, elsewhere), 0)
	d.shareOutWriteback(now)
}

// findWriters makes the BE pods active that have written only to the cache, and returns how much that is.
func (d *part) findWriters(now time.Time, elapsed time.Duration) (found units.Bytes) {
	for p := range d.be {
		if d.active[p] || p.Group == nil || !p.Source.Is(podtracker.BE) {
			continue
		}
		d.readCache(p, now, elapsed)
		if p.moved.Equal(now) {
			d.active[p] = true
			found += p.unwritten
		} else {
			p.rest()
		}
	}
	return found
}

// shareOutWriteback charges each disk's writes that are no cgroup's to BE pods, by their part of all that is unwritten.
func (d *part) shareOutWriteback(now time.Time) {
	var ofPods units.Bytes
	for p := range d.active {
		ofPods += p.cacheWeight()
	}
	all := max(d.cache.before+d.cache.unwritten, ofPods)
	for number, disk := range d.devices.all {
		if !disk.whole || disk.ended.Written == 0 {
			continue
		}
		writeback := disk.ended.Since(d.charged(number))
		// A journal's writes are no cgroup's either, but do not come from the cache.
		fromCache := min(float64(d.cache.flushed)/float64(max(writeback.Written, 1)), 1)
		for p := range d.active {
			if p.cacheWeight() == 0 || writeback.Written == 0 || fromCache == 0 {
				continue
			}
			part := fromCache * float64(p.cacheWeight()) / float64(all)
			p.add(number, cgroups.DiskUse{
				Written: writeback.Written.Times(part), Writes: units.Requests(float64(writeback.Writes) * part),
			}, now)
		}
	}
}

// cacheWeight is what a BE pod had unwritten at the last two looks. A pod whose cache is trimmed can have filled and
// emptied it between them.
func (p *pod) cacheWeight() units.Bytes {
	if !p.Source.Is(podtracker.BE) {
		return 0
	}
	return max(p.before+p.unwritten, p.cache.Ask.Cache)
}

// charged returns what the cgroups' own counters have shown on a disk since the last look.
func (d *part) charged(number cgroups.Device) (sum cgroups.DiskUse) {
	for p := range d.active {
		sum = sum.Plus(p.pending[number])
	}
	for _, s := range d.daemons.all {
		sum = sum.Plus(s.pending[number])
	}
	return sum
}
