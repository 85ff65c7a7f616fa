package bench

import (
	"slices"
	"strings"
)

// tables writes Markdown.
type tables struct{ strings.Builder }

// cellText keeps a label from ending its cell or its row.
var cellText = strings.NewReplacer("|", `\|`, "\n", " ").Replace

func (t *tables) row(cells ...string) {
	for _, cell := range cells {
		t.WriteString("| " + cellText(cell) + " ")
	}
	t.WriteString("|\n")
}

func (t *tables) header(cells ...string) {
	t.WriteString("\n")
	t.row(cells...)
	t.row(slices.Repeat([]string{"---"}, len(cells))...)
}

// Markdown returns the results as tables.
func (r Results) Markdown() string {
	t := &tables{}
	t.WriteString(r.Machine.String() + ". Each figure is the median of the rounds, with their range.\n")
	if len(r.Cells) > 0 {
		t.header("Case", "Contender", "p50, ms", "p99, ms", "p99.9, ms", "Lost, %", "BE cores", "Busy, %")
	}
	for _, cell := range r.Cells {
		name := cell.String()
		for _, e := range cell.Entries {
			t.row(name, e.Name, e.spread(p50).String(), e.spread(p99).String(), e.spread(p999).String(),
				e.spread(lost).String(), e.spread(beCores).String(), e.spread(busy).String())
			name = ""
		}
	}
	steps := slices.DeleteFunc(slices.Clone(r.Cells), func(c Cell) bool { return c.Load != Step })
	if len(steps) > 0 {
		t.header("Step", "Contender", "p99 of the first second, ms", "p99 is back after, s", "BE is back after, s")
	}
	for _, cell := range steps {
		for _, e := range cell.Entries {
			back := ""
			if e.Name != Alone && e.Name != Floor {
				back = e.spread(beReturn).String()
			}
			t.row(cell.String(), e.Name, e.spread(peak).String(), e.spread(recovery).String(), back)
		}
	}
	if r.Cost != nil {
		costTables(t, r.Cost)
	}
	if verdicts := r.Verdicts(); len(verdicts) > 0 {
		t.header("Case", "Gleaner's target", "Measured", "Verdict")
		for _, v := range verdicts {
			t.row(v.Subject, v.Target, v.Measured, map[bool]string{true: "met", false: "MISSED"}[v.Met])
		}
	}
	return t.String()
}

func peak(r Run) float64     { return inMilliseconds(r.Step.Peak) }
func recovery(r Run) float64 { return r.Step.Recovery.Seconds() }
func beReturn(r Run) float64 { return r.Step.Return.Seconds() }
