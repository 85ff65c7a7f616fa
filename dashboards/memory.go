package main

import "strings"

func (s scope) memory() []panel {
	// The helpers are written for the measurement of CPU.
	ofMemory := strings.NewReplacer(`"cpu_quota"`, `"memory"`).Replace
	use := panel{title: "Memory by class", about: "The working set, as the kubelet counts it, and the cache. Active cache is in both.", unit: "bytes", empty: "Not protected"}
	for _, class := range []string{"HP", "BE"} {
		for _, kind := range []string{"working_set", "cache"} {
			legend := class + " " + strings.ReplaceAll(kind, "_", " ")
			use.influx = append(use.influx, query{legend, ofMemory(s.summed(`mean("` + strings.ToLower(class) + "_" + kind + `_bytes")`))})
			use.prom = append(use.prom, query{legend, "sum(" + s.perNode("memory_"+kind+"_bytes", `wclass="`+class+`"`) + ")"})
		}
	}
	room := panel{
		title: "Least memory headroom", unit: "bytes", empty: "Not protected",
		about: "What pods can still take, and the part of that which is not cache in use by services. Below the target, BE pods make way.",
	}
	for _, figure := range []string{"headroom", "spare", "target"} {
		room.influx = append(room.influx, query{figure, ofMemory(s.overTime(`min("` + figure + `_bytes")`))})
		room.prom = append(room.prom, query{figure, "min(" + s.metric("memory_"+figure+"_bytes", "") + ")"})
	}
	kills := `(SELECT non_negative_difference("kills") AS "value" FROM "memory" WHERE ` + s.where + ` GROUP BY "hostname")`
	return []panel{use, room, {
		title: "BE pods confined and killed", about: "Pods with a bound on their memory, and kills a minute.", unit: "short", empty: "Not protected",
		influx: []query{
			{"confined", ofMemory(s.summed(`max("confined_pods")`))},
			{"kills a minute", `SELECT sum("value") * 60000 / $__interval_ms FROM ` + kills + ` WHERE $timeFilter GROUP BY time($__interval) fill(null)`},
		},
		prom: []query{
			{"confined", "sum(" + s.perNode("memory_confined_pods", "") + ")"},
			{"kills a minute", "60 * sum(rate(" + s.metric("memory_kills_total", "") + "[$__rate_interval]))"},
		},
	}}
}
