package main

var fleet = view{
	name: "Fleet", about: "What Gleaner reclaims across the cluster, and where it is in trouble.",
	rows: []row{
		allNodes.savings(),
		{"Overview", [][]panel{
			allNodes.headline(panel{
				title: "Nodes", about: "Nodes on which an agent runs, in any mode.", kind: figure, unit: "none",
				influx: []query{{"Nodes", allNodes.latest("count", "cycle")}},
				prom:   []query{{"Nodes", "sum(" + allNodes.perNode("active", "") + ")"}},
			}),
			{allNodes.use(), allNodes.budget()},
			{allNodes.slack(), allNodes.applications(), allNodes.actions()},
		}},
		{"Memory", [][]panel{allNodes.memory()}},
		{"Disk", [][]panel{allNodes.disk()}},
		{"Nodes", [][]panel{{
			busiest("HP", "hp", "These nodes have the least room for BE work."),
			busiest("BE", "be", "These nodes give the most to BE work."),
		}}},
		{"BE pods", [][]panel{allNodes.namespaces(), allNodes.pods()}},
		{"Agents", [][]panel{allNodes.health()}},
	},
}

func busiest(class, by, about string) panel {
	eachNode := `(SELECT mean("` + by + `_cpu_percent") AS "value" FROM "cpu_quota" ` +
		`WHERE $timeFilter GROUP BY "hostname")`
	use := allNodes.metric("cpu_use_ratio", `by="`+by+`"`)
	return panel{
		title: "Nodes with the most " + class + " use", kind: list, unit: "percent", column: "use",
		about:  about + " The figure is the mean over the time range.",
		influx: []query{{"", `SELECT top("value", "hostname", 10) AS "use" FROM ` + eachNode}},
		prom:   []query{{"", "topk(10, 100 * avg by (node) (avg_over_time(" + use + "[$__range])))"}},
	}
}
