package main

import "strings"

func (s scope) memory() []panel {
	const empty = "Not protected"
	s = s.of("memory")
	use := panel{
		title: "Memory by class", unit: "bytes", empty: empty,
		about: "The working set, as the kubelet counts it, and the cache. Active cache is in both.",
	}
	for _, class := range []string{"HP", "BE"} {
		for _, kind := range []string{"working_set", "cache"} {
			legend := class + " " + strings.ReplaceAll(kind, "_", " ")
			field := strings.ToLower(class) + "_" + kind + "_bytes"
			gauge := s.perNode("memory_"+kind+"_bytes", `wclass="`+class+`"`)
			use.influx = append(use.influx, query{legend, s.summed(`mean("` + field + `")`)})
			use.prom = append(use.prom, query{legend, "sum(" + gauge + ")"})
		}
	}
	room := panel{
		title: "Least memory headroom", unit: "bytes", empty: empty,
		about: "Headroom is the memory that services can still take, and spare is the part of it that is not cache " +
			"in use by services. Target is the minimum headroom, below which BE pods make way.",
	}
	for _, figure := range []string{"headroom", "spare", "target"} {
		room.influx = append(room.influx, query{figure, s.overTime(`min("` + figure + `_bytes")`)})
		room.prom = append(room.prom, query{figure, "min(" + s.metric("memory_"+figure+"_bytes", "") + ")"})
	}
	kills := `(SELECT non_negative_difference("kills") AS "value" FROM "memory" WHERE ` + s.where +
		` GROUP BY "hostname")`
	return []panel{use, room, {
		title: "BE pods confined and killed", unit: "short", empty: empty,
		about: "Pods with a bound on their memory, and kills a minute.",
		influx: []query{
			{"confined", s.summed(`max("confined_pods")`)},
			{"kills a minute", `SELECT sum("value") * 60000 / $__interval_ms FROM ` + kills + eachInterval},
		},
		prom: []query{
			{"confined", "sum(" + s.perNode("memory_confined_pods", "") + ")"},
			{"kills a minute", s.perMinute("memory_kills_total", "")},
		},
	}}
}
