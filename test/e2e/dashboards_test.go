package e2e

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gleaner.dev/gleaner/test/monitoring"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/rig"
)

// dashboards gives every panel something to show, and then asks as Grafana would.
func dashboards(r *rig.Rig) {
	rules, err := os.ReadFile(r.Manifest("monitoring/alerts.yaml"))
	r.Must(err)
	r.Must(r.WriteFile(r.Ctx, "/run/alerts.yaml", rules))
	setNodeMode(r, "observe")
	agent := r.Acting(rig.Launch{
		Args:   []string{"--influx-url", r.InfluxURL},
		Config: rig.NoDelay + "\nslo: {namespaces: [default]}\nstats: {containerInterval: 1s, podMetrics: true}",
	})
	r.Prometheus("gleaner", agent.Address(), "/run/alerts.yaml")
	scraped := func(what, promQL string) {
		r.Helper()
		r.Within(2*time.Minute, what, func() error { return hasData(r.PromQL(r.Ctx, promQL)) })
	}

	service := r.Serve(r.QoSPod("shop", rig.SLO{Target: roomy, Base: serviceTime}))
	hog := r.Start(rig.NewPod("hog", "spin").BE())
	r.Eventually("the hog uses CPU in observe mode", func() error {
		return rig.Want(hogHours(r, hog)*3600 > 3, "too little")
	})
	observed := stopHog(r, agent, hog)
	setNodeMode(r, "enforce")
	hog.AwaitHeld()
	hog.Signal("CONT")
	awaitGrowth(r, hog)
	agent.Ticks(5)
	full := r.StartAll(rig.NewPod("guaranteed", "spin").Guaranteed(r.Size()*5/10),
		rig.NewPod("burstable", "spin").CPU(r.Size()*3/10, 0))
	scraped("the hog starves", `gleaner_top_be_pod_cores{condition="starved"}`)
	r.Remove(full...)
	service.Target(tooTight)
	scraped("the hog is throttled", `gleaner_top_be_pod_cores{condition="throttled"}`)
	scraped("an alert notices the missed target", `ALERTS{alertname=~"GleanerSLOMissed.*"}`)

	queries, err := monitoring.Queries(r.Manifest("monitoring/dashboards"))
	r.Must(err)
	for _, selector := range monitoring.Selectors(string(rules)) {
		queries = append(queries, monitoring.Query{Where: "alerts.yaml", PromQL: "last_over_time(" + selector + "[10m])"})
	}
	// No pod here is old enough for a tag, or loads a disk. Package monitoring tests the panels for those.
	queries = slices.DeleteFunc(queries, func(q monitoring.Query) bool {
		return strings.Contains(q.InfluxQL, `"pod" != ''`) || strings.Contains(q.InfluxQL, `FROM "disk"`) ||
			strings.Contains(q.PromQL, "gleaner_disk_") && q.Where != "alerts.yaml"
	})
	unanswered := slices.Clone(queries)
	r.Eventually("every query has data", func() error {
		var failures []error
		unanswered = slices.DeleteFunc(unanswered, func(q monitoring.Query) bool {
			_, err := ask(r, q, monitoring.Last(10*time.Minute, r.Name))
			failures = append(failures, err)
			return err == nil
		})
		return errors.Join(failures...)
	})
	r.Logf("%d queries have data", len(queries))

	for _, q := range queries {
		rows, err := ask(r, q, monitoring.Last(10*time.Minute, "another-node"))
		if strings.HasPrefix(q.Where, "gleaner-node-") && !strings.HasSuffix(q.Where, "$node") {
			expect(r, errors.Is(err, errNoData), "%s shows another node's data: %v, %v", q.Where, rows, err)
		}
		switch _, title, _ := strings.Cut(q.Where, ": "); {
		case err != nil:
		case strings.HasPrefix(title, "Most "):
			expect(r, len(rows) == 1 && (rows[0]["be_pod"] == hog.Name || rows[0]["hostname"] == r.Name),
				"%s shows %v", q.Where, rows)
		case title == "Nodes" || title == "BE pods":
			expect(r, figure(rows) == 1, "%s shows %v", q.Where, rows)
		}
	}
	wantReclaimed(r, queries, stopHog(r, agent, hog)-observed)
}

// stopHog returns the CPU-hours that the hog has used, once the agent has seen the last of them.
func stopHog(r *rig.Rig, agent *rig.Agent, hog *rig.Pod) float64 {
	hog.Signal("STOP")
	agent.Ticks(2)
	return hogHours(r, hog)
}

