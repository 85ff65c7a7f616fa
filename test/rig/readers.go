package rig

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
)

// StartLightReaders starts twelve BE pods that read about 150 times a second each, which slows no service.
// An emulated node gets fewer reads.
// The node needs [node.Node.LoadFio].
func (d *Disk) StartLightReaders() []*Pod {
	d.r.Helper()
	pause := map[node.Kind]string{node.Namespace: "6500us", node.Virtual: "40ms"}[d.r.Kind]
	var specs []Spec
	for i := range 12 {
		// With a pause after each read, a pod does not make up for the time that it has lost.
		specs = append(specs, d.Fio(fmt.Sprint("reader", i), 4*units.MiB,
			"--rw=randread", "--bs=4k", "--direct=1", "--thinktime="+pause))
	}
	readers := d.r.StartAll(specs...)
	d.r.Eventually("all of them read", func() error {
		for _, p := range readers {
			if d.reads(p) == 0 {
				return fmt.Errorf("%s does not", p.Name)
			}
		}
		return nil
	})
	return readers
}

// ReadsOf measures how often some pods read from the disk.
func (d *Disk) ReadsOf(pods []*Pod, span time.Duration) units.IOPS {
	d.r.Helper()
	sum := func() (reads units.Requests) {
		for _, p := range pods {
			reads += d.reads(p)
		}
		return reads
	}
	began := time.Now()
	before := sum()
	time.Sleep(span)
	elapsed := time.Since(began)
	return (sum() - before).Over(elapsed)
}

func (d *Disk) reads(p *Pod) units.Requests {
	d.r.Helper()
	text, err := d.r.ReadFile(d.r.Ctx, BlkIODir(p.Dir)+d.r.Pick("/blkio.throttle.io_serviced_recursive", "/io.stat"))
	d.r.Must(err)
	match := regexp.MustCompile(d.Number + ` (?:Read |.*rios=)(\d+)`).FindSubmatch(text)
	if match == nil {
		return 0
	}
	reads, err := strconv.ParseInt(string(match[1]), 10, 64)
	d.r.Must(err)
	return units.Requests(reads)
}
