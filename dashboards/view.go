package main

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

// view is a dashboard, for any backend.
type view struct {
	name, about string
	// ofOneNode adds the variable $node.
	ofOneNode bool
	rows      []row
}

// row is a titled group of lines. The panels of a line share the width.
type row struct {
	title string
	lines [][]panel
}

const gridWidth = 24

func (v view) uid(b backend) string { return "gleaner-" + strings.ToLower(v.name) + "-" + b.plugin }

func (v view) build(b backend) (dashboard.Dashboard, error) { //nolint:staticcheck // See below.
	tag := "gleaner-" + b.plugin
	//nolint:staticcheck // The SDK prefers schema v2, which Grafana 11 cannot load.
	d := dashboard.NewDashboardBuilder("Gleaner: "+v.name+" ("+b.title+")").
		Uid(v.uid(b)).Description(v.about).Tags([]string{"gleaner", tag}).
		Time("now-1h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("Gleaner").Type(dashboard.DashboardLinkTypeDashboards).
			Tags([]string{tag}).KeepTime(true).IncludeVars(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("source").Label("Data source").Type(b.plugin))
	if v.ofOneNode {
		d.WithVariable(dashboard.NewQueryVariableBuilder("node").Label("Node").Datasource(b.source()).
			Query(dashboard.StringOrMap{String: &b.nodes}).
			Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc))
	}

	var id uint32
	for _, r := range v.rows {
		id++
		d.WithRow(dashboard.NewRowBuilder(r.title).Id(id))
		for _, line := range r.lines {
			var shown []panel
			for _, p := range line {
				if len(b.queries(p)) > 0 {
					shown = append(shown, p)
				}
			}
			for i, p := range shown {
				id++
				d.WithPanel(p.builder(b, id, uint32((gridWidth+i)/len(shown)))) // These add up to the whole width.
			}
		}
	}
	built, err := d.Build()
	for i := range built.Links {
		// The SDK's default is the controls menu, where some versions of Grafana show no link.
		built.Links[i].Placement = nil
	}
	return built, err
}
