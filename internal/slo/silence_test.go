package slo

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/policy"
)

func TestASignalLastsFromOneUpdateToTheNext(t *testing.T) {
	for _, period := range []time.Duration{5 * time.Second, 15 * time.Second, time.Minute} {
		story(t, allowing("shop"), func(w *world) {
			w.run(qosPod(1), steady("m", usualBuckets, 0.2, period))
			w.after(period - time.Second)
			for since := time.Duration(0); since < 3*period; since += time.Second {
				if signal, health := w.after(time.Second); !signal.Known || signal.Age != since%period || signal.Window != period || health.OK != 1 {
					w.Fatalf("with updates every %v, %v after the first: %+v and %+v", period, since, signal, health)
				}
			}
			w.listen("192.0.2.1:80", hangs(""))
			if signal, _ := w.after(5 * time.Second); signal.Known || signal.Source != policy.SLO {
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
				w.after(2 * time.Second)
				silence(w)
				if signal, health := w.after(time.Minute); signal.Known || signal.Source != policy.SLO || health.OK != 1 {
					w.Errorf("while it is silent: %+v and %+v", signal, health)
				}
				w.put(qosPod(2, "target", "10ms"))
				if signal, _ := w.after(2 * time.Second); !signal.Known || signal.App != "shop/web-2" {
					w.Errorf("bad news of the other is hidden: %+v", signal)
				}
				w.put(qosPod(2))
				if signal, _ := w.after(missStands); !signal.Known || signal.Slack < 0 {
					w.Errorf("the miss is never forgotten: %+v", signal)
				}
			})
		})
	}
}
