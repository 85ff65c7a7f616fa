// Package stats carries the agent's figures to where people read them.
//
// The loop makes one [Record] a tick, and adds each part's [Report] to it. An [Influx]
// writes records to InfluxDB, and a [Server] answers Prometheus, probes and /status from the latest one.
// Neither ever blocks the loop.
//
// A figure is declared once, as a field with these tags. Its type gives its unit in each place.
//
//	json    its name in /status
//	influx  its measurement and field, as in "cpu_quota.cycle"
//	metric  its metric without "gleaner_", with any labels, as in "pods{wclass=BE}". A label's value
//	        ".Name" is that of a field beside it. A name that ends in "_total" is a counter's
//	help    what it means, for the metric and for the tables in docs/reference/stats.md
//	family  what a metric of several figures means, on the first of them
//	if      a field beside it, without which it is left out of InfluxDB and Prometheus
//	each    on a slice of structs with figures, the tag of each one's point, as in "device=.Name"
package stats
