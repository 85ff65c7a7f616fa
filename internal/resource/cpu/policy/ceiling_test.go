package policy

import (
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// watched is a node of ten CPUs whose hog has grown to 8500m.
type watched struct {
	*node
	*testing.T
}

func newWatched(t *testing.T) watched {
	n := newNode(10)
	n.seen.Others = 1000
	n.add(endless, 500)
	n.run(10)
	return watched{n, t}
}

func (w watched) hear(slack stats.Slack, ticks int) Plan {
	w.signal = verdict.Signal{Source: stats.SLO, Known: true, Slack: slack, Window: time.Second}
	plan, _ := w.run(ticks)
	return plan
}

func (w watched) expect(plan Plan, action stats.Action, quota units.Millicores) {
	w.Helper()
	if plan.Action != action || w.quota(0) != quota {
		w.Errorf("%s (%s) to %v, want %s to %v", plan.Action, plan.Reason, w.quota(0), action, quota)
	}
}

func TestEachBandHasItsAction(t *testing.T) {
	for _, c := range []struct {
		slack  stats.Slack
		action stats.Action
		quota  units.Millicores
	}{
		{0.5, stats.None, 8500},
		{0.25, stats.None, 8500},
		{0.12, stats.Shrink, 7650},
		{-0.03, stats.Shrink, 6375},
		{-0.2, stats.Reset, 500},
		{-0.6, stats.Disable, 10},
	} {
		w := newWatched(t)
		w.expect(w.hear(c.slack, 1), c.action, c.quota)
	}
}

func TestTheHoldingBandTakesNoNewRoom(t *testing.T) {
	w := newWatched(t)
	w.hear(0.25, 1)
	w.seen.Others = 0
	w.expect(w.hear(0.25, 5), stats.None, 8500)
	w.expect(w.hear(0.31, 5), stats.None, 8500)
	w.expect(w.hear(0.9, 5), stats.None, 9500)
}

func TestDisabledWorkWaitsLongerEachTimeThatItsReturnHurts(t *testing.T) {
	w := newWatched(t)
	for _, wait := range []int{5, 10, 20} {
		w.expect(w.hear(-1, 1), stats.Disable, 10)
		w.expect(w.hear(0.8, wait-1), stats.None, 10)
		w.expect(w.hear(0.8, 1), stats.Enable, 500)
	}
	plan := w.hear(0.8, 60)
	if plan.Feedback.Capped || w.quota(0) != 8500 {
		t.Errorf("with the cause gone the hog has %v, and feedback is %+v", w.quota(0), plan.Feedback)
	}
}

func TestOneReadingMakesOneStep(t *testing.T) {
	w := newWatched(t)
	w.signal = verdict.Signal{Source: stats.SLO, Known: true, Slack: 0.12, Window: 15 * time.Second}
	for range 14 {
		w.run(1)
		w.signal.Age += time.Second
	}
	if w.quota(0) != 7650 {
		t.Errorf("the hog has %v, want 7650m", w.quota(0))
	}
}

func TestWithoutAVerdictTheLoadDecidesAndSaysSo(t *testing.T) {
	w := newWatched(t)
	w.hear(0.9, 1)
	w.signal = verdict.Signal{Source: stats.SLO, Slack: -1}
	w.seen.Others = 6000
	plan, _ := w.run(5)
	w.expect(plan, stats.None, 3500)
	if plan.Feedback != (stats.Feedback{}) || !strings.Contains(plan.Reason, "follows the load alone") {
		t.Errorf("feedback is %+v, and the reason %q", plan.Feedback, plan.Reason)
	}
}

func TestPressureOnlyShrinksAndIsDroppedIfThatDoesNotHelp(t *testing.T) {
	w := newWatched(t)
	w.signal = verdict.Signal{Source: stats.Pressure, Known: true, Slack: -3, Window: time.Second}
	plan, _ := w.run(1)
	w.expect(plan, stats.Shrink, 5950)
	plan, _ = w.run(15)
	w.expect(plan, stats.None, 500)
	plan, _ = w.run(60)
	w.expect(plan, stats.None, 8500)
	if !plan.Feedback.NotTheCause {
		t.Errorf("feedback is %+v", plan.Feedback)
	}
}

func TestTheBudgetStandsStillAboveGrowBelow(t *testing.T) {
	n := newNode(10)
	n.settings.GrowBelow = 50
	n.seen.Others = 1000
	n.add(endless, 500)
	plan, _ := n.run(10)
	if plan.Budget != 4500 {
		t.Errorf("the budget is %v (%s), want the first step past 50%% load", plan.Budget, plan.Reason)
	}
}
