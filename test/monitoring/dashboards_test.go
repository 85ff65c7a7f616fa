package monitoring

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/internal/resource/memory/memstats"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/node"
)

const (
	minute = time.Minute
	day    = 24 * time.Hour
	week   = 7 * day
)

// run is the life of one agent, on a node of four cores with two BE pods.
type run struct {
	node   string
	began  time.Time
	tick   time.Duration
	phases []phase
	// firstRelease writes no name fields, and has no counter of reclaimed CPU time.
	firstRelease bool
}

type phase struct {
	lasts time.Duration
	mode  string
	use   units.Percent
}

func (r run) records() (records []*stats.Record) {
	now := r.began
	var actions stats.ActionCounts
	var reclaimed units.CPUSeconds
	for _, p := range r.phases {
		for range p.lasts / r.tick {
			now = now.Add(r.tick)
			action := []stats.Action{"grow_be", "shrink_be", "reset_be"}[len(records)%3]
			actions.Add(action)
			record := &stats.Record{
				Time: now, Node: r.node, Cycle: int64(len(records) + 1), Mode: p.mode, Took: time.Millisecond, HPPods: 5, BEPods: 2,
				Sources: stats.Sources{Failing: 3}, Config: stats.Config{Valid: true},
				Counters: stats.Counters{CPUCounters: stats.CPUCounters{Actions: actions}},
			}
			record.CPU = stats.CPU{
				Size: 4000, Target: 95, Budget: 3000, Load: &stats.Load{Total: p.use + 15, HP: 10, BE: p.use, System: 5},
				Action: action, Reason: "the load",
				Feedback:  stats.Feedback{Source: stats.SLO, App: "shop/web", Band: "grow", Slack: 0.5, Latency: time.Millisecond},
				Reclaimed: reclaimed, PodMetrics: true,
				Pods: []stats.Pod{
					{Namespace: "batch", Name: "report", Starved: true, Containers: []stats.Container{{Throttled: true}}},
					{NotEnforced: "sandboxed"},
				},
			}
			memory := &memstats.Figures{
				Kills: int64(now.Sub(r.began) / minute), Confined: 1, Use: &memstats.Use{Headroom: units.GiB},
			}
			disk := &diskstats.Figures{
				Devices: []diskstats.Device{
					{Name: "sda", Latency: time.Millisecond, Usual: time.Millisecond, BoundBytes: units.MiBPerSecond},
				},
			}
			record.Add(stats.Report{Part: "memory", Figures: memory})
			record.Add(stats.Report{Part: "disk", Figures: disk})
			used := r.tick * time.Duration(p.use.Of(record.Size)) / time.Duration(units.Core)
			record.Namespaces = []stats.NamespaceUse{{Namespace: "batch", Used: units.CPUSeconds(used.Seconds()), Throttled: 1}}
			if use := &record.Namespaces[0]; now.Sub(r.began)%minute == 0 {
				use.HeldBack, use.Memory, use.Evictions, use.Kills = 30, (2 * units.GiB).For(minute), 1, 2
			}
			record.Cluster.Capacity = &stats.Capacity{
				CPU: 4000, ReclaimableCPU: 3000, Memory: 8 * units.GiB, ReclaimableMemory: 2 * units.GiB, MemoryMeasured: true,
			}
			record.Sources.Apps = []stats.App{
				{Namespace: "shop", Name: "web", Pod: "web-0", Target: 2 * time.Millisecond, Measured: true, Slack: 0.5},
			}
			if len(records) == 0 { // This one is over before the first scrape.
				record.Namespaces = append(record.Namespaces, stats.NamespaceUse{Namespace: "brief", Used: 36})
			}
			if p.mode == "observe" {
				used = 0
			}
			policy.Summarize(&record.CPU, used)
			reclaimed = record.Reclaimed
			if now.Sub(r.began)%(30*time.Second) == 0 {
				record.Usage = []stats.Usage{
					{
						Namespace: "batch", Pod: "report", Container: "main", Class: "BE", Started: r.began.Add(-day), CPU: 20,
						Throttled: 60, Starved: true,
					},
					{Namespace: "batch", Pod: "job", Container: "main", Class: "BE", Started: r.began, CPU: 5, Throttled: 30},
				}
			}
			records = append(records, record)
		}
	}
	return records
}

