package policy

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

func TestReclaimedTimeAddsUpWithOrWithoutALoad(t *testing.T) {
	report := stats.CPU{Size: 4000, Load: &stats.Load{BE: 25}, Reclaimed: 1}
	if Summarize(&report, 1500*time.Millisecond); report.JustReclaimed != 1.5 || report.Reclaimed != 2.5 || report.Load.BEUse != 1000 {
		t.Errorf("got %+v and %+v", report, report.Load)
	}
	report.Load = nil
	if Summarize(&report, time.Second); report.Reclaimed != 3.5 {
		t.Errorf("it counted %v seconds, not 3.5", report.Reclaimed)
	}
}

func TestTheRoomIsWhatOtherWorkAndFeedbackLeave(t *testing.T) {
	load := func() *stats.Load { return &stats.Load{HP: 20, System: 3, Stolen: 2, BE: 10} }
	for name, c := range map[string]struct {
		load     *stats.Load
		feedback stats.Feedback
		want     stats.Room
	}{
		"by load":    {load(), stats.Feedback{}, stats.Room{Measured: true, Reclaimable: 7000, Allowed: 10_000, Left: 60}},
		"capped":     {load(), stats.Feedback{Rung: stats.Shrinking, Capped: true, Ceiling: 1500}, stats.Room{Measured: true, Shrinking: true, Reclaimable: 7000, Allowed: 1500, Left: 5}},
		"disabled":   {nil, stats.Feedback{Rung: stats.Disabled, Capped: true, App: "shop/web", Slack: -1}, stats.Room{Stopped: "shop/web has a slack of -1.00"}},
		"unmeasured": {nil, stats.Feedback{}, stats.Room{Allowed: 10_000}},
	} {
		report := stats.CPU{Size: 10_000, Pool: 10_000, Target: 95, Load: c.load, Feedback: c.feedback}
		if Summarize(&report, 0); report.Room != c.want {
			t.Errorf("%s: got %+v, want %+v", name, report.Room, c.want)
		}
	}
}

func TestConditionsAreCountedAndOnlyAnSLONamesAQoSApplication(t *testing.T) {
	for source, want := range map[stats.Source]string{stats.SLO: "shop/web", stats.Pressure: ""} {
		report := stats.CPU{
			Feedback: stats.Feedback{Source: source, App: "shop/web"},
			Pods:     []stats.Pod{{Held: true, Starved: true}, {Held: true, CanEscape: true}, {Held: true, CanEscape: true, NotEnforced: "sandboxed"}},
		}
		if Summarize(&report, 0); report.Feedback.QoSApp != want || report.PodCounts != (stats.PodCounts{Held: 3, Starved: 1, CanEscape: 2, NotEnforced: 1}) {
			t.Errorf("%s: got %q and %+v", source, report.Feedback.QoSApp, report.PodCounts)
		}
	}
}
