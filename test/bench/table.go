package bench

import (
	"fmt"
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
	t.WriteString(r.Machine.String() + ". A ratio has its 95% interval, and a median its range.\n")
	steady := slices.DeleteFunc(slices.Clone(r.Cells), func(c Cell) bool { return !c.Load.steady() })
	changing := slices.DeleteFunc(slices.Clone(r.Cells), func(c Cell) bool { return c.Load.steady() })
	if len(steady) > 0 {
		t.header("Case", "Contender", "Service", "p99, ms", "× the floor", "× alone", "Run-queue wait, µs", "× the baseline",
			"All requests' p50, p99, p99.9, ms", "Lost")
		eachEntry(steady, t.latencyRows)
		t.header("Case", "Contender", "Cycles", "HP cores", "BE cores", "BE cores, unpaired", "Of what is left, %", "Busy, %")
		eachEntry(steady, t.useRow)
	}
	if len(changing) > 0 {
		t.header("Case", "Contender", "p99 of the first second, ms", "p99 is back after, s", "BE is back after, s")
		eachEntry(changing, t.changeRow)
	}
	if r.LargeMemory != nil {
		largeMemoryTables(t, r.LargeMemory)
	}
	if r.Memory != nil {
		memoryTables(t, r.Memory)
	}
	if r.Disk != nil {
		diskTables(t, r.Disk)
	}
	if r.BookedOut != nil {
		bookedOutTables(t, r.BookedOut)
	}
	if r.Cost != nil {
		costTables(t, r.Cost)
	}
	if verdicts := r.verdicts(reported); len(verdicts) > 0 {
		t.header("Case", "Target", "Measured", "Verdict")
		for _, v := range verdicts {
			t.row(v.Subject, v.Target, v.Measured, string(v.Outcome))
		}
	}
	return t.String()
}

func eachEntry(cells []Cell, write func(Case, Entry)) {
	for _, cell := range cells {
		for _, e := range cell.Entries {
			write(cell.Case, e)
		}
	}
}

func (t *tables) latencyRows(c Case, e Entry) {
	for _, s := range e.Services {
		floor := ""
		if s.Floor != nil {
			floor = s.Floor.P99Ratio.String()
		}
		quantiles := []string{
			shortMilliseconds(s.Overall.P50), shortMilliseconds(s.Overall.P99), shortMilliseconds(s.Overall.P999),
		}
		t.row(c.String(), e.Name, s.Name, shortMilliseconds(s.P99), floor, s.Alone.P99Ratio.String(),
			fmt.Sprint(s.Wait.Microseconds()), s.best().WaitRatio.String(),
			strings.Join(quantiles, ", "), fmt.Sprint(s.Overall.Lost))
	}
}

func (t *tables) useRow(c Case, e Entry) {
	t.row(c.String(), e.Name, fmt.Sprint(e.Cycles),
		short(float64(e.Use.HP)), short(float64(e.Use.BE)), short(float64(e.Unpaired.BE)),
		short(float64(e.Use.Reclaimed())), short(float64(e.Use.Busy)))
}

func (t *tables) changeRow(c Case, e Entry) {
	if c.Load == Wake {
		t.row(c.String(), e.Name, e.spread(func(r Run) float64 { return inMilliseconds(r.P99) }).String(), "", "")
		return
	}
	back := ""
	if e.Name != Alone && e.Name != Floor {
		back = e.spread(beReturn).String()
	}
	t.row(c.String(), e.Name, e.spread(peak).String(), e.spread(recovery).String(), back)
}

func peak(r Run) float64     { return inMilliseconds(r.Step.Peak) }
func recovery(r Run) float64 { return r.Step.Recovery.Seconds() }
func beReturn(r Run) float64 { return r.Step.Return.Seconds() }
