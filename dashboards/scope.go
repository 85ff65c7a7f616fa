package main

import "fmt"

// scope builds queries that are narrowed to some nodes.
type scope struct {
	// where is an InfluxQL condition, and matcher a PromQL one.
	where, matcher string
	// measurement is the one that InfluxQL reads, and series lists the tags that tell its series apart.
	measurement, series string
}

var (
	allNodes = scope{where: `$timeFilter`, matcher: `node!=""`}.of("cpu_quota")
	oneNode  = scope{where: `"hostname" =~ /^${node:regex}$/ AND $timeFilter`, matcher: `node="$node"`}.of("cpu_quota")
)

// eachInterval ends an InfluxQL query that draws a graph from a subquery.
const eachInterval = ` WHERE $timeFilter GROUP BY time($__interval) fill(null)`

// of reads another measurement, which has a series for each node and each value of some tags.
func (s scope) of(measurement string, tags ...string) scope {
	s.measurement = measurement
	s.series = `"hostname"`
	for _, tag := range tags {
		s.series += fmt.Sprintf(", %q", tag)
	}
	return s
}

// metric selects one of the agent's metrics. While an agent is replaced a node can have two of each.
func (s scope) metric(name, matcher string) string {
	if matcher != "" {
		matcher = "," + matcher
	}
	return "gleaner_" + name + "{" + s.matcher + matcher + "}"
}

// perNode is a gauge with one series a node.
func (s scope) perNode(name, matcher string) string {
	return "max by (node) (" + s.metric(name, matcher) + ")"
}

// perMinute is PromQL for a counter's rate, summed over the nodes.
func (s scope) perMinute(name, matcher string) string {
	return "60 * sum(rate(" + s.metric(name, matcher) + "[$__rate_interval]))"
}

// overTime is InfluxQL for a graph of one aggregate of the ticks.
func (s scope) overTime(aggregate string) string {
	return fmt.Sprintf(`SELECT %s FROM %q WHERE %s GROUP BY time($__interval) fill(null)`,
		aggregate, s.measurement, s.where)
}

// summed is InfluxQL for a graph of a sum over the series.
func (s scope) summed(aggregate string) string {
	eachSeries := fmt.Sprintf(`(SELECT %s AS "value" FROM %q WHERE %s GROUP BY time($__interval), %s fill(none))`,
		aggregate, s.measurement, s.where, s.series)
	return `SELECT sum("value") FROM ` + eachSeries + eachInterval
}

// latest is InfluxQL for an aggregate over the nodes that wrote in the last two minutes of the time
// range. A range such as "today" ends in the future, so it also looks at the two minutes before now.
func (s scope) latest(aggregate, field string) string {
	before := func(end string) string {
		return fmt.Sprintf(`(SELECT last(%q) AS "value" FROM %q WHERE %s AND time > %s - 2m GROUP BY "hostname")`,
			field, s.measurement, s.where, end)
	}
	return fmt.Sprintf(`SELECT %s("value") FROM (SELECT last("value") AS "value" FROM %s, %s GROUP BY "hostname")`,
		aggregate, before("${__to}ms"), before("now()"))
}
