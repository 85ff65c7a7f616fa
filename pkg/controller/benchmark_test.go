package controller

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// BenchmarkTick times a tick on a node whose pods are all BE, admitted and asleep.
func BenchmarkTick(b *testing.B) {
	for _, pods := range []int{250, 2500} {
		b.Run(fmt.Sprint(pods, "pods"), func(b *testing.B) {
			var files unix.Rlimit
			if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &files); err != nil || files.Cur < uint64(8*pods) {
				b.Skipf("needs %d open files, and may have %d", 8*pods, files.Cur)
			}
			n := newNode(b)
			n.config.Runtime = nil
			for i := range pods {
				n.add(fmt.Sprint("job", i), be, burstable, 10, 0)
			}
			n.open(n.config)
			n.c.start(time.Now())
			// A watcher that hears nothing keeps the ticks from listing the tree anew, as on a calm node.
			n.c.watcher = newWatcher(n.c.log)
			defer n.c.watcher.close()
			now := time.Now()
			tick := func() {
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
			expect(n, "the number of admissions", n.last.Counters.Admissions, int64(pods))
			expect(n, "the number of errors", n.logged("level=ERROR"), 0)
		})
	}
}
