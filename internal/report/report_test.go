package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestAFleetOfUnlikeNodes(t *testing.T) {
	start := time.Unix(1e9, 0)
	answer := func(name string, c *stats.Capacity, since time.Duration) fleet.Answer {
		s := &stats.Status{
			Since:  start.Add(since),
			Totals: stats.Accounts{{Namespace: "ci", Used: 10, Kills: 1}, {Namespace: name, Used: 1}},
		}
		s.Cluster = stats.Cluster{Capacity: c, LastEvictions: []stats.Eviction{{Name: "on-" + name, Time: start.Add(since)}}}
		return fleet.Answer{Node: name, Status: s}
	}
	r := Of([]fleet.Answer{
		answer(
			"booked",
			&stats.Capacity{
				CPU:               12000,
				RequestedCPU:      11000,
				UsedCPU:           3000,
				ReclaimableCPU:    8000,
				Memory:            8 * units.GiB,
				ReclaimableMemory: 2 * units.GiB,
				MemoryMeasured:    true,
			},
			time.Hour,
		),
		answer(
			"empty",
			&stats.Capacity{CPU: 4000, RequestedCPU: 0, UsedCPU: 0, ReclaimableCPU: 3600, Memory: 64 * units.GiB},
			0,
		),
		{Node: "new", Status: &stats.Status{Since: start, Record: stats.Record{Time: start.Add(time.Second)}}},
		{Node: "blind", Status: &stats.Status{Since: start, Record: stats.Record{Time: start.Add(time.Hour)}}},
		{Node: "silent", Error: "no answer"},
	})
	if want := (Total[units.Millicores]{2, 16000, 11000, 3000, 11600, 7000, 1.45, 0.875}); r.CPU != want {
		t.Errorf("CPU is %+v", r.CPU)
	}
	if r.Memory.Nodes != 1 || r.Memory.ReclaimableNodes != 0.25 || r.Memory.Booked != 0 {
		t.Errorf("memory is %+v", r.Memory)
	}
	if got := fmt.Sprint(r.Namespaces); got != "[{booked 1 0 0 0 0 0} {ci 20 0 0 0 0 2} {empty 1 0 0 0 0 0}]" {
		t.Errorf("the namespaces are %s", got)
	}
	if !r.Since.Equal(start) || !r.AllSince.Equal(start.Add(time.Hour)) || r.Losses[0].Name != "on-booked" {
		t.Errorf("the report is %+v", r)
	}
	for i, want := range map[int]string{2: "has just started", 3: "has not measured", 4: "no answer"} {
		if node := r.Nodes[i]; !strings.Contains(node.Error, want) {
			t.Errorf("%s has the error %q, want %q", node.Name, node.Error, want)
		}
	}
}
