package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/internal/phrase"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

// printStatus prints one node: its parts' rows, the agent's own, and then its parts' tables.
func printStatus(out io.Writer, s *stats.Status) error {
	var g grid
	g.row("Node:", fmt.Sprintf("%s, in %s mode, at %s", s.Node, s.Mode, s.Time.UTC().Format(time.TimeOnly+" MST")))
	for _, part := range s.Parts {
		for _, row := range part.Rows {
			g.row(row.Label+":", row.Text)
		}
	}
	addSources(&g, s.Sources)
	if influx := s.Influx; influx != nil && influx.Problem == "" {
		written := cmp.Or(phrase.If(influx.Written, "written"), "yet to be written")
		g.row("Stats:", fmt.Sprintf("%s to %q at %s", written, influx.Bucket, influx.URL))
	}
	g.row("Cluster:", describeCluster(s.Cluster))
	g.row("Offers:", describeOffers(s))
	if s.Config.Reloads > 0 {
		g.row("Config:", fmt.Sprintf("reloads: %d", s.Config.Reloads))
	}
	g.row("Pods:", fmt.Sprintf("%d HP, %d BE", s.HPPods, s.BEPods))
	for _, problem := range problemsOf(s) {
		g.row("Problem:", problem)
	}
	for _, part := range s.Parts {
		for _, table := range part.Tables {
			g.table(table)
		}
	}
	return g.writeTo(out)
}

func problemsOf(s *stats.Status) (problems []string) {
	for condition := range s.AllConditions {
		if condition.Severity.IsProblem() {
			problems = append(problems, condition.String())
		}
	}
	return problems
}

func addSources(g *grid, s stats.Sources) {
	const precision = 10 * time.Microsecond
	if s.OK+s.Waiting+s.Failing > 0 {
		g.row("Sources:", fmt.Sprintf("%d ok, %d waiting for samples, %d failing", s.OK, s.Waiting, s.Failing))
	}
	for _, app := range s.Apps {
		name := cmp.Or(phrase.If(app.Pod != "", app.Namespace+"/"+app.Pod), app.Name)
		figures := fmt.Sprintf("no signal, target %v", app.Target)
		if app.Measured {
			latency := app.Latency.Round(precision)
			figures = fmt.Sprintf("latency %v, target %v, slack %.2f", latency, app.Target, app.Slack)
		}
		g.row("SLO:", name+": "+figures)
	}
}

func describeCluster(c stats.Cluster) string {
	return phrase.List(
		cmp.Or(phrase.If(c.Open, "open"), "closed")+" to more BE pods",
		phrase.If(c.Evictions > 0, fmt.Sprintf("evictions: %d", c.Evictions)),
		phrase.If(c.Errors > 0, fmt.Sprintf("%d of %d writes failed", c.Errors, c.Writes)))
}

func describeOffers(s *stats.Status) string {
	c := s.Cluster
	switch {
	case s.Mode == string(controller.Observe):
		return "none in observe mode"
	case c.Withheld != nil:
		return "none, because " + c.Withheld.Why
	}
	text := describeOffer("CPU", c.BatchCPU, c.CPUOffer) + "; " + describeOffer("memory", c.BatchMemory, c.MemoryOffer)
	if o := c.PodsOffer; o != nil {
		taken := fmt.Sprintf("%d taken, %d more kept for services", o.Requested, o.Reserved)
		text += fmt.Sprintf("; %d pod slots (%s)", c.BatchPods, phrase.List(taken, o.Why))
	}
	return text
}

func describeOffer[T ~int64](name string, amount T, o *stats.Offer[T]) string {
	if o == nil {
		return "no batch " + name
	}
	return fmt.Sprintf("%v of batch %s (%s)", amount, name, phrase.List(
		fmt.Sprintf("pods ask for %v", o.Requested),
		phrase.If(o.Excess > 0, fmt.Sprintf("best-effort pods count for %v more", o.Excess)),
		phrase.If(o.Reserved > 0, fmt.Sprintf("%v kept for new services", o.Reserved)),
		phrase.If(o.Withdrawn, "withdrawn until they ask for less"),
		o.Why))
}

// printFleet prints a row for each node. It has every column that a part of some node gives.
func printFleet(out io.Writer, answers []fleet.Answer) error {
	var ofParts []string
	nodes := make([]map[string]string, len(answers))
	for i, answer := range answers {
		nodes[i] = map[string]string{"NODE": answer.Node, "NOTE": answer.Error}
		if answer.Status == nil {
			continue
		}
		fillAgentCells(nodes[i], answer.Status)
		for _, part := range answer.Status.Parts {
			for _, column := range part.Columns {
				nodes[i][column.Label] = column.Text
				if !slices.Contains(ofParts, column.Label) {
					ofParts = append(ofParts, column.Label)
				}
			}
		}
	}
	header := append([]string{"NODE", "MODE"}, ofParts...)
	header = append(header, "BE PODS", "OPEN", "BATCH CPU", "BATCH MEMORY", "NOTE")
	var g grid
	g.row(header...)
	for _, cells := range nodes {
		var row []string
		for _, label := range header {
			row = append(row, phrase.OrDash(cells[label]))
		}
		g.row(row...)
	}
	return g.writeTo(out)
}

func fillAgentCells(cells map[string]string, s *stats.Status) {
	cells["MODE"] = s.Mode
	cells["BE PODS"] = strconv.Itoa(s.BEPods)
	cells["OPEN"] = cmp.Or(phrase.If(s.Cluster.Open, "yes"), "no")
	cells["BATCH CPU"] = offerCell(s.Cluster.BatchCPU, s.Cluster.CPUOffer)
	cells["BATCH MEMORY"] = offerCell(s.Cluster.BatchMemory, s.Cluster.MemoryOffer)
	cells["NOTE"] = noteOn(s)
}

// offerCell is what pods ask for, out of the offer.
func offerCell[T ~int64](amount T, o *stats.Offer[T]) string {
	if o == nil {
		return ""
	}
	return fmt.Sprintf("%v/%v", o.Requested, amount)
}

// noteOn is a node's first problem or, if it has none, why it offers nothing, or else the first note of a part.
func noteOn(s *stats.Status) (note string) {
	if problems := problemsOf(s); len(problems) > 0 {
		return problems[0] + phrase.If(len(problems) > 1, fmt.Sprintf(" (and %d more)", len(problems)-1))
	}
	if s.Cluster.Withheld != nil {
		return "no offers, because " + s.Cluster.Withheld.Why
	}
	for _, part := range s.Parts {
		note = cmp.Or(note, part.Note)
	}
	return note
}
