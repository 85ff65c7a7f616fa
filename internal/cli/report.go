package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/internal/phrase"
	"gleaner.dev/gleaner/internal/report"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

func newReport() *cobra.Command {
	var f agentFlags
	var selector string
	cmd := &cobra.Command{
		Use: "report", Short: "Show what can be reclaimed, and what best-effort work has got", Args: cobra.NoArgs,
		Long: "Show what can be reclaimed, by node, and what best-effort work has got, by namespace.\n\n" +
			"It asks every agent by port-forward, in any mode. In an agent's pod it covers that node alone.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := labels.Parse(selector); err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
			if err := f.check(); err != nil {
				return err
			}
			quietClient()
			answers, err := f.askForReport(cmd.Context(), selector, cmd.Flags().Changed("listen"))
			if err != nil {
				return err
			}
			r := report.Of(answers)
			if f.output == "json" {
				err = writeJSON(cmd.OutOrStdout(), r, false)
			} else {
				err = printReport(cmd.OutOrStdout(), r)
			}
			if err == nil && r.CPU.Nodes == 0 {
				return errors.New("no agent gave its figures: try again in a few seconds, or run `gleaner doctor`")
			}
			return err
		},
	}
	f.add(cmd.Flags())
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "cover only the nodes with these labels")
	return cmd
}

// askForReport asks the agent on this machine if local is set, or in its pod, unless a selector chooses nodes.
func (f *agentFlags) askForReport(ctx context.Context, selector string, local bool) ([]fleet.Answer, error) {
	if selector == "" && (local || inAgentPod()) {
		status, err := f.askLocal(ctx, fleet.Brief)
		if err != nil {
			return nil, fmt.Errorf("ask the agent on this machine: %w", err)
		}
		return []fleet.Answer{{Node: status.Node, Status: status}}, nil
	}
	cluster, err := f.cluster.config()
	if err != nil {
		return nil, err
	}
	agents, err := fleet.New(cluster, f.agentNamespace(), f.timeout)
	if err != nil {
		return nil, err
	}
	return agents.AskAll(ctx, selector)
}

func printReport(out io.Writer, r report.Report) error {
	var g grid
	g.row("CPU:", describeCPU(r.CPU))
	g.row("Memory:", describeMemory(r.Memory))
	if missing := len(r.Nodes) - r.CPU.Nodes; missing > 0 {
		g.row("Left out:", fmt.Sprintf("%d of %d nodes gave no figures.", missing, len(r.Nodes)))
	}
	g.table(nodeTable(r.Nodes))
	if !r.Since.IsZero() {
		g.table(namespaceTable(r))
	}
	if len(r.Losses) > 0 {
		g.table(lossTable(r.Losses))
	}
	return g.writeTo(out)
}

func nodeTable(nodes []report.Node) stats.Table {
	table := stats.Table{
		{"NODE", "MODE", "CORES", "REQUESTED", "USED", "RECLAIMABLE", "MEMORY", "REQUESTED", "USED", "RECLAIMABLE"},
	}
	for _, n := range nodes {
		row := []string{n.Name, phrase.OrDash(n.Mode)}
		switch {
		case n.Capacity == nil:
			row = append(row, "-", "-", "-", "-", "-", "-", "-", "-", n.Error)
		case n.MemoryMeasured:
			row = append(append(row, capacityCells(n.Capacity)...), n.UsedMemory.String(), n.ReclaimableMemory.String())
		default:
			row = append(append(row, capacityCells(n.Capacity)...), "-", "-")
		}
		table = append(table, row)
	}
	return table
}

// capacityCells returns the figures that every capacity has.
func capacityCells(c *stats.Capacity) []string {
	return []string{
		cores(c.CPU), cores(c.RequestedCPU), cores(c.UsedCPU), cores(c.ReclaimableCPU),
		c.Memory.String(), c.RequestedMemory.String(),
	}
}

func lossTable(losses []report.Loss) stats.Table {
	table := stats.Table{{"WHEN", "POD", "NODE", "END"}}
	for _, loss := range losses {
		pod := loss.Namespace + "/" + loss.Name
		table = append(table, []string{minute(loss.Time), pod, loss.Node, loss.How + ": " + loss.Why})
	}
	return table
}

func describeCPU(t report.Total[units.Millicores]) string {
	idle := fmt.Sprintf("%s of %s cores are idle", cores(t.Reclaimable), cores(t.Allocatable))
	return describeTotal(t, idle, cores(t.Booked)+" of those, so only placement can use them")
}

func describeMemory(t report.Total[units.Bytes]) string {
	idle := fmt.Sprintf("%v of %v is idle", t.Reclaimable, t.Allocatable)
	return describeTotal(t, idle, t.Booked.String()+" of that, so only placement can use it")
}

// describeTotal takes the words for how much is idle, and for how much of that is reserved.
func describeTotal[T ~int64](t report.Total[T], idle, reserved string) string {
	if t.Nodes == 0 {
		return "No agent has measured it."
	}
	if t.Nodes > 1 {
		idle += fmt.Sprintf(", which is %.1f nodes' worth", t.ReclaimableNodes)
	}
	switch {
	case t.Reclaimable == 0:
		return idle + "."
	case t.Booked == 0:
		return idle + ". Services have reserved none of that, so best-effort pods can use it without placement."
	}
	return idle + ". Services have reserved " + reserved + "."
}

func namespaceTable(r report.Report) stats.Table {
	since := "since " + minute(r.Since)
	if minute(r.AllSince) != minute(r.Since) {
		since += " (on some nodes only since " + minute(r.AllSince) + ")"
	}
	if len(r.Namespaces) == 0 {
		return stats.Table{{"No best-effort work has been counted " + since + ". The count lags by some seconds."}}
	}
	table := stats.Table{
		{"Best-effort work " + since + ":"},
		{"NAMESPACE", "CORE-HOURS", "GIB-HOURS", "HELD BACK", "EVICTED", "KILLED"},
	}
	var total stats.NamespaceUse
	for _, use := range r.Namespaces {
		table = append(table, namespaceRow(use.Namespace, use))
		total = total.Plus(use)
	}
	if len(r.Namespaces) > 1 {
		table = append(table, namespaceRow("(all)", total))
	}
	return table
}

func namespaceRow(name string, use stats.NamespaceUse) []string {
	gibSeconds := float64(use.Memory) / float64(units.GiB)
	heldBack := time.Duration(use.HeldBack) * time.Second
	return []string{
		name, hours(float64(use.Used)), hours(gibSeconds), heldBack.String(),
		strconv.FormatInt(use.Evictions, 10), strconv.FormatInt(use.Kills, 10),
	}
}

func cores(m units.Millicores) string { return fmt.Sprintf("%.2f", float64(m)/float64(units.Core)) }

// hours keeps three significant digits, also of work that has run for only a minute.
func hours(seconds float64) string {
	const significant, mostDecimals = 3, 4
	value := seconds / time.Hour.Seconds()
	wholeDigits := math.Floor(math.Log10(value)) + 1
	decimals := min(max(significant-wholeDigits, 0), mostDecimals)
	return strconv.FormatFloat(value, 'f', int(decimals), 64)
}

func minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }
