package policy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestTheLastVerdictOutlastsASilenceAndGoesSlowly(t *testing.T) {
	alone := verdict.Signal{Source: stats.SLO}
	silences := map[string]verdict.Signal{
		"alone": alone,
		"beside a healthy one": {
			Source: stats.SLO, Known: true, App: "other", Slack: 0.9, Window: time.Second, Next: &alone,
		},
	}
	for name, silent := range silences {
		for slack, quota := range map[stats.Slack]units.Millicores{0.12: 7650, -0.2: 500, -3: 10} {
			t.Run(fmt.Sprint(name, ", after a slack of ", slack), func(t *testing.T) {
				w := newWatched(t)
				w.hear(slack, 1)
				w.signal = silent
				w.expectToStayAndThenRise(quota)
			})
		}
	}
}

func (w watched) expectToStayAndThenRise(quota units.Millicores) {
	plan, changes := w.run(120)
	if changes > 0 || w.quota(0) != quota || !plan.Cutting || !strings.Contains(plan.Reason, "silent") {
		w.Errorf("%d changes, to %v (%s)", changes, w.quota(0), plan.Reason)
	}
	w.run(60) // A minute brings a tenth of the node.
	if w.quota(0) <= quota || w.quota(0) > quota+1000 {
		w.Errorf("a minute of letting go led to %v", w.quota(0))
	}
	plan, _ = w.run(560)
	if plan.Feedback.Capped || w.quota(0) < 8300 {
		w.Errorf("it ends at %v, with %+v", w.quota(0), plan.Feedback)
	}
}

func TestASilenceSetsNoCeilingWhereThereWasNone(t *testing.T) {
	w := newWatched(t)
	w.hear(0.9, 1)
	w.signal = verdict.Signal{Source: stats.SLO}
	plan, _ := w.run(180)
	if plan.Feedback != (stats.Feedback{}) {
		t.Errorf("feedback is %+v", plan.Feedback)
	}
}

func TestGapsInTheSignalEnableNothing(t *testing.T) {
	w := newWatched(t)
	w.hear(-3, 1)
	for range 10 {
		w.signal = verdict.Signal{Source: stats.SLO}
		plan, _ := w.run(4)
		w.expect(plan, stats.None, 10)
		w.expect(w.hear(-3, 1), stats.None, 10)
	}
}

func TestAVerdictEndsWithGoodNewsOrWithItsApplication(t *testing.T) {
	endings := map[string]verdict.Signal{
		"good news":  {Source: stats.SLO, Known: true, Slack: 0.9, Window: time.Second},
		"it is gone": {},
	}
	for name, signal := range endings {
		w := newWatched(t)
		w.hear(-3, 1)
		w.signal = verdict.Signal{Source: stats.SLO}
		w.run(10)
		w.signal = signal
		plan, _ := w.run(20)
		if plan.Feedback.Capped || w.quota(0) < 8300 {
			t.Errorf("%s: the quota is %v, with %+v", name, w.quota(0), plan.Feedback)
		}
	}
}
