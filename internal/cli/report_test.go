package cli

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/report"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestReport(t *testing.T) {
	agent := stats.NewServer(nil)
	server := httptest.NewServer(agent)
	defer server.Close()
	command := "report --listen " + server.Listener.Addr().String()
	start := time.Date(2026, 3, 1, 8, 0, 0, 0, time.UTC)
	parts := []stats.Report{{Part: "any"}}
	agent.Add(&stats.Record{Time: start, Node: "node-1", Mode: "observe", Parts: parts})
	code, stdout, stderr := gleaner(t, command)
	if code != 1 || !strings.Contains(stderr, "no agent gave") {
		t.Errorf("without figures: %d and %q", code, stderr)
	}
	for _, want := range []string{"the agent has just started", "No best-effort work has been counted since"} {
		if !strings.Contains(stdout, want) {
			t.Errorf("no %q in\n%s", want, stdout)
		}
	}

	status := stats.Status{Since: start, Totals: stats.Accounts{
		{Namespace: "ci", Used: 45, Memory: units.GiB.For(time.Minute), Kills: 1},
		{Namespace: "data", Used: 3600 * 1234, HeldBack: 3725.5, Evictions: 2},
	}}
	kill := stats.Eviction{Namespace: "ci", Name: "build", Time: start.Add(time.Minute), Why: "it was\nshort"}
	status.Record = stats.Record{
		Time: start.Add(time.Hour), Node: "node-1", Mode: "enforce",
		Parts: []stats.Report{{Part: "any", Kills: []stats.Eviction{kill}}},
		Cluster: stats.Cluster{Capacity: &stats.Capacity{
			CPU: 8000, RequestedCPU: 7600, UsedCPU: 2000, ReclaimableCPU: 5200,
			Memory: 32 * units.GiB, RequestedMemory: 24 * units.GiB, UsedMemory: 12 * units.GiB,
			ReclaimableMemory: 16 * units.GiB, MemoryMeasured: true,
		}},
	}
	command = "report --listen " + serveStatus(t, &status)
	const want = `
CPU:     5.20 of 8.00 cores are idle. Services have reserved 4.80 of those, so only placement can use them.
Memory:  16.0Gi of 32.0Gi is idle. Services have reserved 8192Mi of that, so only placement can use it.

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
	if code, stdout, stderr := gleaner(t, command); code != 0 || stdout != want[1:] {
		t.Errorf("got %d, %q and\n%s", code, stderr, stdout)
	}
	code, stdout, _ = gleaner(t, command+" -o json")
	for _, want := range []string{`"reclaimableNodes": 0.65`, `"cpuSeconds": 45`} {
		if code != 0 || !strings.Contains(stdout, want) {
			t.Errorf("got %d, and no %q in\n%s", code, want, stdout)
		}
	}
}

func TestTheTotalsOfOtherFleets(t *testing.T) {
	for want, total := range map[string]report.Total[units.Millicores]{
		"No agent has measured it.":    {},
		"0.00 of 2.00 cores are idle.": {Nodes: 1, Allocatable: 2000},
		"12.00 of 32.00 cores are idle, which is 1.5 nodes' worth. " +
			"Services have reserved none of that, so best-effort pods can use it without placement.": {
			Nodes: 4, Allocatable: 32000, Reclaimable: 12000, ReclaimableNodes: 1.5,
		},
	} {
		if got := describeCPU(total); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
