package stats

import (
	"github.com/prometheus/client_golang/prometheus"

	"gleaner.dev/gleaner/pkg/units"
)

// collector reads the latest record at each scrape. No metric names a pod unless the record allows
// it, and the number of series does not grow with the pods.
type collector struct{ server *Server }

// Describe sends nothing, which makes the collector unchecked: what it has depends on the record.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	m := metrics(out)
	if c.server.influx != nil {
		points := c.server.influx.Points()
		m.gauge("influx_queued_points", "Points waiting for InfluxDB.", float64(points.Queued))
		m.counter("influx_written_points_total", "Points that InfluxDB took.", points.Written)
		m.counter("influx_dropped_points_total", "Points refused, or pushed out of the full queue.", points.Dropped)
	}
	r := c.server.latest.Load()
	m.gauge("active", "1 if this agent acts on the node, 0 while it starts or waits for another.", truth(r != nil))
	if r == nil {
		return
	}
	m.labelled("mode", "The mode in force.", "mode", map[string]float64{r.Mode: 1})
	if r.Load != nil {
		m.labelled("cpu_use_ratio", "Share of the node's CPU, by who took it.", "by", map[string]float64{
			"hp": ratio(r.Load.HP), "be": ratio(r.Load.BE), "system": ratio(r.Load.System), "steal": ratio(r.Load.Stolen),
		})
	}
	m.gauge("target_ratio", "How busy BE work may make its CPUs.", ratio(r.Target))
	m.gauge("node_cores", "CPU of the whole node.", float64(r.Size)/float64(units.Core))
	m.gauge("budget_cores", "CPU that BE work may use.", float64(r.Budget)/float64(units.Core))
	m <- prometheus.MustNewConstMetric(prometheus.NewDesc("gleaner_reclaimed_cpu_seconds_total", "CPU time that BE pods used outside observe mode.", nil, nil),
		prometheus.CounterValue, c.server.reclaimed.seconds())
	m.labelled("pods", "Pods on the node, by workload class.", "wclass", map[string]float64{"HP": float64(r.HPPods), "BE": float64(r.BEPods)})

	pods := r.conditions()
	m.labelled("be_pods", "BE pods in each condition. A pod can be in several.", "condition", map[string]float64{
		"held": pods.held, "not_enforced": pods.notEnforced, "starved": pods.starved, "can_escape": pods.canEscape,
	})
	if r.PodMetrics {
		m.topPods(r.Pods)
	}
	m.actions(r.Counters.Actions)
	m.feedback(r)
	m.gauge("idle_class", "1 if BE pods are put in the idle class.", truth(r.Platform.IdleClass))
	m.gauge("runtime_up", "1 if the container runtime answers.", truth(r.Platform.RuntimeUp))
	m.gauge("tick_duration_seconds", "How long the last tick's work took.", r.Took.Seconds())
	m.counter("ticks_total", "Turns of the control loop.", r.Cycle)
	m.counter("late_ticks_total", "Ticks that came more than half an interval late.", r.Counters.LateTicks)
	m.counter("cgroup_writes_total", "Changes written to cgroups.", r.Counters.CgroupWrites)
	m.counter("weight_corrections_total", "Changes written to the weight of a QoS cgroup.", r.Counters.WeightCorrections)
	m.counter("drift_repairs_total", "Values put right after another writer changed them.", r.Counters.DriftRepairs)
	m.counter("runtime_calls_total", "Calls to the container runtime.", r.Counters.RuntimeCalls)
	m.counter("runtime_errors_total", "Calls to the container runtime that failed.", r.Counters.RuntimeErrors)
	m.counter("admissions_total", "Containers admitted at the minimum quota.", r.Counters.Admissions)
	m.counter("releases_total", "Pods given back what the kubelet had set.", r.Counters.Releases)
	m.counter("starvations_total", "Times that a starved pod was given relief.", r.Counters.Starvations)
}

type metrics chan<- prometheus.Metric

func (m metrics) feedback(r *Record) {
	f := r.Feedback
	if f.Rung != "" {
		m.labelled("slack_ratio", "The least slack of any service. Absent without a signal.", "source", map[string]float64{string(f.Source): float64(f.Slack)})
	}
	if f.Rung != "" && f.Source == SLO {
		m.gauge("latency_seconds", "The latency that the slack comes from.", f.Latency.Seconds())
	}
	m.gauge("be_not_the_cause", "1 from when BE work at its minimum has not brought slack back, until it is back.", truth(f.NotTheCause))
	m.labelled("slo_sources", "Sources of latency, by health.", "health", map[string]float64{
		"ok": float64(r.Sources.OK), "waiting": float64(r.Sources.Waiting), "failing": float64(r.Sources.Failing),
	})
	m.gauge("node_open", "1 if the node takes more BE pods.", truth(r.Cluster.Open))
	m.gauge("batch_cpu_cores", "Reclaimable CPU that the node offers the scheduler.", float64(r.Cluster.BatchCPU)/float64(units.Core))
	m.counter("api_writes_total", "Requests to the API server to change something.", r.Cluster.Writes)
	m.counter("api_write_errors_total", "Those of them that failed.", r.Cluster.Errors)
	m.counter("evictions_total", "BE pods evicted.", r.Cluster.Evictions)
	m.gauge("config_valid", "0 while the config file is refused.", truth(r.Config.Refused == ""))
	m.counter("config_reloads_total", "Changes of the config file that were put in force.", r.Config.Reloads)
}

func (m metrics) actions(counts ActionCounts) {
	desc := prometheus.NewDesc("gleaner_actions_total", "Ticks that changed the budget, by action.", []string{"action"}, nil)
	for action, count := range counts.byAction() {
		m <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(*count), string(action))
	}
}

func (m metrics) gauge(name, help string, value float64) {
	m <- prometheus.MustNewConstMetric(prometheus.NewDesc("gleaner_"+name, help, nil, nil), prometheus.GaugeValue, value)
}

func (m metrics) counter(name, help string, value int64) {
	m <- prometheus.MustNewConstMetric(prometheus.NewDesc("gleaner_"+name, help, nil, nil), prometheus.CounterValue, float64(value))
}

func (m metrics) labelled(name, help, label string, values map[string]float64) {
	desc := prometheus.NewDesc("gleaner_"+name, help, []string{label}, nil)
	for labelValue, value := range values {
		m <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labelValue)
	}
}

func ratio(p units.Percent) float64 { return float64(p) / 100 }

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
