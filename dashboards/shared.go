package main

import "fmt"

// The panels in this file are in both views.

// beCores is PromQL for the use of each node's BE pods.
func (s scope) beCores() string {
	return s.perNode("cpu_use_ratio", `by="be"`) + " * " + s.perNode("node_cores", "")
}

func (s scope) reclaimed() panel {
	// The agent counts this itself. What was stored before it did so is estimated from the use: in InfluxDB
	// from each minute's mean. There a comparison with a field that the point lacks is false.
	counted := `(SELECT sum("reclaimed_cpu_seconds") AS "seconds" FROM "cpu_quota" WHERE ` + s.where + `)`
	byMinute := `(SELECT 60 * mean("be_millicores") / 1000 AS "seconds" FROM "cpu_quota" ` +
		`WHERE ("reclaimed_cpu_seconds" >= 0) = false AND "mode" != 'observe' AND ` +
		s.where + ` GROUP BY time(1m), "hostname" fill(none))`
	counter := s.metric("reclaimed_cpu_seconds_total", "")
	sampled := fmt.Sprintf("300 * sum_over_time(sum(%s unless on (node) %s unless on (node) %s)[$__range:5m])",
		s.beCores(), counter, s.metric("mode", `mode="observe"`))
	return panel{
		title: "CPU-hours reclaimed", kind: figure, unit: "short", empty: "0",
		about:  "The CPU time that BE pods used in the time range, outside observe mode.",
		influx: []query{{"CPU-hours", `SELECT sum("seconds") / 3600 FROM ` + counted + `, ` + byMinute}},
		prom:   []query{{"CPU-hours", "sum(increase(" + counter + "[$__range]) or " + sampled + ") / 3600"}},
	}
}

// count is a figure that adds up a field, or a gauge, over the nodes.
func (s scope) count(title, about, field, metric, matcher string, alarming bool) panel {
	return panel{
		title: title, about: about, kind: figure, unit: "none", alarming: alarming,
		influx: []query{{title, s.latest("sum", field)}},
		prom:   []query{{title, "sum(" + s.perNode(metric, matcher) + ")"}},
	}
}

func (s scope) headline(first panel) []panel {
	return []panel{
		first,
		s.count("BE pods", "Best-effort pods at the end of the time range.",
			"be_pods", "pods", `wclass="BE"`, false),
		s.count("Starved", "BE pods that get next to no CPU on a full node.",
			"starved_pods", "be_pods", `condition="starved"`, true),
		s.count("Not enforced", "BE pods that are not held back as they should be. `gleaner status` says why.",
			"not_enforced_pods", "be_pods", `condition="not_enforced"`, true),
		s.count("Failing SLO sources", "Sources of latency that give no signal. `gleaner status` says why.",
			"failing_sources", "slo_sources", `health="failing"`, true),
	}
}

func (s scope) use() panel {
	p := panel{
		title: "CPU use against the target", kind: stacked, unit: "percent",
		about: "BE work fills the gap between other work and the utilization target. " +
			"Each node weighs the same, whatever its size.",
	}
	for _, part := range []struct{ legend, by string }{{"system", "system"}, {"HP", "hp"}, {"BE", "be"}} {
		p.influx = append(p.influx, query{part.legend, s.overTime(`mean("` + part.by + `_cpu_percent")`)})
		p.prom = append(p.prom, query{part.legend, "100 * avg(" + s.metric("cpu_use_ratio", `by="`+part.by+`"`) + ")"})
	}
	p.influx = append(p.influx, query{target, s.overTime(`mean("target_percent")`)})
	p.prom = append(p.prom, query{target, "100 * avg(" + s.metric("target_ratio", "") + ")"})
	return p
}

func (s scope) budget() panel {
	return panel{
		title: "BE budget and use", about: "The CPU that BE work may use, and what it does use.", unit: "suffix: cores",
		influx: []query{
			{"budget", s.summed(`mean("budget_millicores") / 1000`)},
			{"use", s.summed(`mean("be_millicores") / 1000`)},
		},
		prom: []query{
			{"budget", "sum(" + s.perNode("budget_cores", "") + ")"},
			{"use", "sum(" + s.beCores() + ")"},
		},
	}
}

