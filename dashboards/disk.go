package main

import "strings"

func (s scope) disk() []panel {
	const empty = "BE pods use no disk"
	// The helpers are written for the measurement of CPU, which has one series for each node.
	ofDisks := strings.NewReplacer(`"cpu_quota"`, `"disk"`, `"hostname" fill`, `"hostname", "device" fill`).Replace
	perDisk := func(name, matcher string) string { return "max by (node, device) (" + s.metric(name, matcher) + ")" }
	use := panel{title: "Disk use by class", about: "On the disks that BE pods use. A mapped volume counts beside the disk below it.", unit: "binBps", empty: empty}
	for _, class := range []string{"HP", "BE"} {
		for _, op := range []string{"read", "write"} {
			use.influx = append(use.influx, query{class + " " + op, ofDisks(s.summed(`mean("` + strings.ToLower(class) + "_" + op + `_bytes")`))})
			use.prom = append(use.prom, query{class + " " + op, "sum(" + perDisk("disk_bytes_per_second", `wclass="`+class+`",op="`+op+`"`) + ")"})
		}
	}
	return []panel{use, {
		title: "Worst disk latency", about: "The mean time of a request, and what it is without BE load. At twice that, BE pods make way for services.", unit: "ms", empty: empty,
		influx: []query{{"latency", ofDisks(s.overTime(`max("latency")`))}, {"usual", ofDisks(s.overTime(`max("usual_latency")`))}},
		prom: []query{
			{"latency", "1000 * max(" + s.metric("disk_latency_seconds", "") + ")"}, {"usual", "1000 * max(" + s.metric("disk_usual_latency_seconds", "") + ")"},
		},
	}, {
		title: "Tightest disk bound", about: "What BE pods may read a second, and write, on the disk that leaves them least.", unit: "binBps", empty: "No bound",
		influx: []query{{"bound", ofDisks(s.overTime(`min("bound_bytes")`))}},
		prom:   []query{{"bound", "min(" + s.metric("disk_bound_bytes_per_second", "") + ")"}},
	}}
}
