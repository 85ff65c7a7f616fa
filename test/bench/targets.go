package bench

import (
	"errors"
	"fmt"
	"strings"
)

// aim starts a Target that is hoped for, and not required.
const aim = "aim: "

// Verdict holds a median against one of Gleaner's targets.
type Verdict struct {
	Subject, Target, Measured string
	Met                       bool
}

// Missed returns an error that names each target that was missed, or nil. An aim may be missed.
func (r Results) Missed() error {
	var missed []error
	for _, v := range r.Verdicts() {
		if !v.Met && !strings.HasPrefix(v.Target, aim) {
			missed = append(missed, fmt.Errorf("%s: missed the target %q: %s", v.Subject, v.Target, v.Measured))
		}
	}
	return errors.Join(missed...)
}

// Verdicts judges the contender Gleaner in each case that it ran.
func (r Results) Verdicts() []Verdict {
	var verdicts []Verdict
	for _, cell := range r.Cells {
		e, ran := cell.entry(Gleaner)
		if !ran {
			continue
		}
		judge := func(target, measured string, met bool) {
			verdicts = append(verdicts, Verdict{cell.String(), target, measured, met})
		}
		if cell.Load == Step {
			judge("p99 back in under 1 s", e.spread(recovery).String(), e.spread(recovery).median < 1)
			judge("BE back in 5 s", e.spread(beReturn).String(), e.spread(beReturn).median <= 5)
			continue
		}
		answered := e.spread(p99).median < inMilliseconds(timeout) // Two timeouts make a ratio of 1.
		most, least := 1.0, 90.0
		if cell.Placement.mixed() {
			most, least = 1.5, 85
		}
		if ratio, ok := cell.against(e, Alone); ok {
			judge(fmt.Sprintf("p99 at most %v × alone, %v%% busy", most, least), fmt.Sprintf("%v ×, %s%%", ratio, short(e.spread(busy).median)),
				ratio.median <= most && answered && e.spread(busy).median >= least)
		}
		if ratio, ok := cell.against(e, Floor); ok && !cell.Placement.mixed() {
			judge(aim+"p99 at most 1.2 × the floor", ratio.String()+" ×", ratio.median <= 1.2 && answered)
		}
		if cell.Load == Heavy {
			share := e.spread(func(run Run) float64 { return 100 * float64(run.BE/max(Cores(r.Machine.CPUs)-run.HP, 0.01)) })
			judge("BE gets 85% of what HP pods leave", share.String()+"%", share.median >= 85)
		}
	}
	if r.Feedback != nil {
		verdicts = append(verdicts, r.Feedback.verdicts()...)
	}
	if r.Cost != nil {
		verdicts = append(verdicts, costVerdicts(r.Cost)...)
	}
	return verdicts
}
