package cli

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/pkg/stats"
)

func printFleet(out io.Writer, answers []fleet.Answer) error {
	var g grid
	g.row("NODE", "MODE", "LOAD", "HP", "BE", "BUDGET", "BE PODS", "SLACK", "OPEN", "NOTE")
	for _, answer := range answers {
		s := answer.Status
		if s == nil {
			g.row(answer.Node, "-", "-", "-", "-", "-", "-", "-", "-", answer.Error)
			continue
		}
		total, hp, be := "-", "-", "-"
		if l := s.Load; l != nil {
			total, hp, be = fmt.Sprintf("%.0f%%", l.Total), fmt.Sprintf("%.0f%%", l.HP), fmt.Sprintf("%.0f%%", l.BE)
		}
		g.row(answer.Node, s.Mode, total, hp, be, s.Budget.String(), strconv.Itoa(s.BEPods),
			cmp.Or(when(s.Feedback.Rung != "", fmt.Sprintf("%.2f", s.Feedback.Slack)), "-"), cmp.Or(when(s.Cluster.Open, "yes"), "no"), noteOn(s))
	}
	return g.writeTo(out)
}

// noteOn is a node's first problem or, if it has none, the reason for its budget.
func noteOn(s *stats.Status) string {
	troubles := s.Troubles()
	if len(troubles) == 0 {
		return s.Reason
	}
	return troubles[0].Text + when(len(troubles) > 1, fmt.Sprintf(" (and %d more)", len(troubles)-1))
}