// scrapes returns what Prometheus would have stored of the run, every 15 s or at each slower tick.
func (r run) scrapes() string {
	var samples strings.Builder
	server := stats.NewServer(nil)
	for _, record := range r.records() {
		if server.Add(record); record.Time.Sub(r.began)%scrapeInterval != 0 {
			continue
		}
		page := httptest.NewRecorder()
		server.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		for line := range strings.Lines(page.Body.String()) {
			series, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			name, labels, _ := strings.Cut(strings.TrimSuffix(series, "}"), "{")
			if strings.HasPrefix(name, "gleaner_") && (!r.firstRelease || name != "gleaner_reclaimed_cpu_seconds_total") {
				labels = strings.TrimSuffix(fmt.Sprintf(`job="gleaner",instance="%d",node=%q,%s`, r.began.Unix(), r.node, labels),
					",")
				fmt.Fprintf(&samples, "%s{%s} %s %d\n", name, labels, value, record.Time.Unix())
			}
		}
	}
	return samples.String()
}

// firstSchema returns the run as the first release wrote it.
func (r run) firstSchema() string {
	var lines strings.Builder
	for _, record := range r.records() {
		fmt.Fprintf(&lines, `cpu_quota,hostname=%s action=%q,be_cpu_percent=%g,be_millicores=%di,be_pods=2i,`+
			`be_quota=150000i,budget_millicores=3000i,cpu_usage=75,`+
			`cycle=%di,failing_sources=3i,hp_cpu_percent=10,hp_pods=5i,latency=1,mode=%q,not_enforced_pods=1i,qos_app="",`+
			`reason="the load",rung="grow",`+
			"slack=0.5,starved_pods=1i,steal_percent=0,system_cpu_percent=5,target_percent=95,tick_ms=1 %d\n",
			r.node, record.Action, float64(record.Load.BE), record.Load.BE.Of(record.Size), record.Cycle, record.Mode,
			record.Time.UnixMilli())
		for _, u := range record.Usage {
			fmt.Fprintf(&lines, `container_cpu,container=main,hostname=%s,namespace=batch,pod=%s,qosclass=Burstable,wclass=BE `+
				"container_id=\"ab\",cpu_percent=%g,period=100000i,quota=50000i,starved=1i,throttled_percent=%g %d\n",
				r.node, u.Pod, float64(u.CPU), float64(u.Throttled), record.Time.UnixMilli())
		}
	}
	return lines.String()
}

// history is real databases that hold some runs, and the dashboards' queries.
type history struct {
	influx  influxDB
	prom    prometheus
	queries []Query
}

func newHistory(t *testing.T, runs ...run) history {
	queries, err := Queries("../../deploy/monitoring/dashboards")
	must(t, err)
	influx, samples := startInfluxDB(t), ""
	for _, r := range runs {
		if samples += r.scrapes(); r.firstRelease {
			must(t, influx.write(r.firstSchema()))
		} else {
			influx.report(t, r.records())
		}
	}
	return history{influx, startPrometheus(t, samples), queries}
}

func (h history) ask(t *testing.T, q Query, v View) (rows []node.Row) {
	t.Helper()
	var err error
	if q.PromQL != "" {
		rows, err = h.prom.query(q, v)
	} else {
		rows, err = h.influx.query(q.Text(v))
	}
	if err != nil {
		t.Errorf("%s: %v\n%s", q.Where, err, q.Text(v))
	}
	return rows
}

// panel returns a panel's queries, in the node's dashboard if the view names a node and else in the fleet's.
func (h history) panel(t *testing.T, backend, title string, v View) []Query {
	where := "gleaner-fleet-" + backend + ": " + title
	if v.Node != "" {
		where = "gleaner-node-" + backend + ": " + title
	}
	queries := slices.DeleteFunc(slices.Clone(h.queries), func(q Query) bool { return q.Where != where })
	if len(queries) == 0 {
		t.Fatalf("there is no panel %s", where)
	}
	return queries
}

// wantFigure takes an empty tile for 0.
func (h history) wantFigure(t *testing.T, backend, title string, v View, want, tolerance float64) {
	t.Helper()
	rows := h.ask(t, h.panel(t, backend, title, v)[0], v)
	var got float64
	for _, row := range rows {
		for _, text := range row {
			got, _ = strconv.ParseFloat(text, 64)
		}
	}
	if len(rows) > 1 || math.Abs(got-want) > tolerance {
		t.Errorf("%s from %s shows %v, not %.4g", title, backend, rows, want)
	}
}

