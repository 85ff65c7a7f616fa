package slo

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/resource/cpu"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func TestASignalLastsFromOneUpdateToTheNext(t *testing.T) {
	for _, period := range []time.Duration{5 * time.Second, 15 * time.Second, time.Minute} {
		story(t, allowing("shop"), func(w *world) {
			w.run(qosPod(1), steady("m", usualBuckets, 0.2, period))
			w.after(period - time.Second)
			for since := time.Duration(0); since < 3*period; since += time.Second {
				signal, health := w.after(time.Second)
				if !signal.Known || signal.Age != since%period || signal.Window != period || health.OK != 1 {
					w.Fatalf("with updates every %v, %v after the first: %+v and %+v", period, since, signal, health)
				}
			}
			w.listen("192.0.2.1:80", hangs(""))
			if signal, _ := w.after(5 * time.Second); signal.Known || signal.Source != stats.SLO {
				w.Errorf("once an update is overdue: %+v", signal)
			}
		})
	}
}

func TestGoodNewsDoesNotHideASourceThatMissedAndFellSilent(t *testing.T) {
	pod := qosPod(1)
	unready, restarted := pod, pod
	unready.Ready, restarted.Containers = false, []podtracker.Container{{ID: "second"}}
	for name, silence := range map[string]func(*world){
		"its page hangs":  func(w *world) { w.listen("192.0.2.1:80", hangs("")) },
		"it goes unready": func(w *world) { w.put(unready) },
		"it is restarted": func(w *world) { w.put(unready); w.run(restarted, hangs("")) },
	} {
		t.Run(name, func(t *testing.T) {
			story(t, allowing("shop"), func(w *world) {
				w.run(pod, steady("m", usualBuckets, 0.2, time.Second))
				w.run(qosPod(2), serving(400, false))
				var judge verdict.Judge
				var plan policy.Plan
				tick := func(times int) {
					for range times {
						signal, _ := w.after(time.Second)
						heard := judge.Decide(verdict.DefaultThresholds(), verdict.Observation{Signal: signal, Elapsed: time.Second})
						seen := policy.Observation{
							Node: 2 * units.Core, Pool: 2 * units.Core, Measured: true, Elapsed: time.Second, Verdict: heard,
						}
						plan = policy.Decide(defaultPolicy(), seen, plan.State)
					}
				}
				tick(3)
				silence(w)
				tick(60)
				if plan.Feedback.Verdict() != stats.Disabled || plan.Budget != 0 {
					w.Errorf("while it is silent the budget is %v: %+v", plan.Budget, plan.Feedback)
				}
				w.send(w.here, podtracker.Deleted, pod)
				tick(60)
				if plan.Feedback.Verdict() != stats.Growing {
					w.Errorf("once it is gone: %+v", plan.Feedback)
				}
			})
		})
	}
}

func TestEverySourceIsPassedOn(t *testing.T) {
	story(t, allowing("shop"), func(w *world) {
		foreign := qosPod(4)
		foreign.Namespace = "other"
		w.run(qosPod(1), hangs(""))
		w.run(qosPod(2), serving(400, false))
		w.run(qosPod(3, "target", "10ms"), serving(400, false))
		w.put(foreign)
		var got []string
		first, _ := w.after(time.Minute)
		for signal := &first; signal != nil; signal = signal.Next {
			got = append(got, fmt.Sprint(signal.App, " ", signal.Known))
		}
		if want := []string{"shop/web-3 true", "shop/web-2 true", "shop/web-1 false"}; !slices.Equal(got, want) {
			w.Errorf("got %q, want %q", got, want)
		}
	})
}

func defaultPolicy() policy.Settings {
	can := policy.Platform{Writable: true, KernelIdle: true}.Capabilities(true, true)
	settings := can.Resolve(cpu.DefaultSettings().Policy)
	settings.Interval = time.Second
	return settings
}
