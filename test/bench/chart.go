package bench

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The chart's layout, in pixels.
const (
	chartWidth            = 860
	namesEnd              = 120
	latencyLeft, latency  = 130, 420
	coresLeft, coresWidth = 640, 170
	rowHeight             = 15
)

// The latency axis is logarithmic, over four decades of milliseconds.
const leastLatency, decades = 0.1, 4

const bold, green = ` font-weight="bold"`, "#1a7f4b"

// canvas holds the elements of an SVG document.
type canvas struct{ strings.Builder }

func (c *canvas) draw(format string, values ...any) { fmt.Fprintf(&c.Builder, format, values...) }

func (c *canvas) label(x, y float64, attributes, text string) {
	c.draw("<text x=\"%.0f\" y=\"%.0f\"%s>%s</text>\n", x, y, attributes, html.EscapeString(text))
}

func document(height float64, elements string) string {
	return fmt.Sprintf("<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%.0f\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n"+
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n", chartWidth, height, elements)
}

// SVG draws p99 and the CPU that BE work got, for each case at a steady load.
func (r Results) SVG() string {
	var body canvas
	label := body.label
	bar := func(left, y float64, position func(float64) float64, s spread, colour string) {
		body.draw("<rect x=\"%.0f\" y=\"%.0f\" width=\"%.1f\" height=\"11\" fill=\"%s\"/>", left, y-10, position(s.median), colour)
		body.draw("<path d=\"M%.1f %.1fH%.1f\" stroke=\"#222\"/>", left+position(s.low), y-4.5, left+position(s.high))
		label(left+position(s.high)+5, y, "", short(s.median))
	}
	onLatency := func(ms float64) float64 { return latency * min(max(math.Log10(ms/leastLatency)/decades, 0), 1) }
	onCores := func(cores float64) float64 { return coresWidth * cores / float64(r.Machine.CPUs) }

	label(latencyLeft, 20, bold, "Service's p99, ms (log scale; less is better)")
	label(coresLeft, 20, bold, "Cores for batch work")
	y := 42.0
	for _, cell := range r.Cells {
		if cell.Load == Step {
			continue
		}
		y += rowHeight + 6
		label(10, y, bold, cell.String())
		for _, e := range cell.Entries {
			y += rowHeight
			colour := "#d9a066"
			switch e.Name {
			case Gleaner:
				colour = green
			case Alone, Floor:
				colour = "#b4b9bf"
			}
			label(namesEnd, y, ` text-anchor="end"`, e.Name)
			bar(latencyLeft, y, onLatency, e.spread(p99), colour)
			if e.Name != Alone && e.Name != Floor {
				bar(coresLeft, y, onCores, e.spread(beCores), colour)
			}
		}
	}
	var grid strings.Builder
	for decade := range decades + 1 {
		ms := leastLatency * math.Pow10(decade)
		fmt.Fprintf(&grid, "<path d=\"M%.0f 44V%.0f\" stroke=\"#e6e6e6\"/>\n", latencyLeft+onLatency(ms), y+4)
		label(latencyLeft+onLatency(ms), 39, ` text-anchor="middle" fill="#666"`, fmt.Sprintf("%.4g", ms))
	}
	label(10, y+26, ` fill="#666"`, "Medians and ranges. "+r.Machine.String())
	return document(y+38, grid.String()+body.String())
}
