package bench

import (
	"fmt"
	"strings"
)

// Markdown returns the results as tables.
func (r Results) Markdown() string {
	var text strings.Builder
	row := func(cells ...string) { text.WriteString("| " + strings.Join(cells, " | ") + " |\n") }
	header := func(cells ...string) {
		text.WriteString("\n")
		row(cells...)
		text.WriteString(strings.Repeat("| --- ", len(cells)) + "|\n")
	}
	fmt.Fprintf(&text, "%v. Each figure is the median of the rounds, with their range.\n", r.Machine)

	if len(r.Cells) > 0 {
		header("Case", "Contender", "p50, ms", "p99, ms", "p99.9, ms", "Lost, %", "BE cores", "Busy, %")
	}
	for _, cell := range r.Cells {
		name := cell.Case.String()
		for _, e := range cell.Entries {
			row(name, cellText(e.Name), e.spread(p50).String(), e.spread(p99).String(), e.spread(p999).String(),
				e.spread(lost).String(), e.spread(beCores).String(), e.spread(busy).String())
			name = ""
		}
	}

	first := true
	for _, cell := range r.Cells {
		for _, e := range cell.Entries {
			if cell.Load != Step {
				continue
			}
			if first {
				header("Step", "Contender", "p99 of the first second, ms", "p99 is back after, s", "BE is back after, s")
				first = false
			}
			row(cell.Case.String(), cellText(e.Name), e.spread(peak).String(), e.spread(recovery).String(), e.spread(beReturn).String())
		}
	}

	if verdicts := r.Verdicts(); len(verdicts) > 0 {
		header("Case", "Gleaner's target", "Measured", "Verdict")
		for _, v := range verdicts {
			row(v.Subject, v.Target, v.Measured, map[bool]string{true: "met", false: "MISSED"}[v.Met])
		}
	}
	return text.String()
}

// cellText keeps a label from ending its cell or its row.
var cellText = strings.NewReplacer("|", `\|`, "\n", " ").Replace

func peak(r Run) float64     { return inMilliseconds(r.Step.Peak) }
func recovery(r Run) float64 { return r.Step.Recovery.Seconds() }
func beReturn(r Run) float64 { return r.Step.Return.Seconds() }
