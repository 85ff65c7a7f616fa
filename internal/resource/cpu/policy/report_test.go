package policy

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

func TestReclaimedTimeAddsUpWithOrWithoutALoad(t *testing.T) {
	report := stats.CPU{Size: 4000, Load: &stats.Load{BE: 25}, Reclaimed: 1}
	Summarize(&report, 1500*time.Millisecond)
	if report.JustReclaimed != 1.5 || report.Reclaimed != 2.5 || report.Load.BEUse != 1000 {
		t.Errorf("got %+v and %+v", report, report.Load)
	}
	report.Load = nil
	Summarize(&report, time.Second)
	if report.Reclaimed != 3.5 {
		t.Errorf("it counted %v seconds, not 3.5", report.Reclaimed)
	}
}

func TestConditionsAreCountedAndOnlyAnSLONamesAQoSApplication(t *testing.T) {
	for source, want := range map[stats.Source]string{stats.SLO: "shop/web", stats.Pressure: ""} {
		report := stats.CPU{
			Feedback: stats.Feedback{Source: source, App: "shop/web"},
			Pods: []stats.Pod{
				{Held: true, Starved: true}, {Held: true, CanEscape: true}, {Held: true, CanEscape: true, NotEnforced: "sandboxed"},
			},
		}
		Summarize(&report, 0)
		if report.Feedback.QoSApp != want ||
			report.PodCounts != (stats.PodCounts{Held: 3, Starved: 1, CanEscape: 2, NotEnforced: 1}) {
			t.Errorf("%s: got %q and %+v", source, report.Feedback.QoSApp, report.PodCounts)
		}
	}
}
