package slo

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

func TestAnnotationsWithoutTheLabelAreAProblemAndNoSignal(t *testing.T) {
	story(t, allowing("sh*"), func(w *world) {
		pod := qosPod(1)
		pod.Watched, pod.SLO, pod.LacksQoSLabel = false, nil, true
		w.run(pod, serving(1000, true))
		w.wantFailure(`but not the label hyperpilot.io/qos: "true"`)
		if signal, _ := w.after(0); signal.Source != "" || len(w.dialled) > 0 {
			t.Errorf("got %+v, after asking %v", signal, w.dialled)
		}
	})
}

func TestAMatcherThatMatchesNothingFailsAfterAWhile(t *testing.T) {
	story(t, allowing("shop"), func(w *world) {
		w.run(qosPod(1, "metric", `m{route="/chekout"}`), serving(1000, false))
		if _, health := w.after(firstRequestWithin - time.Second); health.Waiting != 1 {
			t.Errorf("at first: %+v", health)
		}
		w.wantFailure(`no series matches gleaner.dev/slo-metric, which is "m{route=\"/chekout\"}"`)
	})
}

func TestEachApplicationIsReportedAndMinutesGetAWarning(t *testing.T) {
	story(t, allowing("shop"), func(w *world) {
		replica := qosPod(1)
		replica.Owner = podtracker.Owner{Kind: "ReplicaSet", Name: "web-front-5d8f"}
		w.run(replica, serving(1000, false))
		w.run(qosPod(2, "target", "50m"), serving(1000, false))
		w.run(qosPod(3), serving(0, false))
		_, health := w.after(time.Minute)
		var got []string
		for _, a := range health.Apps {
			measured := a.Measured && a.Latency > 0 && a.Slack == stats.SlackOf(a.Target, a.Latency)
			got = append(got, fmt.Sprint(a.Name, " ", a.Pod, " ", a.Target, " ", measured))
		}
		want := "web-front web-1 50ms true, web-2 web-2 50m0s true, web-3 web-3 50ms false"
		if strings.Join(got, ", ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
		if len(health.Problems) != 1 ||
			!strings.Contains(health.Problems[0].Cause, "slo-target is 50m, which is 50 minutes: write 50ms") {
			t.Errorf("got %+v", health.Problems)
		}
	})
}
