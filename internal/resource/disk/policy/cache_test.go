package policy

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestAPodIsHeldFromItsBacklogUntilItHasLongWrittenLittle(t *testing.T) {
	var c Cache
	step := func(seconds int, share units.Throughput, unwritten units.Bytes, want units.Bytes, why string) {
		t.Helper()
		for range seconds {
			c.Observe(Writing{Elapsed: time.Second, Share: share, Unwritten: unwritten})
		}
		if c.Ask != (stats.Ask{Cache: want}) {
			t.Fatalf("%s: it asks for %+v", why, c.Ask)
		}
	}
	step(1, 0, units.GiB, 0, "there is no bound")
	step(1, 4*mib, units.MiB, 0, "it has little")
	step(1, 4*mib, units.GiB, 32*units.MiB, "it has a backlog")
	step(1, 200*mib, 0, 100*units.MiB, "its share has grown")
	step(50, 200*mib, 0, 100*units.MiB, "it computes")
	step(10, 200*mib, 0, 0, "it has stopped writing")
}

func TestABacklogDrainsForAsLongAsItGetsSmaller(t *testing.T) {
	var c Cache
	seen := Writing{Elapsed: time.Second, Share: 4 * mib, Unwritten: 100 * units.GiB}
	for range 600 {
		seen.Unwritten -= units.MiB
		c.Observe(seen)
		if !c.Draining || c.Stuck {
			t.Fatalf("at %v it is %+v", seen.Unwritten, c)
		}
	}
	for range 5 {
		c.Observe(seen)
	}
	if c.Draining || !c.Stuck {
		t.Errorf("it stays as it is, and is %+v", c)
	}
}

func TestOnV1TheCPUIsSlowedUntilThePodKeepsToItsShare(t *testing.T) {
	const perMillicore = 2 * mib
	for share, want := range map[units.Throughput]units.Millicores{4 * mib: 4, 100 * mib: 50, 1000 * mib: 500} {
		var c Cache
		cpu := units.Core
		for range 5 {
			written := units.DiskRate{Bytes: units.Throughput(cpu) * perMillicore}
			c.Observe(Writing{
				Elapsed: time.Second, Share: share, Unwritten: 20 * units.MiB, Written: written, V1: true, CPU: cpu,
			})
			cpu = c.Ask.CPU
		}
		if c.Ask != (stats.Ask{Cache: FlushEvery, CPU: want}) {
			t.Errorf("for %v it asks for %+v", share, c.Ask)
		}
	}
}

func TestOneLargeRequestCountsByItsPieces(t *testing.T) {
	var c Cache
	for second := range 30 {
		written := units.DiskRate{Ops: 4}
		if second%8 == 0 {
			written.Bytes = 32 * mib
		}
		c.Observe(Writing{Elapsed: time.Second, Share: 4 * mib, Unwritten: 32 * units.MiB, Written: written})
		if c.WriteSize < largeWrite || c.WriteSize > largestPiece {
			t.Fatalf("after %d s the size is %v", second, c.WriteSize)
		}
	}
}
