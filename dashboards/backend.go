package main

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
)

// backend is a kind of data source.
type backend struct {
	// plugin is Grafana's name for it, and title a person's.
	plugin, title string
	// nodes is the query for the names of the nodes.
	nodes string
	// step is the shortest interval of a graph. Empty leaves it to the data source.
	step string
	// queries picks a panel's queries. A panel without any is left out.
	queries func(panel) []query
	target  func(id string, q query, k kind) cog.Builder[variants.Dataquery]
}

func (b backend) source() common.DataSourceRef {
	return common.DataSourceRef{Type: &b.plugin, Uid: new("${source}")}
}

// clausePerLine keeps divisions and regular expressions apart. Some versions of Grafana take whatever
// stands between two slashes on a line for a regular expression, and escape the variables in it.
var clausePerLine = strings.NewReplacer(" FROM ", "\nFROM ", " WHERE ", "\nWHERE ", " GROUP BY ", "\nGROUP BY ")

var influxDB = backend{
	plugin: "influxdb", title: "InfluxDB",
	nodes:   `SHOW TAG VALUES FROM "cpu_quota" WITH KEY = "hostname"`,
	step:    "10s", // Containers are measured that often.
	queries: func(p panel) []query { return p.influx },
	target: func(id string, q query, k kind) cog.Builder[variants.Dataquery] {
		format := "time_series"
		if k == list {
			format = "table"
		}
		// The SDK has no type for InfluxDB's queries.
		return variants.NewUnknownDataqueryBuilderFromObject(variants.UnknownDataquery{
			"refId": id, "rawQuery": true, "query": clausePerLine.Replace(q.text), "alias": q.legend, "resultFormat": format,
		})
	},
}

var prometheusDB = backend{
	plugin: "prometheus", title: "Prometheus",
	nodes:   `label_values(gleaner_active, node)`,
	queries: func(p panel) []query { return p.prom },
	target: func(id string, q query, k kind) cog.Builder[variants.Dataquery] {
		target := prometheus.NewDataqueryBuilder().RefId(id).Expr(q.text).LegendFormat(q.legend)
		switch k {
		case figure:
			return target.Instant()
		case list:
			return target.Instant().Format(prometheus.PromQueryFormatTable)
		}
		return target.Range()
	},
}
