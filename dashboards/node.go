package main

var node = view{
	name: "Node", about: "What Gleaner does on one node, and why.", ofOneNode: true,
	rows: []row{
		{"Overview", [][]panel{
			oneNode.headline(oneNode.count("HP pods", "High-priority pods now.", "hp_pods", "pods", `wclass="HP"`, false)),
			{oneNode.use(), oneNode.budget()},
		}},
		{"Feedback", [][]panel{
			{oneNode.slack(), latency, oneNode.actions()},
			{reasons, scheduler},
		}},
		{"BE pods", [][]panel{oneNode.pods(), {containers}}},
		{"Agent", [][]panel{oneNode.health()}},
	},
}

var latency = panel{
	title: "Latency", about: "Of the QoS application with the least slack.", unit: "ms", empty: "No QoS application",
	influx: []query{{"latency", oneNode.overTime(`max("latency")`)}},
	prom:   []query{{"latency", "1000 * " + oneNode.perNode("latency_seconds", "")}},
}

var reasons = panel{
	title: "Latest actions", about: "Each change of the budget, and its reason.", kind: list, empty: "None",
	influx: []query{{"", `SELECT "action" AS "action", "reason" AS "reason", "budget_millicores" AS "budget (millicores)" FROM "cpu_quota" ` +
		`WHERE "action" != 'none' AND ` + oneNode.where + ` ORDER BY time DESC LIMIT 100`}},
}

var scheduler = panel{
	title: "What the scheduler is told", about: "Whether the node takes more BE pods, and the gleaner.dev/batch-cpu that it offers.", unit: "short",
	prom: []query{{"open (1) or closed (0)", oneNode.perNode("node_open", "")}, {"cores on offer", oneNode.perNode("batch_cpu_cores", "")}},
}

var containers = panel{
	title: "BE containers", about: "Each one's share of the node.", unit: "percent", empty: "None",
	influx: []query{{"$tag_namespace/$tag_pod/$tag_container", `SELECT mean("cpu_percent") FROM "container_cpu" WHERE "wclass" = 'BE' AND ` + oneNode.where +
		` GROUP BY time($__interval), "namespace", "pod", "container" fill(none)`}},
}
