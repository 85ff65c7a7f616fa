package stats

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A CI system makes a namespace for each job, every 10 s for a week, beside a team's nightly job.
func TestMadeUpNamespacesNeitherFloodNorGetLost(t *testing.T) {
	var names nameAges
	var totals namespaceTotals
	r, tagged, points := &Record{Node: "n", Time: time.Unix(1e9, 0)}, map[string]int{}, map[string]bool{}
	const steps, night = 7 * 8640, 8640
	last, counted := map[string]float64{}, 0.0
	for step := range steps {
		r.Time = r.Time.Add(10 * time.Second)
		r.Namespaces = madeUp(step, step%night == 0)
		names.forgetUnused(r.Time)
		for _, line := range r.namespaceLines(&names) {
			words := strings.Fields(line)
			tagged[words[0]]++
			points[words[0]+words[2]] = true
		}
		if totals.add(r); step%6 == 5 { // Prometheus scrapes once a minute.
			now := map[string]float64{}
			for _, use := range totals.all() {
				now[use.Namespace] = float64(use.Used)
				counted += now[use.Namespace] - last[use.Namespace]
			}
			if last = now; len(now) > mostNamespaces+1 {
				t.Fatalf("/metrics has %d namespaces", len(now))
			}
		}
	}
	const want = 2*steps + 7*101
	if team := tagged["namespace_use,hostname=n,namespace=team"]; len(tagged) > earlyBurst+7*12+1 || team != 7 ||
		len(points) != want {
		t.Errorf(
			"InfluxDB has %d series, %d of the team's 7 points in its own, and %d points of %d",
			len(tagged),
			team,
			len(points),
			want,
		)
	}
	var reported NamespaceUse
	for _, use := range totals.sinceStart() {
		reported = reported.Plus(use)
	}
	if counted != want || reported.Used != want {
		t.Errorf("Prometheus has counted %v seconds of %d, and the status %v", counted, want, reported.Used)
	}
}

func TestAnApplicationIsGroupedByItsName(t *testing.T) {
	r := sampleRecord(0)
	r.Sources.Apps = []App{
		{Name: "web", Namespace: "shop", Pod: "web-1", Target: time.Second},
		{Name: "web", Namespace: "shop", Pod: "web-2", Target: time.Second, Measured: true, Slack: 0.5},
		{Name: "web", Namespace: "shop", Pod: "web-3", Target: time.Second, Measured: true, Slack: -0.25},
	}
	times := map[string]bool{}
	for i, line := range r.lines()[1:] {
		tags, fields := parseLine(t, line)
		if times[line[strings.LastIndex(line, " "):]] = true; fmt.Sprint(
			tags,
		) != "map[app:web hostname:node-1 namespace:shop]" ||
			(fields["slack"] == "") != (i == 0) {
			t.Errorf("got %s", line)
		}
	}
	s := NewServer(nil)
	s.Add(r)
	_, value, _ := strings.Cut(
		get(t, s, "/metrics", loopback, http.StatusOK),
		"\ngleaner_slo_slack_ratio{slo_app=\"web\",slo_namespace=\"shop\"} ",
	)
	if slack, _ := strconv.ParseFloat(strings.Fields(value + " x")[0], 64); len(times) != 3 || slack != -0.25 {
		t.Errorf("the points have %d timestamps, and the metric is %v", len(times), slack)
	}
}

func TestCapacityIsWrittenOnlyWhenItIsMeasuredAnew(t *testing.T) {
	influx, r := NewInflux(InfluxOptions{URL: "http://influx.invalid"}), sampleRecord(0)
	for tick := range 20 {
		if tick%10 == 0 {
			r.Cluster.Capacity = &Capacity{CPU: 4000}
		}
		influx.Add(r)
	}
	if queued := influx.Points().Queued; queued != 20+2 || r.Cluster.Capacity == nil {
		t.Errorf("%d points are queued", queued)
	}
}

func madeUp(step int, night bool) Accounts {
	uses := Accounts{{Namespace: fmt.Sprint("ci-", step), Used: 1}, {Namespace: fmt.Sprint("ci-", step, "b"), Used: 1}}
	if night {
		uses = append(uses, NamespaceUse{Namespace: "team", Used: 1})
		for i := range 100 { // These all come between two scrapes.
			uses = append(uses, NamespaceUse{Namespace: fmt.Sprint("nightly-", step, "-", i), Used: 1})
		}
	}
	return uses
}
