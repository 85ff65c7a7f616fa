package main

import "strings"

func (s scope) disk() []panel {
	const empty = "BE pods use no disk"
	s = s.of("disk", "device")
	use := panel{
		title: "Disk use by class", unit: "binBps", empty: empty,
		about: "Reads and writes on the disks that BE pods use. A mapped volume counts beside the disk below it.",
	}
	for _, class := range []string{"HP", "BE"} {
		for _, op := range []string{"read", "write"} {
			legend, field := class+" "+op, strings.ToLower(class)+"_"+op+"_bytes"
			rate := s.metric("disk_bytes_per_second", `wclass="`+class+`",op="`+op+`"`)
			use.influx = append(use.influx, query{legend, s.summed(`mean("` + field + `")`)})
			use.prom = append(use.prom, query{legend, "sum(max by (node, device) (" + rate + "))"})
		}
	}
	return []panel{use, {
		title: "Worst disk latency", unit: "ms", empty: empty,
		about: "The mean time of a request, and its usual time without BE load. " +
			"It includes BE pods' own requests, so a high one need not mean that services wait.",
		influx: []query{{"latency", s.overTime(`max("latency")`)}, {"usual", s.overTime(`max("usual_latency")`)}},
		prom: []query{
			{"latency", "1000 * max(" + s.metric("disk_latency_seconds", "") + ")"},
			{"usual", "1000 * max(" + s.metric("disk_usual_latency_seconds", "") + ")"},
		},
	}, {
		title: "Tightest disk bound", unit: "binBps", empty: "No bound",
		about:  "What BE pods may read a second, and write, on the disk that leaves them least.",
		influx: []query{{"bound", s.overTime(`min("bound_bytes")`)}},
		prom:   []query{{"bound", "min(" + s.metric("disk_bound_bytes_per_second", "") + ")"}},
	}}
}
