package main

var node = view{
	name: "Node", about: "What Gleaner does on one node, and why.", ofOneNode: true,
	rows: []row{
		oneNode.savings(),
		{"Overview", [][]panel{
			oneNode.headline(oneNode.count("HP pods", "High-priority pods at the end of the time range.",
				"hp_pods", "pods", `wclass="HP"`, false)),
			{oneNode.use(), oneNode.budget()},
		}},
		{"Memory", [][]panel{oneNode.memory()}},
		{"Disk", [][]panel{oneNode.disk()}},
		{"Feedback", [][]panel{
			{oneNode.slack(), latency, oneNode.actions()},
			{oneNode.applications(), reasons, scheduler},
		}},
		{"BE pods", [][]panel{oneNode.namespaces(), oneNode.pods(), {containers, youngContainers}}},
		{"Agent", [][]panel{oneNode.health()}},
	},
}

var latency = panel{
	title: "Latency", unit: "ms", empty: "No QoS application",
	about:  "The latency of the QoS application that has the least slack.",
	influx: []query{{"latency", oneNode.overTime(`max("latency")`)}},
	prom:   []query{{"latency", "1000 * " + oneNode.perNode("latency_seconds", "")}},
}

var reasons = panel{
	title: "Latest actions", about: "Each change of the budget, and its reason.", kind: list, empty: "None",
	influx: []query{{"", `SELECT "action" AS "action", "reason" AS "reason", ` +
		`"budget_millicores" AS "budget (millicores)" FROM "cpu_quota" ` +
		`WHERE "action" != 'none' AND ` + oneNode.where + ` ORDER BY time DESC LIMIT 100`}},
}

var scheduler = panel{
	title: "What the scheduler is told", unit: "short",
	about: "Whether the node takes more BE pods, and the gleaner.dev/batch-cpu that it offers.",
	prom: []query{
		{"open (1) or closed (0)", oneNode.perNode("node_open", "")},
		{"cores on offer", oneNode.perNode("batch_cpu_cores", "")},
	},
}

var containers = panel{
	title: "BE containers", unit: "percent", empty: "None",
	about: "Each one's share of the node. Pods under two hours old share a line, which is their mean.",
	influx: []query{
		{"$tag_namespace/$tag_pod/$tag_container", containerUse(`"pod" != ''`, `"namespace", "pod", "container"`)},
		{"young pods $tag_namespace", containerUse(`"pod" = ''`, `"namespace"`)},
	},
}

func containerUse(condition, tags string) string {
	return `SELECT mean("cpu_percent") FROM "container_cpu" WHERE "wclass" = 'BE' AND ` + condition +
		` AND ` + oneNode.where + ` GROUP BY time($__interval), ` + tags + ` fill(none)`
}

var youngContainers = panel{
	title: "BE containers of young pods", kind: list, empty: "None",
	about: "The latest points of pods under two hours old, which the other panels do not name.",
	influx: []query{{"", `SELECT "namespace_name" AS "namespace", "pod_name" AS "pod", "container_name" AS "container", ` +
		`"cpu_percent" AS "use (% of the node)", ` +
		`"throttled_percent" AS "throttled (%)", "starved" AS "starved" ` +
		`FROM "container_cpu" WHERE "wclass" = 'BE' AND "pod" = '' AND ` + oneNode.where + ` ORDER BY time DESC LIMIT 200`}},
}
