package doctor

import (
	"cmp"
	"context"
	"slices"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/internal/parts"
	"gleaner.dev/gleaner/pkg/stats"
)

var verdicts = map[stats.Severity]Verdict{stats.Advice: Warning, stats.Warning: Warning, stats.Failure: Failure}

// addConditions adds those that belong under a check, and are more than information. owner is their default check.
func (f *findings) addConditions(conditions []stats.Condition, owner, check string) {
	for _, c := range conditions {
		if verdict, matters := verdicts[c.Severity]; matters && cmp.Or(c.Check, owner) == check {
			*f = append(*f, Finding{Verdict: verdict, Detail: c.String(), Fix: c.Fix, reason: c.Reason})
		}
	}
}

// reported returns what an agent and its parts have found for a check. The status is nil if it has not answered.
func reported(status *stats.Status, check string) (f findings) {
	if status == nil {
		return nil
	}
	f.addConditions(status.Conditions, stats.CheckAgent, check)
	for _, part := range status.Parts {
		f.addConditions(part.Conditions, part.Part, check)
	}
	return f
}

// eachAgent judges the status of every agent that has answered, and folds the nodes.
func (d *doctor) eachAgent(f *findings, judge func(*stats.Status) findings) {
	var nodes folded
	for _, answer := range d.answers {
		if answer.Status != nil {
			nodes.add(answer.Node, judge(answer.Status))
		}
	}
	nodes.addTo(f, "on")
}

// partChecks returns a check for each part, also for one that only the agents have.
func (d *doctor) partChecks() (checks []check) {
	var names []string
	for _, part := range parts.All {
		names = append(names, part.Name)
	}
	for _, answer := range d.answers {
		if answer.Status == nil {
			continue
		}
		for _, part := range answer.Status.Parts {
			if !slices.Contains(names, part.Part) {
				names = append(names, part.Part)
			}
		}
	}
	for _, name := range names {
		run := func(_ context.Context, f *findings) { d.checkPart(name, f) }
		checks = append(checks, check{name, run, d.Host == nil})
	}
	return checks
}

// checkPart finds nothing for a part that has neither a condition nor a summary.
func (d *doctor) checkPart(name string, f *findings) {
	if !slices.ContainsFunc(d.answers, func(a fleet.Answer) bool { return a.Status != nil }) {
		f.add(Skipped, "only a running agent knows", "fix the agent check")
	}
	d.eachAgent(f, func(status *stats.Status) findings {
		found := reported(status, name)
		for _, part := range status.Parts {
			if part.Part == name && part.Summary != "" {
				found.otherwise(part.Summary)
			}
		}
		return found
	})
}