// The nodes of pastRuns.
const dotted, slow, gone, old, installed = "ip-10-0-0-1.ec2.internal", "10.0.0.2", "gone", "old", "new"

const dottedHours = (20*1 + 5*0.2 + 20*2) / 60.0

var backends = []string{"influxdb", "prometheus"}

// pastRuns is a history of which most began three days ago.
type pastRuns struct {
	history
	now, began time.Time
}

func (p pastRuns) at(minutes int) time.Time { return p.began.Add(time.Duration(minutes) * minute) }

func TestDashboardsOverPastAndLongRanges(t *testing.T) {
	now := time.Now()
	began := now.Add(-3 * day).Truncate(time.Hour).Add(5 * minute)
	p := pastRuns{now: now, began: began}
	p.history = newHistory(t,
		run{
			node: dotted, began: began, tick: time.Second,
			phases: []phase{{20 * minute, "enforce", 25}, {15 * minute, "observe", 75}, {5 * minute, "suppress", 5}},
		},
		run{node: dotted, began: p.at(50), tick: time.Second, phases: []phase{{20 * minute, "enforce", 50}}},
		run{node: slow, began: began, tick: 30 * time.Second, phases: []phase{{70 * minute, "enforce", 15}}},
		run{node: gone, began: began, tick: time.Second, phases: []phase{{10 * minute, "observe", 75}}},
		run{
			node: old, began: began.Add(-day), tick: time.Second,
			phases: []phase{{30 * minute, "enforce", 50}, {30 * minute, "observe", 75}}, firstRelease: true,
		},
		// It runs on beyond now, so that the test may take its time.
		run{
			node: installed, began: now.Add(-20 * minute), tick: time.Second,
			phases: []phase{{15 * minute, "enforce", 50}, {15 * minute, "enforce", 0}},
		},
	)
	t.Run("every panel has data", p.everyPanelHasData)
	t.Run("tiles show the end of the range", p.tilesShowTheEnd)
	t.Run("totals of the range", p.totals)
	t.Run("kills a minute", p.killsAMinute)
	t.Run("CPU-hours", p.cpuHours)
	t.Run("CPU-hours by namespace", p.cpuHoursByNamespace)
	t.Run("young pods count in the rankings and have their names in a list", p.youngPods)
}

func (p pastRuns) everyPanelHasData(t *testing.T) {
	for name, v := range map[string]View{
		"the last hour": Last(time.Hour, installed), "the last week": Last(week, installed),
		"the last 30 days": Last(30*day, installed),
		"a past hour":      {p.at(5), p.at(65), dotted}, "a past week": {p.at(65).Add(-week), p.at(65), slow},
		"the first release's points": {p.at(0).Add(-day), p.at(55).Add(-day), old},
	} {
		for _, q := range p.queries {
			// Prometheus looks only at each step of a graph, and the runs can fall between those of a month.
			betweenSteps := q.OverTime && q.Interval(v) > 20*minute
			isNewer := v.Node == old && regexp.MustCompile(`"(memory|disk|namespace_use|slo|capacity)"`).MatchString(q.InfluxQL)
			allNamed := v.Node == old && strings.Contains(q.InfluxQL, `"pod" = ''`)
			if rows := p.ask(t, q, v); len(rows) == 0 && !betweenSteps && !allNamed && !isNewer {
				t.Errorf("%s is empty for %s:\n%s", q.Where, name, q.Text(v))
			}
		}
	}
}

func (p pastRuns) tilesShowTheEnd(t *testing.T) {
	for _, c := range []struct {
		view  View
		nodes float64
	}{
		{Last(week, ""), 1}, {View{p.at(0), p.at(8), ""}, 3}, {View{p.at(0), p.at(30), ""}, 2},
		{View{p.at(0), p.at(48), ""}, 1},
		{View{p.at(65).Add(-week), p.at(65), ""}, 2}, {View{p.at(0), p.at(200), ""}, 0},
		{View{p.at(0), p.at(30), dotted}, 1}, {View{p.at(0), p.at(30), gone}, 0},
	} {
		for _, backend := range backends {
			perNode := map[string]float64{"BE pods": 2, "Starved": 1, "Not enforced": 1, "Failing SLO sources": 3, "Nodes": 1}
			perNode["Nodes' worth of CPU"], perNode["Nodes' worth of memory"] = 0.75, 0.25
			if c.view.Node != "" {
				delete(perNode, "Nodes")
				perNode["HP pods"] = 5
			}
			for title, each := range perNode {
				p.wantFigure(t, backend, title, c.view, c.nodes*each, 0)
			}
		}
	}
	today := View{p.now.Add(-time.Hour), p.now.Add(10 * time.Hour), ""}
	p.wantFigure(t, "influxdb", "BE pods", today, 2, 0)
}

