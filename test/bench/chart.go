package bench

import (
	"fmt"
	"html"
	"math"
	"slices"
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

// The axis of ratios is logarithmic, and spans that many doublings.
const leastRatio, doublings = 0.5, 3

const bold, green = ` font-weight="bold"`, "#1a7f4b"

// canvas holds the elements of an SVG document.
type canvas struct{ strings.Builder }

func (c *canvas) draw(format string, values ...any) { fmt.Fprintf(&c.Builder, format, values...) }

func (c *canvas) label(x, y float64, attributes, text string) {
	c.draw("<text x=\"%.0f\" y=\"%.0f\"%s>%s</text>\n", x, y, attributes, html.EscapeString(text))
}

func document(height float64, elements string) string {
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0f" `+
		"font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n"+
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n", chartWidth, height, elements)
}

// SVG draws each service's p99 over its baseline's, and the CPU that BE work got. If the typical
// node was measured, it draws only that.
func (r Results) SVG() string {
	cells := slices.DeleteFunc(slices.Clone(r.Cells), func(c Cell) bool { return !c.Load.steady() })
	if slices.ContainsFunc(cells, func(c Cell) bool { return c.Placement.typical() }) {
		cells = slices.DeleteFunc(cells, func(c Cell) bool { return !c.Placement.typical() })
	}
	var body, grid canvas
	body.label(latencyLeft, 20, bold, "p99 over the floor's, with its 95% interval (less is better)")
	body.label(coresLeft, 20, bold, "Cores for batch work")
	y := 42.0
	for _, cell := range cells {
		y += rowHeight + 6
		body.label(10, y, bold, cell.String())
		for _, e := range cell.Entries {
			if e.Name != Alone && e.Name != Floor {
				y += rowHeight + 3
				body.entry(y, e, r.Machine.CPUs)
			}
		}
	}
	for _, ratio := range []float64{0.5, 1, latencyBound, 2, 4} {
		grid.draw("<path d=\"M%.0f 44V%.0f\" stroke=\"#ddd\"/>\n", onRatio(ratio), y+6)
		grid.label(onRatio(ratio), 39, ` text-anchor="middle" fill="#666"`, fmt.Sprint(ratio))
	}
	body.label(10, y+26, ` fill="#666"`,
		`A dot for each service, filled for the first. Unless a case says "placed", batch pods are only labelled.`)
	body.label(10, y+26+rowHeight, ` fill="#666"`, r.Machine.String())
	return document(y+38+rowHeight, grid.String()+body.String())
}

func onRatio(ratio float64) float64 {
	return latencyLeft + latency*min(max(math.Log2(ratio/leastRatio)/doublings, 0), 1)
}

func (c *canvas) entry(y float64, e Entry, cpus int) {
	colour := "#c47f2c"
	if e.Name == Gleaner {
		colour = green
	}
	c.label(namesEnd, y, ` text-anchor="end"`, e.Name)
	fill := colour
	for i, s := range e.Services {
		ratio, at := s.best().P99Ratio, y-9+4.5*float64(i)
		low, high := ratio.interval(reported)
		c.draw("<path d=\"M%.1f %.1fH%.1f\" stroke=\"%s\"/>", onRatio(low), at, onRatio(high), colour)
		const dot = "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.2\" stroke=\"%s\" fill=\"%s\"/>\n"
		c.draw(dot, onRatio(ratio.value()), at, colour, fill)
		fill = "#fff"
	}
	width := coresWidth * float64(e.Use.BE) / float64(cpus)
	c.draw("<rect x=\"%d\" y=\"%.0f\" width=\"%.1f\" height=\"11\" fill=\"%s\"/>", coresLeft, y-10, width, colour)
	c.label(coresLeft+width+5, y, "", short(float64(e.Use.BE)))
}
