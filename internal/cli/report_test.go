package cli

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestReport(t *testing.T) {
	agent := stats.NewServer(nil)
	server := httptest.NewServer(agent)
	defer server.Close()
	command := "report --listen " + server.Listener.Addr().String()
	start := time.Date(2026, 3, 1, 8, 0, 0, 0, time.UTC)
	agent.Add(&stats.Record{Time: start, Node: "node-1", Mode: "observe"})
	if code, stdout, stderr := gleaner(t, command); code != 1 || !strings.Contains(stderr, "no agent gave") || !strings.Contains(stdout, "No best-effort work has been counted since") {
		t.Errorf("without figures: %d, %q and\n%s", code, stderr, stdout)
	}

	agent.Add(&stats.Record{
		Time: start.Add(time.Hour), Node: "node-1", Mode: "enforce",
		CPU: stats.CPU{Namespaces: stats.Accounts{
			{Namespace: "ci", Used: 45, Memory: units.GiB.For(time.Minute), Kills: 1}, {Namespace: "data", Used: 3600 * 1234, HeldBack: 3725.5, Evictions: 2},
		}},
		Memory: &stats.Memory{LastKills: []stats.Kill{{Victim: stats.Victim{Namespace: "ci", Name: "build"}, Time: start.Add(time.Minute), Why: "it was\nshort"}}},
		Cluster: stats.Cluster{Capacity: &stats.Capacity{
			CPU: 8000, RequestedCPU: 7600, UsedCPU: 2000, ReclaimableCPU: 5200,
			Memory: 32 * units.GiB, RequestedMemory: 24 * units.GiB, UsedMemory: 12 * units.GiB, ReclaimableMemory: 16 * units.GiB, MemoryMeasured: true,
		}},
	})
	const want = `CPU:     95% requested, 25% used. Reclaimable: 5.20 cores, or 0.65 nodes' worth of 1, of which requests book 0.60
Memory:  75% requested, 38% used. Reclaimable: 16.0Gi, or 0.50 nodes' worth of 1, of which requests book 0.25

NODE    MODE     CORES  REQUESTED  USED  RECLAIMABLE  MEMORY  REQUESTED  USED    RECLAIMABLE
node-1  enforce  8.00   7.60       2.00  5.20         32.0Gi  24.0Gi     12.0Gi  16.0Gi

Best-effort work since 2026-03-01 08:00 UTC:
NAMESPACE  CORE-HOURS  GIB-HOURS  HELD BACK  EVICTED  KILLED
ci         0.0125      0.0167     0s         0        1
data       1234        0.0000     1h2m5s     2        0
(all)      1234        0.0167     1h2m5s     2        1

WHEN                  POD       NODE    END
2026-03-01 08:01 UTC  ci/build  node-1  killed: it was short
`
	if code, stdout, stderr := gleaner(t, command); code != 0 || stdout != want {
		t.Errorf("got %d, %q and\n%s", code, stderr, stdout)
	}
	if code, stdout, _ := gleaner(t, command+" -o json"); code != 0 || !strings.Contains(stdout, `"reclaimableNodes": 0.65`) || !strings.Contains(stdout, `"cpuSeconds": 45`) {
		t.Errorf("got %d and\n%s", code, stdout)
	}
}