// wantReclaimed holds the tiles to the kernel's count of the CPU-hours that were used outside observe mode.
func wantReclaimed(r *rig.Rig, queries []monitoring.Query, used float64) {
	now := time.Now()
	r.Eventually("both databases are up to date", func() error {
		return errors.Join(
			hasData(r.Influx(r.Ctx, fmt.Sprintf(`SELECT cycle FROM cpu_quota WHERE time > %d`, now.UnixNano()))),
			hasData(r.PromQL(r.Ctx, fmt.Sprintf(`timestamp(gleaner_active) > %d`, now.Unix()+1))))
	})
	tiles := slices.DeleteFunc(slices.Clone(queries), func(q monitoring.Query) bool {
		return !strings.HasSuffix(q.Where, "CPU-hours reclaimed")
	})
	expect(r, len(tiles) == 4, "%d dashboards show CPU-hours", len(tiles))
	for _, q := range tiles {
		for _, last := range []time.Duration{10 * time.Minute, 7 * 24 * time.Hour} {
			rows, err := ask(r, q, monitoring.Last(last, r.Name))
			r.Must(err)
			r.Logf("%s: %.1f%% of the hog's %.1f CPU-seconds, over %v", q.Where, 100*figure(rows)/used, used*3600, last)
			expect(r, math.Abs(figure(rows)/used-1) < 0.05,
				"%s shows %v over %v, and the hog used %v", q.Where, rows, last, used)
		}
	}
}

func hogHours(r *rig.Rig, hog *rig.Pod) float64 {
	script := r.Pick(`cat "$(echo "$1" | sed s,/cpu/,/cpuacct/,)/cpuacct.usage"`,
		`sed -n 's/^usage_usec \(.*\)/\1000/p' "$1/cpu.stat"`)
	used, err := time.ParseDuration(strings.TrimSpace(r.Sh(script, hog.Dir)) + "ns")
	r.Must(err)
	return used.Hours()
}

var errNoData = errors.New("no data")

// ask sends a query for a time range that ends now. Prometheus answers for that moment only.
func ask(r *rig.Rig, q monitoring.Query, view monitoring.View) (rows []node.Row, err error) {
	text := q.Text(view)
	if q.PromQL != "" {
		rows, err = r.PromQL(r.Ctx, text)
	} else {
		rows, err = r.Influx(r.Ctx, text)
	}
	err = hasData(rows, err)
	columns, _, _ := strings.Cut(text, "FROM ")
	for _, alias := range regexp.MustCompile(` AS "([^"]+)"`).FindAllStringSubmatch(columns, -1) {
		if err == nil && rows[0][alias[1]] == "" {
			err = fmt.Errorf("the column %s is empty", alias[1])
		}
	}
	if err != nil {
		err = fmt.Errorf("%s: %s: %w", q.Where, text, err)
	}
	return rows, err
}

// hasData wants more than the times of empty intervals, and more than NaN.
func hasData(rows []node.Row, err error) error {
	if err == nil && !slices.ContainsFunc(rows, func(row node.Row) bool { return len(row) > 1 && row["value"] != "NaN" }) {
		return errNoData
	}
	return err
}

// figure returns the number in an answer that has only one, and else NaN.
func figure(rows []node.Row) float64 {
	for column, text := range rows[0] {
		if number, err := strconv.ParseFloat(text, 64); err == nil && column != "time" && len(rows) == 1 {
			return number
		}
	}
	return math.NaN()
}

// monitoringExample cannot pull the images, so the API server only judges the objects. The namespace
// turns what would keep a pod out into a warning.
func monitoringExample(r *rig.Rig) {
	r.Kube("apply", "-f", r.Manifest("monitoring/namespace.yaml"), "-n", "gleaner-monitoring")
	out := r.Kube("apply", "-k", r.Manifest("monitoring"), "--dry-run=server", "--validate=strict", "--warnings-as-errors")
	for _, object := range []string{
		"statefulset.apps/influxdb", "deployment.apps/grafana", "configmap/grafana-dashboards-",
	} {
		expect(r, strings.Contains(out, object), "%s is missing from:\n%s", object, out)
	}
	// Kustomize adds a hash to the name of each ConfigMap that it makes, and to each reference to one.
	built := r.Kube("kustomize", r.Manifest("monitoring"))
	for _, name := range []string{"datasources", "providers", "dashboards"} {
		expect(r, strings.Count(built, "name: grafana-"+name+"-") == 2, "Grafana does not mount its %s", name)
	}
}
