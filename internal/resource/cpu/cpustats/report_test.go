package cpustats

import (
	"reflect"
	"testing"

	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestTheRoomIsWhatOtherWorkAndFeedbackLeave(t *testing.T) {
	type supply = stats.Supply[units.Millicores]
	load := &stats.Load{HP: 20, System: 3, Stolen: 2, BE: 10, BEUse: 1000}
	for name, c := range map[string]struct {
		load     *stats.Load
		feedback stats.Feedback
		want     stats.Room
	}{
		"by load": {load, stats.Feedback{}, stats.Room{
			Measured: true, Left: 60,
			BatchCPU: supply{Measured: true, Size: 10_000, Used: 2300, Reclaimable: 7000, Allowed: 10_000},
		}},
		"capped": {load, stats.Feedback{Band: stats.Shrinking, Capped: true, Ceiling: 1500}, stats.Room{
			Measured: true, Left: 5, Shrinking: true,
			BatchCPU: supply{Measured: true, Size: 10_000, Used: 2300, Reclaimable: 7000, Allowed: 1500},
		}},
		"disabled": {nil, stats.Feedback{Band: stats.Disabled, Capped: true, App: "shop/web", Slack: -1}, stats.Room{
			Stopped: "shop/web has a slack of -1.00", BatchCPU: supply{Size: 10_000},
		}},
		"unmeasured": {nil, stats.Feedback{}, stats.Room{BatchCPU: supply{Size: 10_000, Allowed: 10_000}}},
	} {
		c.want.Running = []stats.PodUse{}
		got := roomOf(&stats.CPU{Size: 10_000, Pool: 10_000, Target: 95, Load: c.load, Feedback: c.feedback})
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestEveryFallbackIsAConditionWithAFix(t *testing.T) {
	all := []string{stats.NothingEnforced, stats.RuntimeOnly, stats.NoRuntimeSocket, stats.NoIdleClass, stats.IdleUnsafe}
	figures := &stats.CPUFigures{CPU: stats.CPU{Platform: stats.Platform{Fallbacks: all}}}
	report := Report(figures, false)
	if len(report.Conditions) != len(all)+1 || report.State != stats.Failed {
		t.Fatalf("got %+v", report)
	}
	for _, c := range report.Conditions {
		if c.Reason == "" || c.Check == "" || c.Fix == "" {
			t.Errorf("got %+v", c)
		}
	}
	if observer := Report(figures, true); len(observer.Conditions) != 2 || observer.State != stats.Observing {
		t.Errorf("an observer should mind only the kernel, but reports %+v", observer)
	}
}
