package slo

import (
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

func TestSignalFollowsAPodsLife(t *testing.T) {
	story(t, allowing("shop"), func(w *world) {
		pod := qosPod(1)
		pod.Watched = false
		w.run(pod, serving(400, false))
		if signal, _ := w.after(time.Minute); signal != (verdict.Signal{}) {
			w.Errorf("without the label: %+v", signal)
		}
		pod.Watched, pod.Ready = true, false
		w.put(pod)
		signal, health := w.after(time.Minute)
		if signal != (verdict.Signal{Source: stats.SLO}) || health.Waiting != 1 || len(w.dialled) != 0 {
			w.Errorf("before it is ready: %+v, %+v, dialled %v", signal, health, w.dialled)
		}
		pod.Ready = true
		w.put(pod)
		want := verdict.Signal{
			Source: stats.SLO, Known: true, App: "shop/web-1", Slack: 0.602, Latency: 19900 * time.Microsecond,
			Age: 300 * time.Millisecond, Window: time.Second,
		}
		if signal, health := w.after(1300 * time.Millisecond); signal != want || health.OK != 1 {
			w.Errorf("got %+v and %+v, want %+v", signal, health, want)
		}
		pod.Terminating = true
		w.put(pod)
		signal, _ = w.after(time.Minute)
		if signal != (verdict.Signal{}) || w.dialled["192.0.2.1:80"] != 2 || w.logged.Len() > 0 {
			w.Errorf("while it ends: %+v, dialled %v, logged %q", signal, w.dialled, &w.logged)
		}
	})
}

func TestTheWorstFreshSlackCounts(t *testing.T) {
	story(t, allowing(AllNamespaces), func(w *world) {
		w.run(qosPod(1), serving(400, false))
		w.run(qosPod(2, "target", "1s"), serving(400, true))
		w.run(qosPod(3, "target", "10ms"), serving(400, false))
		if signal, _ := w.after(time.Second); signal.App != "shop/web-3" || signal.Slack >= 0 {
			w.Errorf("got %+v", signal)
		}
		w.listen("192.0.2.3:80", says("HTTP/1.1 500 Oops\r\n\r\n"))
		signal, health := w.after(time.Second)
		if signal.App != "shop/web-3" || signal.Age != time.Second || health.Failing != 1 {
			w.Errorf("after one failure: %+v, %+v", signal, health)
		}
		if signal, health := w.after(4 * time.Second); signal.App != "shop/web-1" || health.OK != 2 {
			w.Errorf("once that is stale: %+v, %+v", signal, health)
		}
	})
}

func TestNamespacesMustBeAllowed(t *testing.T) {
	story(t, allowing("other"), func(w *world) {
		w.run(qosPod(1), serving(400, false))
		w.run(qosPod(2), serving(400, false))
		signal, health := w.after(time.Minute)
		if signal.Source != "" || health.Failing != 2 || len(w.dialled) != 0 ||
			strings.Count(w.logged.String(), "slo.namespaces") != 1 {
			w.Errorf("got %+v and %+v, dialled %v, logged %q", signal, health, w.dialled, &w.logged)
		}
		w.configure(allowing("other", "shop"))
		if _, health := w.after(time.Second); health.OK != 2 {
			w.Errorf("once allowed: %+v", health)
		}
		w.configure(allowing("shop"))
		if _, health := w.after(0); health.OK != 2 {
			w.Errorf("a change that is not about them lost their samples: %+v", health)
		}
		w.configure(allowing())
		if signal, _ := w.after(time.Minute); signal.Source != "" || w.dialled["192.0.2.1:80"] != 2 {
			w.Errorf("once no longer allowed: %+v, dialled %v", signal, w.dialled)
		}
	})
}

func TestPodsThatAreNotScraped(t *testing.T) {
	with := func(change func(*podtracker.Pod)) podtracker.Pod {
		pod := qosPod(1)
		change(&pod)
		return pod
	}
	for cause, pod := range map[string]podtracker.Pod{
		"best-effort":              with(func(p *podtracker.Pod) { p.Class = podtracker.BE }),
		"has no gleaner.dev/slo-*": with(func(p *podtracker.Pod) { p.SLO = nil }),
		`"127.0.0.1" cannot be`:    with(func(p *podtracker.Pod) { p.IP = "127.0.0.1" }),
		`"fe80::1" cannot be`:      with(func(p *podtracker.Pod) { p.IP = "fe80::1" }),
		`"web.example" cannot be`:  with(func(p *podtracker.Pod) { p.IP = "web.example" }),
		"a port that it declares": with(func(p *podtracker.Pod) {
			p.HostNetwork, p.Ports = true, []podtracker.Port{{Number: 81}}
		}),
		"slo-host is unknown":          qosPod(1, "host", "192.0.2.9"),
		"slo-port is missing":          qosPod(1, "port", " "),
		`slo-port is "65536"`:          qosPod(1, "port", "65536"),
		`slo-path is "@192.0.2.9/"`:    qosPod(1, "path", "@192.0.2.9/"),
		`slo-path is "//192.0.2.9/"`:   qosPod(1, "path", "//192.0.2.9/"),
		`slo-path is "/a\r\nB:c"`:      qosPod(1, "path", "/a\r\nB:c"),
		"slo-path is longer":           qosPod(1, "path", strings.Repeat("/a", 1000)),
		`slo-quantile is "99"`:         qosPod(1, "quantile", "99"),
		`slo-quantile is "NaN"`:        qosPod(1, "quantile", "NaN"),
		`slo-unit is "minutes"`:        qosPod(1, "unit", "minutes"),
		`slo-target is "50"`:           qosPod(1, "target", "50"),
		`slo-target is "0s"`:           qosPod(1, "target", "0s"),
		`slo-metric is "rate(m[1m])":`: qosPod(1, "metric", "rate(m[1m])"),
	} {
		t.Run(cause, func(t *testing.T) {
			story(t, allowing("shop"), func(w *world) {
				w.put(pod)
				w.put(pod)
				w.wantFailure(cause)
				if len(w.dialled) != 0 {
					w.Errorf("dialled %v", w.dialled)
				}
			})
		})
	}
}

func TestDeclaredPorts(t *testing.T) {
	for _, port := range []string{"metrics", "80"} {
		story(t, allowing("shop"), func(w *world) {
			pod := qosPod(1, "port", port)
			pod.HostNetwork, pod.Ports = true, []podtracker.Port{{Name: "web", Number: 81}, {Name: "metrics", Number: 80}}
			w.run(pod, serving(400, false))
			if signal, health := w.after(time.Second); !signal.Known {
				w.Errorf("%s: got %+v", port, health)
			}
		})
	}
}

func TestOnlyTheOldestPodsAreScraped(t *testing.T) {
	story(t, allowing("shop"), func(w *world) {
		for n := maxScraped + 1; n > 0; n-- {
			w.run(qosPod(n), serving(400, false))
		}
		_, health := w.after(time.Second)
		if health.OK != maxScraped || health.Failing != 1 || health.Problems[0].Pod != qosPod(maxScraped+1).Name {
			w.Errorf("got %+v", health)
		}
		w.send(w.here, podtracker.Deleted, qosPod(1))
		if _, health := w.after(time.Second); health.OK != maxScraped || health.Failing != 0 {
			w.Errorf("once there is room: %+v", health)
		}
	})
}

func TestASourceThatFlapsIsLoggedOnce(t *testing.T) {
	story(t, allowing("shop"), func(w *world) {
		pod, good := qosPod(1), serving(400, false)
		for range 5 {
			pod.Ready = true
			w.run(pod, nil)
			w.after(20 * time.Second)
			w.listen("192.0.2.1:80", good)
			if signal, _ := w.after((maxBackoff + 1) * time.Second); !signal.Known {
				w.Fatal("it has not recovered")
			}
			pod.Ready = false
			w.put(pod)
		}
		w.after(quietFor)
		before := strings.Count(w.logged.String(), "\n")
		w.run(qosPod(1), nil)
		if before != 1 || strings.Count(w.logged.String(), "\n") != 2 {
			w.Errorf("want one line, and another after a quiet time: %s", &w.logged)
		}
	})
}

func TestARestartedContainerStartsAfresh(t *testing.T) {
	story(t, allowing("shop"), func(w *world) {
		pod := qosPod(1)
		w.run(pod, serving(400, false))
		w.after(time.Second)
		pod.Containers = []podtracker.Container{{ID: "second"}}
		w.run(pod, serving(4000, false)) // No counter is seen to fall.
		if signal, _ := w.after(0); signal.Known {
			w.Errorf("got %+v", signal)
		}
	})
}
