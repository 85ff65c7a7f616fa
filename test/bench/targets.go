package bench

import (
	_ "embed" // for held.txt
	"errors"
	"fmt"
	"slices"
	"strings"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/workload/report"
)

const (
	// latencyBound is how far above a baseline's p99 a service's may be.
	latencyBound = 1.2
	// resolution is the ratio that the control must be able to tell from 1.
	resolution = 1.1
	// leastFull is how busy the node must be, and how much of what is left batch work must get.
	leastFull units.Percent = 90
	// Placed pods are held to more: a fuller node, the floor as the only baseline, and a bound on the interval's top.
	leastFullIfPlaced units.Percent = 95
	intervalBound     float64       = 1.35
)

// Outcome is what a measurement says of a target.
type Outcome string

// The outcomes. Undecided means that the interval holds the target's bound.
const (
	Met       Outcome = "met"
	Undecided Outcome = "undecided"
	Missed    Outcome = "missed"
)

func metIf(ok bool) Outcome {
	if ok {
		return Met
	}
	return Missed
}

// Verdict holds a measurement against one of Gleaner's targets.
type Verdict struct {
	Subject, Target, Measured string
	Outcome                   Outcome
}

func (v Verdict) key() string { return v.Subject + ": " + v.Target }

// Held lists the targets that the run in docs/benchmarks.md held, one a line.
//
//go:embed held.txt
var Held string

// Held lists the targets that were met, and the undecided ones whose ratio is within its bound.
func (r Results) Held() string {
	var text strings.Builder
	estimates := r.verdicts(0)
	for i, v := range r.verdicts(reported) {
		if v.Outcome == Met || estimates[i].Outcome == Met {
			text.WriteString(v.key() + "\n")
		}
	}
	return text.String()
}

// Lost returns an error that names each of the held targets that is now surely missed, or nil.
func (r Results) Lost(held string) error {
	var lost []error
	for _, v := range r.verdicts(sure) {
		if v.Outcome == Missed && slices.Contains(strings.Split(held, "\n"), v.key()) {
			lost = append(lost, fmt.Errorf("%s: lost the target %q: %s", v.Subject, v.Target, v.Measured))
		}
	}
	return errors.Join(lost...)
}

// verdicts judges the control, and the contender Gleaner in each case that it ran.
func (r Results) verdicts(c Confidence) []Verdict {
	var verdicts []Verdict
	for _, cell := range r.Cells {
		if control, ran := cell.entry(Alone); ran && cell.Load.steady() {
			verdicts = append(verdicts, control.controlVerdicts(cell.Case, c)...)
		}
		e, ran := cell.entry(Gleaner)
		switch {
		case ran && cell.Load == Step:
			verdicts = append(verdicts,
				Verdict{cell.String(), "p99 back in under 1 s", e.spread(recovery).String(), metIf(e.spread(recovery).median < 1)},
				Verdict{cell.String(), "BE back in 5 s", e.spread(beReturn).String(), metIf(e.spread(beReturn).median <= 5)})
		case ran && cell.Load.steady():
			verdicts = append(verdicts, e.steadyVerdicts(cell.Case, c)...)
			for _, peer := range cell.Entries {
				if peer.Outside {
					verdicts = append(verdicts, e.peerVerdicts(cell.Case, peer, c)...)
				}
			}
		}
	}
	if r.Feedback != nil {
		verdicts = append(verdicts, r.Feedback.verdicts()...)
	}
	if r.LargeMemory != nil {
		verdicts = append(verdicts, r.LargeMemory.verdicts()...)
	}
	if r.Memory != nil {
		verdicts = append(verdicts, r.Memory.verdicts(c)...)
	}
	verdicts = append(verdicts, diskVerdicts(r.Disk)...)
	if r.BookedOut != nil {
		verdicts = append(verdicts, r.BookedOut.verdicts()...)
	}
	if r.Cost != nil {
		verdicts = append(verdicts, costVerdicts(r.Cost, c)...)
	}
	return verdicts
}

