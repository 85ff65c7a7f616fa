package main

import "fmt"

// scope narrows queries to some nodes. The panels in this file are in both views.
type scope struct {
	// where is an InfluxQL condition, and matcher a PromQL one.
	where, matcher string
}

var (
	allNodes = scope{`$timeFilter`, `node!=""`}
	oneNode  = scope{`"hostname" =~ /^${node:regex}$/ AND $timeFilter`, `node="$node"`}
)

// metric selects one of the agent's metrics. While an agent is replaced a node can have two of each.
func (s scope) metric(name, matcher string) string {
	if matcher != "" {
		matcher = "," + matcher
	}
	return "gleaner_" + name + "{" + s.matcher + matcher + "}"
}

// perNode is a gauge with one series a node.
func (s scope) perNode(name, matcher string) string {
	return "max by (node) (" + s.metric(name, matcher) + ")"
}

// overTime is InfluxQL for a graph of one aggregate of the ticks.
func (s scope) overTime(aggregate string) string {
	return fmt.Sprintf(`SELECT %s FROM "cpu_quota" WHERE %s GROUP BY time($__interval) fill(null)`, aggregate, s.where)
}

// eachNode is an InfluxQL subquery, with one "value" for each node and interval.
func (s scope) eachNode(aggregate string) string {
	return fmt.Sprintf(`(SELECT %s AS "value" FROM "cpu_quota" WHERE %s GROUP BY time($__interval), "hostname" fill(none))`, aggregate, s.where)
}

// summed is InfluxQL for a graph of a sum over the nodes.
func (s scope) summed(aggregate string) string {
	return `SELECT sum("value") FROM ` + s.eachNode(aggregate) + ` WHERE $timeFilter GROUP BY time($__interval) fill(null)`
}

// latest is InfluxQL for an aggregate over the nodes that wrote in the last two minutes of the time
// range. A range such as "today" ends in the future, so it also looks at the two minutes before now.
func (s scope) latest(aggregate, field string) string {
	before := func(end string) string {
		return fmt.Sprintf(`(SELECT last(%q) AS "value" FROM "cpu_quota" WHERE %s AND time > %s - 2m GROUP BY "hostname")`, field, s.where, end)
	}
	return fmt.Sprintf(`SELECT %s("value") FROM (SELECT last("value") AS "value" FROM %s, %s GROUP BY "hostname")`, aggregate, before("${__to}ms"), before("now()"))
}

// beCores is PromQL for the use of each node's BE pods.
func (s scope) beCores() string {
	return s.perNode("cpu_use_ratio", `by="be"`) + " * " + s.perNode("node_cores", "")
}

func (s scope) reclaimed() panel {
	// The agent counts this itself. What was stored before it did so is estimated from the use: in InfluxDB
	// from each minute's mean. There a comparison with a field that the point lacks is false.
	counted := `(SELECT sum("reclaimed_cpu_seconds") AS "seconds" FROM "cpu_quota" WHERE ` + s.where + `)`
	byMinute := `(SELECT 60 * mean("be_millicores") / 1000 AS "seconds" FROM "cpu_quota" WHERE ("reclaimed_cpu_seconds" >= 0) = false AND "mode" != 'observe' AND ` +
		s.where + ` GROUP BY time(1m), "hostname" fill(none))`
	counter := s.metric("reclaimed_cpu_seconds_total", "")
	sampled := fmt.Sprintf("300 * sum_over_time(sum(%s unless on (node) %s unless on (node) %s)[$__range:5m])", s.beCores(), counter, s.metric("mode", `mode="observe"`))
	return panel{
		title: "CPU-hours reclaimed", about: "The CPU time that BE pods used in the time range, outside observe mode.", kind: figure, unit: "short", empty: "0",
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
		s.count("BE pods", "Best-effort pods at the end of the time range.", "be_pods", "pods", `wclass="BE"`, false),
		s.count("Starved", "BE pods that get next to no CPU on a full node.", "starved_pods", "be_pods", `condition="starved"`, true),
		s.count("Not enforced", "BE pods that are not held back as they should be. `gleaner status` says why.", "not_enforced_pods", "be_pods", `condition="not_enforced"`, true),
		s.count("Failing SLO sources", "Sources of latency that give no signal. `gleaner status` says why.", "failing_sources", "slo_sources", `health="failing"`, true),
	}
}