func (p pastRuns) totals(t *testing.T) {
	for _, backend := range backends {
		for title, want := range map[string]float64{"GiB-hours": 2, "Hours held back": 0.5, "Evicted": 60, "Killed": 120} {
			p.wantFigure(t, backend, title, View{p.at(-10), p.at(75), dotted}, want, want/25)
		}
	}
}

func (p pastRuns) killsAMinute(t *testing.T) {
	for _, backend := range backends {
		v := View{p.at(0), p.at(65), dotted}
		rows, sum := p.ask(t, p.panel(t, backend, "BE pods confined and killed", v)[1], v), 0.0
		for _, row := range rows {
			rate, _ := strconv.ParseFloat(cmp.Or(row["sum"], row["value"]), 64)
			sum += rate
		}
		if mean := sum / float64(len(rows)); !(math.Abs(mean-1) < 0.1) {
			t.Errorf("%s shows %.2f, over a restart of the agent", backend, mean)
		}
	}
}

func (p pastRuns) cpuHours(t *testing.T) {
	for name, c := range map[string]struct {
		view  View
		hours float64
	}{
		"a new install over a week":         {Last(week, installed), 0.5},
		"a new install over 30 days":        {Last(30*day, installed), 0.5},
		"observe mode alone":                {Last(week, gone), 0},
		"observe mode and a gap in between": {Last(week, dotted), dottedHours},
		"a part of a past run":              {View{p.at(5), p.at(15), dotted}, 10.0 / 60},
		"slow ticks":                        {Last(week, slow), 0.7},
		"the first release's data":          {Last(week, old), 1},
		"the fleet":                         {Last(week, ""), 0.5 + dottedHours + 0.7 + 1},
	} {
		t.Run(name, func(t *testing.T) {
			tolerance := 1.01 / 3600 // The range includes both its ends, and so one tick more.
			if c.view.Node == old || c.view.Node == "" {
				tolerance = 2.01 / 60 // The first release's points count by whole minutes.
			}
			p.wantFigure(t, "influxdb", "CPU-hours reclaimed", c.view, c.hours, tolerance)
			// Prometheus extrapolates to what came before a run's first scrape and after its last.
			p.wantFigure(t, "prometheus", "CPU-hours reclaimed", c.view, c.hours, c.hours/50)
		})
	}
}

func (p pastRuns) cpuHoursByNamespace(t *testing.T) {
	for v, want := range map[View]map[string]float64{
		{p.at(-10), p.at(75), dotted}: {"batch": dottedHours + 15*3/60.0, "brief": 0.02},
		{p.at(5), p.at(15), dotted}:   {"batch": 10.0 / 60},
	} {
		for _, backend := range backends {
			got := map[string]float64{}
			for _, row := range p.ask(t, p.panel(t, backend, "CPU-hours by namespace", v)[0], v) {
				got[cmp.Or(row["namespace"], row["be_namespace"])], _ = strconv.ParseFloat(cmp.Or(row["hours"], row["value"]), 64)
			}
			for _, name := range []string{"batch", "brief"} {
				if math.Abs(got[name]-want[name]) > want[name]/50 {
					t.Errorf("%s shows %v, not %v", backend, got, want)
				}
			}
		}
	}
}

func (p pastRuns) youngPods(t *testing.T) {
	v := View{p.at(0), p.at(30), dotted}
	var ranked []string
	for _, row := range p.ask(t, p.panel(t, "influxdb", "Most throttled BE pods", v)[0], v) {
		ranked = append(ranked, row["namespace"]+"/"+cmp.Or(row["pod"], "young")+" "+row["throttled"])
	}
	if slices.Sort(ranked); !slices.Equal(ranked, []string{"batch/report 60", "batch/young 30"}) {
		t.Errorf("the ranking is %q", ranked)
	}
	rows := p.ask(t, p.panel(t, "influxdb", "BE containers of young pods", v)[0], v)
	if len(rows) == 0 || slices.ContainsFunc(rows, func(row node.Row) bool { return row["pod"] != "job" }) {
		t.Errorf("the list is %v", rows)
	}
}
