package policy

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// serve plays applications whose latency, as a share of the target, depends on the hog's quota. The
// first must have the least slack. It returns the hog's mean quota over the second half.
func (w watched) serve(seconds int, latencies ...func(hog units.Millicores) float64) (plan Plan, mean units.Millicores) {
	for second := range seconds {
		var next *verdict.Signal
		for i := len(latencies) - 1; i >= 0; i-- {
			next = &verdict.Signal{Source: stats.SLO, Known: true, App: string(rune('a' + i)), Slack: stats.Slack(1 - latencies[i](w.quota(0))), Window: time.Second, Next: next}
		}
		w.signal = *next
		if plan, _ = w.run(1); second >= seconds/2 {
			mean += w.quota(0)
		}
	}
	return plan, mean / units.Millicores(seconds-seconds/2)
}

func flat(latency float64) func(units.Millicores) float64 {
	return func(units.Millicores) float64 { return latency }
}

func TestAnUnreachableTargetGivesTheCPUBack(t *testing.T) {
	for _, latency := range []float64{0.9, 1.2, 1.6, 40} {
		w := newWatched(t)
		if plan, _ := w.serve(20, flat(latency)); plan.Feedback.NotTheCause || plan.Feedback.NeverMet != (latency > 1) {
			t.Errorf("latency %v: at first feedback is %+v", latency, plan.Feedback)
		}
		plan, _ := w.serve(100, flat(latency))
		if f := plan.Feedback; !f.NotTheCause || f.Capped || !strings.Contains(plan.Reason, "not the cause") || w.quota(0) < 8300 {
			t.Errorf("latency %v: feedback is %+v, the reason %q, and the quota %v", latency, f, plan.Reason, w.quota(0))
		}
		if plan, _ := w.serve(1, flat(0.5)); plan.Feedback.NotTheCause || plan.Feedback.NeverMet {
			t.Errorf("latency %v: still cleared after the recovery", latency)
		}
	}
}

func TestNoiseDoesNotTakeThatCPUAwayAgain(t *testing.T) {
	w, r := newWatched(t), rand.New(rand.NewPCG(1, 0))
	if _, mean := w.serve(7200, func(units.Millicores) float64 { return 4 * (1 + 0.04*r.NormFloat64()) }); mean < 7500 {
		t.Errorf("the hog has %v of 8500m on average", mean)
	}
}

func TestTheCPUComesBackOnlyAsFarAsItDoesNoHarm(t *testing.T) {
	// Each is unharmed up to 3 cores.
	harmed := func(latency float64) func(units.Millicores) float64 {
		return func(hog units.Millicores) float64 { return latency * (1 + float64(max(hog-3000, 0))/2000) }
	}
	for name, c := range map[string]struct {
		latencies []func(units.Millicores) float64
		most      units.Millicores
	}{
		"it gets slower still":            {[]func(units.Millicores) float64{harmed(4)}, 3300},
		"it would miss a target it meets": {[]func(units.Millicores) float64{harmed(0.95)}, 3100},
		"another one suffers":             {[]func(units.Millicores) float64{flat(40), harmed(0.5)}, 4200},
	} {
		if _, mean := newWatched(t).serve(1200, c.latencies...); mean < 2500 || mean > c.most {
			t.Errorf("%s: the hog has %v on average, want 2500m to %v", name, mean, c.most)
		}
	}
}

func TestAServiceThatWorksOffABacklogIsWaitedFor(t *testing.T) {
	w, latency := newWatched(t), 60.0
	if plan, _ := w.serve(55, func(units.Millicores) float64 { latency--; return latency }); plan.Feedback.NotTheCause || w.quota(0) != 10 {
		t.Errorf("feedback is %+v, and the quota %v", plan.Feedback, w.quota(0))
	}
}