func (s scope) slack() panel {
	return panel{
		title: "Least slack", unit: "percentunit", zeroLine: true, empty: "No signal",
		about: "Slack is the share of its target that a service has to spare: (target − measured) / target. " +
			"This is the service that has the least. Below 0 it misses its target.",
		influx: []query{{"slack", s.overTime(`min("slack")`)}},
		prom:   []query{{"{{source}}", "min by (source) (" + s.metric("slack_ratio", "") + ")"}},
	}
}

func (s scope) actions() panel {
	count := func(actions string) string {
		return `SELECT count("action") * 60000 / $__interval_ms FROM "cpu_quota" ` +
			`WHERE "action" =~ /^(` + actions + `)_be$/ AND ` + s.where + ` GROUP BY time($__interval) fill(0)`
	}
	rate := func(actions string) string {
		return s.perMinute("actions_total", `action=~"(`+actions+`)_be"`)
	}
	p := panel{
		title: "Actions a minute", kind: bars, unit: "short", empty: "None",
		about: "Ticks that gave BE work more CPU, took some, or took all but the minimum. " +
			"In observe mode they are only planned.",
	}
	groups := []struct{ legend, actions string }{
		{"grow or enable", "grow|enable"}, {"shrink", "shrink"}, {"reset or disable", "reset|disable"},
	}
	for _, group := range groups {
		p.influx = append(p.influx, query{group.legend, count(group.actions)})
		p.prom = append(p.prom, query{group.legend, rate(group.actions)})
	}
	return p
}

// top ranks BE pods by the share of the time range that they spent in a condition. The InfluxQL
// aggregate gives that share in percent.
func (s scope) top(condition, about, aggregate string) panel {
	const by = "node, be_namespace, be_pod"
	return panel{
		title: "Most " + condition + " BE pods",
		about: about + " From InfluxDB, a row without a name is the mean of pods under two hours old. " +
			"From Prometheus this needs stats.podMetrics in the agent's config.",
		kind: list, unit: "percent", column: condition, empty: "None",
		influx: []query{{"", fmt.Sprintf(`SELECT top("value", "hostname", "namespace", "pod", 10) AS %q FROM `+
			`(SELECT %s AS "value" FROM "container_cpu" WHERE "wclass" = 'BE' AND %s `+
			`GROUP BY "hostname", "namespace", "pod") WHERE "value" > 0`,
			condition, aggregate, s.where)}},
		prom: []query{{"", fmt.Sprintf(`topk(10, 100 * sum by (%s) (count_over_time(%s[$__range])) `+
			`/ on (node) group_left sum by (node) (count_over_time(%s[$__range])))`,
			by, s.metric("top_be_pod_cores", `condition="`+condition+`"`), s.metric("active", ""))}},
	}
}

func (s scope) pods() []panel {
	return []panel{
		s.top("throttled", "How much of the time a quota held each pod back.", `mean("throttled_percent")`),
		s.top("starved", "How much of the time each pod got next to no CPU on a full node.", `100 * mean("starved")`),
	}
}

func (s scope) health() []panel {
	perMinute := func(legend, counter string) query {
		return query{legend, s.perMinute(counter+"_total", "")}
	}
	return []panel{{
		title: "Slowest tick", about: "How long the work of one turn of the control loop took.", unit: "ms",
		influx: []query{{"tick", s.overTime(`max("tick_ms")`)}},
		prom:   []query{{"tick", "1000 * max(" + s.metric("tick_duration_seconds", "") + ")"}},
	}, {
		title: "Ticks a minute", unit: "short",
		about:  "One for each node and interval. A dip is an agent that is late, gone, or cut off.",
		influx: []query{{"ticks", s.overTime(`count("cycle") * 60000 / $__interval_ms`)}},
		prom:   []query{perMinute("ticks", "ticks"), perMinute("late", "late_ticks")},
	}, {
		title: "Trouble a minute", about: "Calls that failed, and values that another writer changed.", unit: "short",
		prom: []query{
			perMinute("runtime errors", "runtime_errors"),
			perMinute("API errors", "api_write_errors"),
			perMinute("drift repairs", "drift_repairs"),
		},
	}}
}
