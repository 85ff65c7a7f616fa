package stats_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/congestion"
	"gleaner.dev/gleaner/internal/parts"
	"gleaner.dev/gleaner/internal/resource/cpu/cpustats"
	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// withParts has every figure that an agent can report.
func withParts(containers int) *stats.Record {
	r := stats.WholeRecord(containers)
	r.Time = r.Time.UTC()
	memory := &memstats.Figures{
		Protected: true, Action: memstats.Confine, Confined: 2, Kills: 3, Freed: 4 << 30,
		Use: &memstats.Use{
			Allocatable: 16 << 30, Headroom: 3 << 30, Target: 2 << 30, Spare: 1 << 30, Reclaimable: 7 << 30,
			HPWorkingSet: 9 << 30, BEWorkingSet: 6 << 30, HPCache: 5 << 29, BECache: 1 << 29,
		},
	}
	disk := &diskstats.Figures{
		Cycle: 42, MaxReads: 3000, Protected: true, Limited: 1, Undone: 2,
		Use: &diskstats.Use{
			Reads: 30, Writes: 70, HPReads: 10, HPWrites: 20, BEReads: 20, BEWrites: 50, ReadLimit: 2840, WriteLimit: -1,
		},
		Devices: []diskstats.Device{{
			Name: "sda", Number: "8:0", HPRead: 1 << 10, HPWrite: 2 << 10, BERead: 3 << 20, BEWrite: 4 << 20,
			HPOps: 30, BEOps: 70, Latency: time.Millisecond, Usual: time.Millisecond / 2, Wait: 3,
			Action: congestion.Hold, Cause: diskstats.Waited, BoundBytes: 8 << 20, BoundOps: 200, Cached: 1 << 20,
		}},
		HeldBack: []diskstats.Pod{{
			Namespace: "batch-processing", Name: "job", Device: "sda",
			Use: units.DiskRate{Bytes: 7 << 20, Ops: 70}, Cause: diskstats.Waited,
		}},
	}
	add := func(part string, report stats.Report) {
		report.Part = part
		report.Took = time.Millisecond / 2
		r.Add(report)
	}
	add("cpu", cpustats.Report(&stats.CPUFigures{CPU: r.CPU, Counters: r.Counters.CPUCounters}, false))
	add("memory", memory.Report(false))
	add("disk", disk.Report(false))
	return r
}

func TestInfluxSchema(t *testing.T) {
	r := withParts(2)
	r.Usage[1].Started = r.Time.Add(-time.Minute)
	settings := map[string]string{"cpu.period": "100ms", "bestEffort.selectors": `["a=b"]`}
	lines := append(r.Lines(), stats.SettingsLine(r.Node, r.Time, settings))
	stats.WantGolden(t, "testdata/schema.golden", strings.Join(lines, "\n")+"\n")
}

func TestMetricNames(t *testing.T) {
	influx := stats.NewInflux(stats.InfluxOptions{URL: "http://influx.invalid", Bucket: "gleaner"})
	s := stats.NewServer(influx)
	text := stats.Get(t, s, "/metrics", stats.Loopback, http.StatusOK)
	if !strings.Contains(text, "gleaner_active 0") || strings.Contains(text, "gleaner_budget") {
		t.Errorf("before the first tick:\n%s", text)
	}
	s.Add(withParts(0))
	influx.Add(withParts(2))
	var ours strings.Builder
	for line := range strings.Lines(stats.Get(t, s, "/metrics", "192.0.2.1:1", http.StatusOK)) {
		if strings.Contains(line, "gleaner_") {
			ours.WriteString(line)
		}
	}
	stats.WantGolden(t, "testdata/metrics.golden", ours.String())
}

func TestStatusAnswersLoopbackOnly(t *testing.T) {
	s := stats.NewServer(nil)
	stats.Get(t, s, "/status", stats.Loopback, http.StatusServiceUnavailable)
	s.Add(withParts(0))
	for _, peer := range []string{"192.0.2.1:1", "[2001:db8::1]:1", ""} {
		stats.Get(t, s, "/status", peer, http.StatusForbidden)
	}
	for _, peer := range []string{stats.Loopback, "[::1]:1", "[::ffff:127.0.0.1]:1"} {
		var got bytes.Buffer
		if err := json.Indent(&got, []byte(stats.Get(t, s, "/status", peer, http.StatusOK)), "", "  "); err != nil {
			t.Fatal(err)
		}
		stats.WantGolden(t, "testdata/status.golden", got.String())
	}
}

// `gleaner status -o json` knows no part, and must still print every part's figures.
func TestADecodedStatusIsEncodedWhole(t *testing.T) {
	s := stats.NewServer(nil)
	s.Add(withParts(0))
	sent := stats.Get(t, s, "/status", stats.Loopback, http.StatusOK)
	var status stats.Status
	if err := json.Unmarshal([]byte(sent), &status); err != nil {
		t.Fatal(err)
	}
	if again, err := json.Marshal(status); err != nil || string(again)+"\n" != sent {
		t.Errorf("the agent sent\n%s\nand a reader passes on\n%s\n%v", sent, again, err)
	}
}

func TestTheReferenceFollowsTheDeclarations(t *testing.T) {
	var figures []any
	for _, part := range parts.All {
		if part.Figures != nil {
			figures = append(figures, part.Figures)
		}
	}
	stats.CheckDeclarations(t, figures)
}
