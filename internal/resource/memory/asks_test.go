package memory

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestOnV1AnAskTrimsTheCacheAndSetsNoLimit(t *testing.T) {
	const trim = "memory/kubepods/poda/memory.force_empty"
	n := newNode(t)
	n.add("a", units.NoLimit, cgroups.MemoryUse{Anon: 100 * mib})
	n.start()
	n.pods.SetAsks(stats.Asks{"a": {Cache: 16 * mib}})
	n.part.timer = time.NewTimer(time.Hour) // No look comes between ticks.
	for _, step := range []struct {
		cache   units.Bytes
		trimmed bool
	}{{10 * mib, false}, {500 * mib, true}, {30 * mib, false}, {40 * mib, false}, {50 * mib, true}} {
		n.write(trim, "")
		n.use("a", cgroups.MemoryUse{Anon: 100 * mib, Cache: step.cache})
		n.tick(time.Second)
		n.part.writes.Wait()
		if written, _ := os.ReadFile(filepath.Join(n.root, trim)); len(written) > 0 != step.trimmed {
			t.Errorf("with %v of cache, it wrote %q", step.cache, written)
		}
		n.wantLimit("a", units.NoLimit, "a limit could kill it")
	}
}