func (s scope) use() panel {
	p := panel{
		title: "CPU use against the target", kind: stacked, unit: "percent",
		about: "BE work fills the gap between other work and the target. Each node weighs the same, whatever its size.",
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
		influx: []query{{"budget", s.summed(`mean("budget_millicores") / 1000`)}, {"use", s.summed(`mean("be_millicores") / 1000`)}},
		prom:   []query{{"budget", "sum(" + s.perNode("budget_cores", "") + ")"}, {"use", "sum(" + s.beCores() + ")"}},
	}
}

func (s scope) slack() panel {
	return panel{
		title: "Least slack", unit: "percentunit", zeroLine: true, empty: "No signal",
		about:  "(target − measured) / target, of the service that has the least. Below 0 it misses its target.",
		influx: []query{{"slack", s.overTime(`min("slack")`)}},
		prom:   []query{{"{{source}}", "min by (source) (" + s.metric("slack_ratio", "") + ")"}},
	}
}

func (s scope) actions() panel {
	count := func(actions string) string {
		return `SELECT count("action") * 60000 / $__interval_ms FROM "cpu_quota" WHERE "action" =~ /^(` + actions + `)_be$/ AND ` + s.where + ` GROUP BY time($__interval) fill(0)`
	}
	rate := func(actions string) string {
		return "60 * sum(rate(" + s.metric("actions_total", `action=~"(`+actions+`)_be"`) + "[$__rate_interval]))"
	}
	p := panel{title: "Actions a minute", about: "Ticks that gave BE work more CPU, took some, or took all but the minimum. In observe mode they are only planned.", kind: bars, unit: "short", empty: "None"}
	for _, group := range []struct{ legend, actions string }{{"grow or enable", "grow|enable"}, {"shrink", "shrink"}, {"reset or disable", "reset|disable"}} {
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
		title: "Most " + condition + " BE pods", about: about + " From InfluxDB, a row without a name is the mean of pods under two hours old. From Prometheus this needs stats.podMetrics in the agent's config.",
		kind: list, unit: "percent", column: condition, empty: "None",
		influx: []query{{"", fmt.Sprintf(`SELECT top("value", "hostname", "namespace", "pod", 10) AS %q FROM `+
			`(SELECT %s AS "value" FROM "container_cpu" WHERE "wclass" = 'BE' AND %s GROUP BY "hostname", "namespace", "pod") WHERE "value" > 0`,
			condition, aggregate, s.where)}},
		prom: []query{{"", fmt.Sprintf(`topk(10, 100 * sum by (%s) (count_over_time(%s[$__range])) / on (node) group_left sum by (node) (count_over_time(%s[$__range])))`,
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
		return query{legend, "60 * sum(rate(" + s.metric(counter+"_total", "") + "[$__rate_interval]))"}
	}
	return []panel{{
		title: "Slowest tick", about: "How long the work of one turn of the control loop took.", unit: "ms",
		influx: []query{{"tick", s.overTime(`max("tick_ms")`)}},
		prom:   []query{{"tick", "1000 * max(" + s.metric("tick_duration_seconds", "") + ")"}},
	}, {
		title: "Ticks a minute", about: "One for each node and interval. A dip is an agent that is late, gone, or cut off.", unit: "short",
		influx: []query{{"ticks", s.overTime(`count("cycle") * 60000 / $__interval_ms`)}},
		prom:   []query{perMinute("ticks", "ticks"), perMinute("late", "late_ticks")},
	}, {
		title: "Trouble a minute", about: "Calls that failed, and values that another writer changed.", unit: "short",
		prom: []query{perMinute("runtime errors", "runtime_errors"), perMinute("API errors", "api_write_errors"), perMinute("drift repairs", "drift_repairs")},
	}}
}
