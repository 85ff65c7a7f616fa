package stats

import (
	"slices"
	"sync"
	"time"

	"gleaner.dev/gleaner/pkg/units"
)

// HistoryLength is how far back [Status.Actions] goes.
const HistoryLength = 15 * time.Minute

const (
	// A run ends with a pause of runGap, or after runLength, so that old actions do expire.
	runGap    = 30 * time.Second
	runLength = 5 * time.Minute
	maxRuns   = 200
)

// ActionRun is one action, taken once or repeatedly for one reason.
type ActionRun struct {
	Action Action    `json:"action"`
	Reason string    `json:"reason"`
	Count  int       `json:"count"`
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
	// Lowest and Highest are among the budgets that the actions left.
	Lowest  units.Millicores `json:"lowestBudgetMillicores"`
	Highest units.Millicores `json:"highestBudgetMillicores"`
}

// history keeps runs in the order of their last actions.
type history struct {
	mu   sync.Mutex
	runs []ActionRun
}

func (h *history) add(r *Record) {
	if r.Action == None || r.Action == "" {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	run := ActionRun{Action: r.Action, Reason: r.Reason, First: r.Time, Lowest: r.Budget, Highest: r.Budget}
	if i := h.continued(r); i >= 0 {
		run = h.runs[i]
		h.runs = slices.Delete(h.runs, i, i+1)
	} else if len(h.runs) == maxRuns {
		h.runs = slices.Delete(h.runs, 0, 1)
	}
	run.Count++
	run.Last = r.Time
	run.Lowest = min(run.Lowest, r.Budget)
	run.Highest = max(run.Highest, r.Budget)
	h.runs = append(h.runs, run)
}

// continued finds the run that r belongs to, or returns -1. A busy node grows and shrinks by turns,
// so those runs may overlap. Any other action keeps its place in the order.
func (h *history) continued(r *Record) int {
	isStep := func(action Action) bool { return action == Grow || action == Shrink }
	for i, run := range slices.Backward(h.runs) {
		switch {
		case r.Time.Sub(run.Last) >= runGap:
			return -1
		case run.Action == r.Action && run.Reason == r.Reason && r.Time.Sub(run.First) < runLength:
			return i
		case !isStep(run.Action) || !isStep(r.Action):
			return -1
		}
	}
	return -1
}

// recent returns the runs that reach into the [HistoryLength] before now.
func (h *history) recent(now time.Time) []ActionRun {
	h.mu.Lock()
	defer h.mu.Unlock()
	isOld := func(run ActionRun) bool { return now.Sub(run.Last) > HistoryLength }
	return slices.DeleteFunc(append([]ActionRun{}, h.runs...), isOld)
}
