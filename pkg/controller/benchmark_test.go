package controller

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/pkg/units"
)

// BenchmarkTick times a tick on a node whose pods are all BE and admitted, with one container each.
// Every tenth tick takes the container stats.
//
// The tree is of plain files, which the kernel reads faster than cgroup files, and the processor's
// caches stay warm, as they do not over a second. /proc/stat, the encoding of points and the writing
// of quotas are left out. Package test/bench/cost times real ticks.
func BenchmarkTick(b *testing.B) {
	for _, variant := range []tickVariant{
		{name: "asleep"},
		{name: "asleep-full-node", load: units.Core},
		{name: "busy", load: units.Core, busy: true},
		{name: "busy-no-journal", load: units.Core, busy: true, noJournal: true},
	} {
		for _, pods := range []int{250, 2500} {
			b.Run(fmt.Sprintf("%s/%dpods", variant.name, pods), func(b *testing.B) { variant.run(b, pods) })
		}
	}
}

type tickVariant struct {
	name string
	// load is on each CPU. On a full node, a pod that did not run may have been waiting.
	load units.Millicores
	// busy is set if every pod runs in every tick, and noJournal if every control is read in every tick.
	busy, noJournal bool
}

func (v tickVariant) run(b *testing.B, pods int) {
	var files unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &files); err != nil || files.Cur < uint64(7*pods+100) {
		b.Skipf("needs %d open files, and may have %d", 7*pods+100, files.Cur)
	}
	n := newNode(b)
	n.config.Runtime = nil
	n.load.setBusy(v.load)
	for i := range pods {
		p := n.add(fmt.Sprint("job", i), be, burstable, 10, 0)
		n.write(p.dir, "cpu.pressure", "some avg10=0.00 avg60=0.00 avg300=0.00 total=0\n")
	}
	n.open(n.config)
	n.c.start(time.Now())
	// A watcher that hears nothing keeps the ticks from listing the tree anew, as on a calm node.
	n.c.watcher = newWatcher(n.c.log)
	defer n.c.watcher.close()
	if v.noJournal {
		n.c.journal.Close()
	}
	now := time.Now()
	tick := func() {
		if v.busy { // Writing the counters would count as a write to the cgroup. The last readings go back instead.
			for _, p := range n.c.byName() {
				p.usage.last -= int64(time.Millisecond)
			}
		}
		now = now.Add(time.Second)
		n.c.tick(now)
	}
	for range 10 {
		tick()
	}
	b.ReportAllocs()
	for b.Loop() {
		tick()
	}
	expect(n, "whether the pods ran", n.last.Pods[0].Use > 0, v.busy)
	expect(n, "the number of admissions", n.last.Counters.Admissions, int64(pods))
	if _, failure, failed := strings.Cut(n.logs.String(), "cannot"); failed {
		b.Errorf("the agent cannot%.300s", failure)
	}
}
