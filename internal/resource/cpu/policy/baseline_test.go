package policy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// These tests run the judge's baselines and the ceiling together, in a closed loop.

// latencyBeside gives an application's latency, as a share of its target, beside a hog with some quota.
type latencyBeside func(hog units.Millicores) float64

// serve plays some applications, of which the first must have the least slack.
// It returns the hog's mean quota over the second half of the time.
func (w watched) serve(seconds int, apps ...latencyBeside) (plan Plan, mean units.Millicores) {
	var sum units.Millicores
	for second := range seconds {
		var next *verdict.Signal
		for i, latency := range slices.Backward(apps) {
			next = &verdict.Signal{
				Source: stats.SLO, Known: true, App: fmt.Sprint("app", i),
				Slack: stats.Slack(1 - latency(w.quota(0))), Window: time.Second, Next: next,
			}
		}
		w.signal = *next
		plan, _ = w.run(1)
		if second >= seconds/2 {
			sum += w.quota(0)
		}
	}
	return plan, sum / units.Millicores(seconds-seconds/2)
}

func flat(latency float64) latencyBeside {
	return func(units.Millicores) float64 { return latency }
}

func TestAnUnreachableTargetGivesTheCPUBack(t *testing.T) {
	for _, latency := range []float64{0.9, 1.2, 1.6, 40} {
		w := newWatched(t)
		plan, _ := w.serve(20, flat(latency))
		if plan.Feedback.NotTheCause || plan.Feedback.NeverMet != (latency > 1) {
			t.Errorf("latency %v: at first feedback is %+v", latency, plan.Feedback)
		}

		plan, _ = w.serve(100, flat(latency))
		if !plan.Feedback.NotTheCause || !strings.Contains(plan.Reason, "not the cause") {
			t.Errorf("latency %v: feedback is %+v, and the reason %q", latency, plan.Feedback, plan.Reason)
		}
		if plan.Feedback.Capped || w.quota(0) < 8300 {
			t.Errorf("latency %v: feedback is %+v, and the quota %v", latency, plan.Feedback, w.quota(0))
		}

		plan, _ = w.serve(1, flat(0.5))
		if plan.Feedback.NotTheCause || plan.Feedback.NeverMet {
			t.Errorf("latency %v: after the recovery feedback is %+v", latency, plan.Feedback)
		}
	}
}

func TestNoiseDoesNotTakeThatCPUAwayAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	noisy := func(units.Millicores) float64 { return 4 * (1 + 0.04*random.NormFloat64()) }
	_, mean := newWatched(t).serve(7200, noisy)
	if mean < 7500 {
		t.Errorf("the hog has %v of 8500m on average", mean)
	}
}

func TestTheCPUComesBackOnlyAsFarAsItDoesNoHarm(t *testing.T) {
	// Each is unharmed up to 3 cores.
	harmed := func(latency float64) latencyBeside {
		return func(hog units.Millicores) float64 { return latency * (1 + float64(max(hog-3000, 0))/2000) }
	}
	for name, c := range map[string]struct {
		latencies []latencyBeside
		most      units.Millicores
	}{
		"it gets slower still":            {[]latencyBeside{harmed(4)}, 3300},
		"it would miss a target it meets": {[]latencyBeside{harmed(0.95)}, 3100},
		"another one suffers":             {[]latencyBeside{flat(40), harmed(0.5)}, 4200},
	} {
		_, mean := newWatched(t).serve(1200, c.latencies...)
		if mean < 2500 || mean > c.most {
			t.Errorf("%s: the hog has %v on average, want 2500m to %v", name, mean, c.most)
		}
	}
}

func TestAServiceThatWorksOffABacklogIsWaitedFor(t *testing.T) {
	latency := 60.0
	falling := func(units.Millicores) float64 {
		latency--
		return latency
	}
	w := newWatched(t)
	plan, _ := w.serve(55, falling)
	if plan.Feedback.NotTheCause || w.quota(0) != 10 {
		t.Errorf("feedback is %+v, and the quota %v", plan.Feedback, w.quota(0))
	}
}
