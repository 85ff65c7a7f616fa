package bench

import (
	"fmt"
	"strings"

	"gleaner.dev/gleaner/test/workload/report"
)

// SVG plots the service's p99 and the hog's cores, second by second.
func (f *Feedback) SVG() string {
	const left, width, height, gap = 50.0, chartWidth - 70.0, 120.0, 45.0
	var c canvas
	x := func(second int) float64 { return left + width*float64(second)/float64(len(f.Seconds)) }
	from, to := f.cause()
	// panel returns where a value lies in it.
	panel := func(top, most float64, title, colour string, of func(report.Second) float64) func(float64) float64 {
		y := func(value float64) float64 { return top + height*(1-min(value/most, 1)) }
		const shade = "<rect x=\"%.0f\" y=\"%.0f\" width=\"%.0f\" height=\"%.0f\" fill=\"#fbeee0\"/>\n"
		c.draw(shade, x(from), top, x(to)-x(from), height)
		c.label(left, top-8, bold, title)
		for _, value := range []float64{0, most / 2, most} {
			c.draw("<path d=\"M%.0f %.0fh%.0f\" stroke=\"#e6e6e6\"/>", left, y(value), width)
			c.label(left-6, y(value)+4, ` text-anchor="end" fill="#666"`, fmt.Sprintf("%.4g", value))
		}
		var steps strings.Builder
		for i, s := range f.Seconds {
			fmt.Fprintf(&steps, "%.1f,%.1f %.1f,%.1f ", x(i), y(of(s)), x(i+1), y(of(s)))
		}
		c.draw("<polyline points=\"%s\" fill=\"none\" stroke=\"%s\" stroke-width=\"2\"/>\n", steps.String(), colour)
		return y
	}
	target := inMilliseconds(f.Target)
	y := panel(30, 2*target, "Service's p99, ms", "#222", func(s report.Second) float64 { return inMilliseconds(s.P99) })
	c.draw("<path d=\"M%.0f %.0fh%.0f\" stroke=\"#c0392b\" stroke-dasharray=\"5 4\"/>", left, y(target), width)
	c.label(left+width, y(target)-5, ` text-anchor="end" fill="#c0392b"`, "target")
	c.label(x(to)-6, 46, ` text-anchor="end" fill="#666"`, "batch work slows the service")
	cores := func(s report.Second) float64 { return s.Cores }
	y = panel(30+height+gap, float64(f.CPUs), "Cores for batch work", green, cores)
	for second := 0; second <= len(f.Seconds); second += 10 {
		c.label(x(second), y(0)+18, ` text-anchor="middle" fill="#666"`, fmt.Sprint(second, " s"))
	}
	return document(y(0)+30, c.String())
}
