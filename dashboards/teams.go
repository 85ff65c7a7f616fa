package main

import "fmt"

// increase is PromQL for a namespace's counter. One that begins in the range has counted before its first
// scrape, which Prometheus's function of that name leaves out.
func (s scope) increase(field string) string {
	return fmt.Sprintf(`increase(%[1]s[$__range]) + `+
		`(min_over_time(%[1]s[$__range]) unless %[1]s offset $__range or 0 * min_over_time(%[1]s[$__range]))`,
		s.metric("namespace_"+field+"_total", ""))
}

func (s scope) namespaces() []panel {
	hours := func(title, about, field, divisor string) panel {
		return panel{
			title: title, kind: list, unit: "short", column: "hours", empty: "None",
			about: about + " A row without a name, or (other), holds the namespaces that were too many to name.",
			influx: []query{{"", `SELECT top("value", "namespace", 20) AS "hours" FROM ` +
				`(SELECT sum("` + field + `") / ` + divisor + ` AS "value" FROM "namespace_use" WHERE ` +
				s.where + ` GROUP BY "namespace")`}},
			prom: []query{{"", "topk(20, sum by (be_namespace) (" + s.increase(field) + ") / " + divisor + ")"}},
		}
	}
	return []panel{
		hours("CPU-hours by namespace", "What each namespace's BE pods used in the time range, in any mode.",
			"cpu_seconds", "3600"),
		hours("GiB-hours by namespace", "The memory that each namespace's BE pods used in the time range.",
			"memory_byte_seconds", gibHour),
		hours("Throttled hours by namespace", "For how long a quota kept BE pods waiting, added up over the CPUs.",
			"throttled_seconds", "3600"),
	}
}

func (s scope) applications() panel {
	return panel{
		title: "Slack of each QoS application", unit: "percentunit", zeroLine: true, empty: "No QoS application",
		about: "The share of its latency target that each application's worst pod has to spare: " +
			"(target − latency) / target. Below 0 it misses its target.",
		influx: []query{{"$tag_namespace/$tag_app", `SELECT min("slack") FROM "slo" WHERE ` + s.where +
			` GROUP BY time($__interval), "namespace", "app" fill(none)`}},
		prom: []query{{
			"{{slo_namespace}}/{{slo_app}}",
			"min by (slo_namespace, slo_app) (" + s.metric("slo_slack_ratio", "") + ")",
		}},
	}
}
