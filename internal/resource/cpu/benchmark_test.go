package cpu

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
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
	n.options.Runtime = nil
	n.load.setBusy(v.load)
	for i := range pods {
		p := n.add(fmt.Sprint("job", i), be, burstable, 10, 0)
		n.write(p.dir, "cpu.pressure", "some avg10=0.00 avg60=0.00 avg300=0.00 total=0\n")
	}
	// The benchmark takes the loop's place.
	n.run()
	n.onLoop(func(time.Time) {})
	n.stopRun()
	if v.noJournal {
		n.part.Pods.Journal.Close()
	}
	next := n.part.tick
	tick := func() {
		if v.busy { // Writing the counters would count as a write to the cgroup. The last readings go back instead.
			for _, p := range n.part.byName() {
				p.usage.last -= int64(time.Millisecond)
			}
		}
		next.Now, next.Cycle, next.Elapsed, n.last = next.Now.Add(time.Second), next.Cycle+1, time.Second, &stats.Record{}
		n.part.Pods.Journal.Sync()
		n.last.Add(n.part.Tick(next))
	}
	for range 2 * asleepAfter {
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

// BenchmarkStart times the start of all a node's pods, each an event of the API server and one of inotify,
// until the last is admitted. The cgroups are made beforehand, and moved into place.
func BenchmarkStart(b *testing.B) {
	// A node has its cgroups and the ledger in memory. On a disk, the file system's journal would be timed.
	b.Setenv("TMPDIR", "/dev/shm")
	for _, pods := range []int{250, 2500} {
		b.Run(fmt.Sprintf("%dpods", pods), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				n, waiting := newNode(b), b.TempDir()
				n.options.Runtime, n.config.Poll, n.loop.Interval = nil, false, time.Minute
				for i := range pods {
					p := n.add(fmt.Sprint("job", i), be, burstable, 10, 0)
					n.must(os.Rename(p.dir, filepath.Join(waiting, p.Name)))
				}
				all, specs := n.pods.all, n.pods.Snapshot().Pods
				n.pods.all = nil
				n.run()
				n.onLoop(func(time.Time) {})
				b.StartTimer()
				for i, p := range all {
					n.pods.events <- podtracker.Event{Type: podtracker.Added, Pod: specs[i]}
					n.must(os.Rename(filepath.Join(waiting, p.Name), p.dir))
				}
				for admitted := int64(0); admitted < int64(pods); {
					n.onLoop(func(time.Time) { admitted = n.part.counters.Admissions })
				}
				b.StopTimer()
				n.kill()
				b.StartTimer()
			}
		})
	}
}