func (c *Comparison) controlVerdicts(of Case, confidence Confidence) (verdicts []Verdict) {
	for _, s := range c.Services {
		low, high := s.Alone.P99Ratio.interval(confidence)
		verdicts = append(verdicts, Verdict{of.String(), s.Name + " alone over alone holds 1",
			s.Alone.P99Ratio.String(), metIf(low <= 1 && high >= 1)})
	}
	return verdicts
}

func (c *Comparison) steadyVerdicts(of Case, confidence Confidence) (verdicts []Verdict) {
	full, latency := leastFull, ServiceResult.latency
	if of.Placement == TypicalPlaced {
		full, latency = leastFullIfPlaced, ServiceResult.latencyIfPlaced
	}
	lost := 0
	for _, s := range c.Services {
		outcome := latency(s, confidence)
		if c.Use.Busy < full {
			outcome = Missed
		}
		target := fmt.Sprintf("%s's p99 within %v ×, with the node %v busy", s.Name, latencyBound, full)
		verdicts = append(verdicts, Verdict{of.String(), target,
			fmt.Sprintf("%v ×, %.0f%%", s.best().P99Ratio, c.Use.Busy), outcome})
		lost += s.Overall.Lost
	}
	return append(verdicts,
		Verdict{of.String(), "no request lost", fmt.Sprint(lost), metIf(lost == 0)},
		Verdict{of.String(), fmt.Sprintf("batch work gets %v of what is left", full),
			fmt.Sprintf("%.0f%%", c.Use.Reclaimed()), metIf(c.Use.Reclaimed() >= full)})
}

// latencyIfPlaced is met by a ratio within the bound, if the top of its reported interval is near that too.
func (r ServiceResult) latencyIfPlaced(c Confidence) Outcome {
	ratio := r.best().P99Ratio
	switch {
	case r.P99 >= report.Timeout, ratio.atMost(latencyBound, c) == Missed:
		return Missed
	case ratio.value() <= latencyBound && ratio.atMost(intervalBound, reported) == Met:
		return Met
	}
	return Undecided
}

// latency takes the better outcome of the two baselines.
func (r ServiceResult) latency(c Confidence) Outcome {
	floor, alone := r.best().P99Ratio.atMost(latencyBound, c), r.Alone.P99Ratio.atMost(latencyBound, c)
	switch {
	case r.P99 >= report.Timeout: // Two timeouts make a ratio of 1.
		return Missed
	case floor == Met || alone == Met:
		return Met
	case floor == Missed && alone == Missed:
		return Missed
	}
	return Undecided
}

// peerVerdicts compares two agents by way of the baseline that each was paired with.
func (c *Comparison) peerVerdicts(of Case, peer Entry, confidence Confidence) (verdicts []Verdict) {
	for i, s := range c.Services {
		ratio := s.best().P99Ratio.over(peer.Services[i].best().P99Ratio)
		target := fmt.Sprintf("%s's p99 no higher than under %s", s.Name, peer.Name)
		verdicts = append(verdicts, Verdict{of.String(), target, ratio.String() + " ×", ratio.atMost(1, confidence)})
	}
	times := float64(c.Use.BE / max(peer.Use.BE, 0.01))
	target := "twice the batch work of " + peer.Name
	return append(verdicts, Verdict{of.String(), target, short(times) + " ×", metIf(times >= 2)})
}

// decided reports whether more cycles would add nothing. The control has no bound to decide, and must resolve a tenth.
// So must the contenders that are compared with each other: the peers, and Gleaner where it places pods.
func (c *Comparison) decided(placement Placement, contender Contender) bool {
	return !slices.ContainsFunc(c.Services, func(s ServiceResult) bool {
		if ratio := s.best().P99Ratio; contender.Name == Alone || contender.outside || placement.places(contender.Name) {
			_, high := ratio.interval(reported)
			return high > ratio.value()*resolution
		}
		return s.latency(sure) == Undecided
	})
}
