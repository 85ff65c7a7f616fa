package policy

import (
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestTheLastVerdictOutlastsASilenceAndGoesSlowly(t *testing.T) {
	silences := map[string]verdict.Signal{
		"alone":                {Source: stats.SLO},
		"beside a healthy one": {Source: stats.SLO, Known: true, App: "other", Slack: 0.9, Window: time.Second, Next: &verdict.Signal{Source: stats.SLO}},
	}
	for name, silent := range silences {
		for slack, quota := range map[stats.Slack]units.Millicores{0.12: 7650, -0.2: 500, -3: 10} {
			w := newWatched(t)
			w.hear(slack, 1)
			w.signal = silent
			if plan, changes := w.run(120); changes > 0 || w.quota(0) != quota || !plan.Cutting || !strings.Contains(plan.Reason, "silent") {
				t.Errorf("%s, after a slack of %v: %d changes, to %v (%s)", name, slack, changes, w.quota(0), plan.Reason)
			}
			// A minute brings a tenth of the node.
			if w.run(60); w.quota(0) <= quota || w.quota(0) > quota+1000 {
				t.Errorf("%s, after a slack of %v: a minute of letting go led to %v", name, slack, w.quota(0))
			}
			if plan, _ := w.run(560); plan.Feedback.Capped || w.quota(0) < 8300 {
				t.Errorf("%s, after a slack of %v: it ends at %v, with %+v", name, slack, w.quota(0), plan.Feedback)
			}
		}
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
	for name, signal := range map[string]verdict.Signal{"good news": {Source: stats.SLO, Known: true, Slack: 0.9, Window: time.Second}, "it is gone": {}} {
		w := newWatched(t)
		w.hear(-3, 1)
		w.signal = verdict.Signal{Source: stats.SLO}
		w.run(10)
		w.signal = signal
		if plan, _ := w.run(20); plan.Feedback.Capped || w.quota(0) < 8300 {
			t.Errorf("%s: the quota is %v, with %+v", name, w.quota(0), plan.Feedback)
		}
	}
}
