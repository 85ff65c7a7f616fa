package main

import "fmt"

const gibHour = "3600 / 1073741824"

// savings gives the answer of `gleaner report`, for the time range.
func (s scope) savings() row {
	return row{"What it saves", [][]panel{
		{
			s.nodesWorth("CPU", "millicores", "cores"), s.nodesWorth("memory", "bytes", "bytes"), s.reclaimed(),
			s.total("GiB-hours", "The memory that BE pods used in the time range, in any mode.",
				"memory_byte_seconds", gibHour),
		}, {
			s.total("Hours held back", "What BE pods lost by getting less CPU than they wanted, added up over the pods.",
				"held_back_seconds", "3600"),
			s.total("Evicted", "BE pods that the agents evicted in the time range.", "evictions", "1"),
			s.total("Killed", "Kills of BE pods for a service's memory in the time range.", "kills", "1"),
		},
		{
			s.capacity("CPU", "suffix: cores", "millicores", "cores", " / 1000"),
			s.capacity("Memory", "bytes", "bytes", "bytes", ""),
		},
	}}
}

// nodesWorth takes the resource's unit in InfluxDB and in Prometheus.
func (s scope) nodesWorth(resource, field, metric string) panel {
	part := func(name string) string { return s.perNode("capacity_"+metric, `part="`+name+`"`) }
	before := func(end string) string {
		return fmt.Sprintf(`(SELECT last("reclaimable_%[1]s") AS "free", last("allocatable_%[1]s") AS "size" `+
			`FROM "capacity" WHERE "reclaimable_%[1]s" >= 0 AND %s AND time > %s - 2m GROUP BY "hostname")`,
			field, s.where, end)
	}
	return panel{
		title: "Nodes' worth of " + resource, kind: figure, unit: "short", empty: "Not measured",
		about: "What is reclaimable at the end of the time range, in nodes of the mean size. " +
			"It is measured in observe mode too.",
		influx: []query{{"nodes", `SELECT sum("free") / mean("size") FROM ` +
			`(SELECT last("free") AS "free", last("size") AS "size" FROM ` +
			before("${__to}ms") + ", " + before("now()") + ` GROUP BY "hostname")`}},
		prom: []query{{"nodes", fmt.Sprintf("sum(%[1]s) / avg(%[2]s and %[1]s)", part("reclaimable"), part("allocatable"))}},
	}
}

// total is a figure that adds a field up over the namespaces.
func (s scope) total(title, about, field, divisor string) panel {
	return panel{
		title: title, about: about, kind: figure, unit: "short", empty: "0",
		influx: []query{{title, `SELECT sum("` + field + `") / ` + divisor + ` FROM "namespace_use" WHERE ` + s.where}},
		prom:   []query{{title, "sum(" + s.increase(field) + ") / " + divisor}},
	}
}

func (s scope) capacity(resource, unit, field, metric, scale string) panel {
	p := panel{
		title: resource + " requested, used and reclaimable", unit: unit,
		about: "Used leaves BE pods out. Used and reclaimable are both worked out over the ten minutes before.",
	}
	for _, part := range []string{"allocatable", "requested", "used", "reclaimable"} {
		p.influx = append(p.influx, query{part, s.of("capacity").summed(`mean("` + part + "_" + field + `")` + scale)})
		p.prom = append(p.prom, query{part, "sum(" + s.perNode("capacity_"+metric, `part="`+part+`"`) + ")"})
	}
	return p
}
