package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// kind is how a panel is drawn.
type kind int

const (
	graph   kind = iota
	stacked      // areas on top of each other, under the series named target
	bars
	figure // the last value
	list   // a table
)

// target is the legend of the series that a stacked panel does not stack.
const target = "target"

// panel asks the same question of each backend.
type panel struct {
	title, about string
	kind         kind
	// unit is one of Grafana's, and empty what to show without data.
	unit, empty string
	// column names the value in a list from Prometheus.
	column string
	// alarming colours a figure red above zero, and zeroLine draws a line in a graph there.
	alarming, zeroLine bool
	influx, prom       []query
}

type query struct{ legend, text string }

// settable is what the SDK's builders of panels have in common.
type settable[B any] interface {
	Id(uint32) B
	Title(string) B
	Description(string) B
	Unit(string) B
	NoValue(string) B
	Span(uint32) B
	Interval(string) B
	Datasource(common.DataSourceRef) B
	WithTarget(cog.Builder[variants.Dataquery]) B
}

func fill[B settable[B]](builder B, p panel, b backend, id, width uint32) B {
	builder.Id(id).Title(p.title).Description(p.about).Span(width).Datasource(b.source())
	if p.unit != "" {
		builder.Unit(p.unit)
	}
	if p.empty != "" {
		builder.NoValue(p.empty)
	}
	if b.step != "" {
		builder.Interval(b.step)
	}
	for i, q := range b.queries(p) {
		builder.WithTarget(b.target(string(rune('A'+i)), q, p.kind))
	}
	return builder
}

func (p panel) builder(b backend, id, width uint32) cog.Builder[dashboard.Panel] {
	switch p.kind {
	case figure:
		colours := thresholds("text")
		if p.alarming {
			colours = thresholds("green", dashboard.Threshold{Value: new(1.0), Color: "red"})
		}
		return fill(stat.NewPanelBuilder(), p, b, id, width).Height(4).Thresholds(colours).
			GraphMode(common.BigValueGraphModeNone).
			ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"}))
	case list:
		return p.columns(fill(table.NewPanelBuilder(), p, b, id, width).Height(8))
	}
	return p.draw(fill(timeseries.NewPanelBuilder(), p, b, id, width).Height(8))
}

// columns makes a ranking, which has a column, look the same from both backends.
func (p panel) columns(t *table.PanelBuilder) *table.PanelBuilder {
	if p.column == "" {
		return t
	}
	type organize struct {
		Exclude map[string]bool   `json:"excludeByName"`
		Rename  map[string]string `json:"renameByName"`
	}
	columns := organize{
		Exclude: map[string]bool{"Time": true},
		Rename:  map[string]string{"Value": p.column, "be_namespace": "namespace", "be_pod": "pod", "hostname": "node"},
	}
	order := common.NewTableSortByFieldStateBuilder().DisplayName(p.column).Desc(true)
	return t.WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: columns}).
		SortBy([]cog.Builder[common.TableSortByFieldState]{order})
}

func (p panel) draw(g *timeseries.PanelBuilder) *timeseries.PanelBuilder {
	stack := common.NewStackingConfigBuilder().Mode(common.StackingModeNormal)
	legend := common.NewVizLegendOptionsBuilder().ShowLegend(true).
		DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)
	tooltip := common.NewVizTooltipOptionsBuilder().
		Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending)
	g.Legend(legend).Tooltip(tooltip)
	switch {
	case p.kind == stacked:
		dashed := common.LineStyle{Fill: new(common.LineStyleFillDash), Dash: []float64{10, 10}}
		return g.Stacking(stack).FillOpacity(50).Min(0).Max(100).OverrideByName(target, []dashboard.DynamicConfigValue{
			{Id: "custom.stacking", Value: common.StackingConfig{Mode: new(common.StackingModeNone)}},
			{Id: "custom.fillOpacity", Value: 0},
			{Id: "custom.lineStyle", Value: dashed},
		})
	case p.kind == bars:
		return g.Stacking(stack).DrawStyle(common.GraphDrawStyleBars).FillOpacity(80).Min(0)
	case p.zeroLine:
		return g.AxisSoftMin(-0.5).Max(1).
			Thresholds(thresholds("transparent", dashboard.Threshold{Value: new(0.0), Color: "red"})).
			ThresholdsStyle(common.NewGraphThresholdsStyleConfigBuilder().Mode(common.GraphThresholdsStyleModeDashed))
	}
	return g.Min(0)
}

func thresholds(base string, above ...dashboard.Threshold) *dashboard.ThresholdsConfigBuilder {
	return dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).
		Steps(append([]dashboard.Threshold{{Color: base}}, above...))
}
