package doctor

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/pkg/stats"
)

func TestDisksAreJudgedByTheAgentsReports(t *testing.T) {
	e := exam{config: config.Default()}
	for node, d := range map[string]*stats.Disk{
		"old": nil, "v1": {}, "v2": {Devices: []stats.DiskDevice{{Cached: 1}}}, "blind": {Problem: "no controller"},
		"racy":   {UnsafeKernel: true, Problem: stats.DiskKernelUnsafe},
		"spared": {Devices: []stats.DiskDevice{{BoundOps: 100, Spared: true}}},
		"undone": {Devices: []stats.DiskDevice{{Banned: time.Second}}}, "cached": {Devices: []stats.DiskDevice{{BoundOps: 100, Cached: 1}}},
	} {
		record := stats.Record{Mode: "enforce", Disk: d, CPU: stats.CPU{Platform: stats.Platform{Cgroups: node}}}
		e.answers = append(e.answers, fleet.Answer{Node: node, Status: &stats.Status{Record: record}})
	}
	var some, off findings
	e.checkDisks(t.Context(), &some)
	wantFindings(t, some, "warn the agent does not protect the disks (on old)", "that takes v2 (on v1)", "ok BE pods can be bounded (on v2)",
		"skip the disks are not fully protected (on blind)", "services can wait behind them (on racy)",
		"removed under one (on spared)", "and is undone (on undone)", "which is not bounded (on cached)")
	e.config, _ = config.Parse([]byte("disk.protect: false"))
	e.checkDisks(t.Context(), &off)
	wantFindings(t, off, "warn disk.protect is off")
}
