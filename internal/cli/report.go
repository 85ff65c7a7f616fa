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
				return errors.New("no agent gave its figures: run `gleaner doctor`")
			}
			return err
		},
	}
	f.add(cmd.Flags())
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "cover only the nodes with these labels")
	return cmd
}

func (f *agentFlags) askForReport(ctx context.Context, selector string, listenGiven bool) ([]fleet.Answer, error) {
	if selector == "" && (listenGiven || inAgentPod()) {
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
	g.row("CPU:", describeTotal(r.CPU, cores(r.CPU.Reclaimable)+" cores"))
	g.row("Memory:", describeTotal(r.Memory, r.Memory.Reclaimable.String()))
	if missing := len(r.Nodes) - r.CPU.Nodes; missing > 0 {
		g.row("Left out:", fmt.Sprintf("%d of %d nodes, which gave no figures", missing, len(r.Nodes)))
	}
	g.row()
	g.row("NODE", "MODE", "CORES", "REQUESTED", "USED", "RECLAIMABLE", "MEMORY", "REQUESTED", "USED", "RECLAIMABLE")
	for _, n := range r.Nodes {
		if n.Capacity == nil {
			g.row(n.Name, orDash(n.Mode), "-", "-", "-", "-", "-", "-", "-", "-", n.Error)
			continue
		}
		g.row(n.Name, n.Mode, cores(n.CPU), cores(n.RequestedCPU), cores(n.UsedCPU), cores(n.ReclaimableCPU), n.Memory.String(), n.RequestedMemory.String(),
			orDash(when(n.MemoryMeasured, n.UsedMemory.String())), orDash(when(n.MemoryMeasured, n.ReclaimableMemory.String())))
	}
	g.row()
	addNamespaces(&g, r)
	if len(r.Losses) > 0 {
		g.row()
		g.row("WHEN", "POD", "NODE", "END")
	}
	for _, loss := range r.Losses {
		g.row(minute(loss.Time), loss.Namespace+"/"+loss.Name, loss.Node, loss.How+": "+loss.Why)
	}
	return g.writeTo(out)
}

func describeTotal[T ~int64](t report.Total[T], reclaimable string) string {
	if t.Nodes == 0 {
		return "not measured"
	}
	share := func(part T) float64 { return 100 * float64(part) / float64(max(t.Allocatable, 1)) }
	return fmt.Sprintf("%.0f%% requested, %.0f%% used. Reclaimable: %s, or %.2f nodes' worth of %d, of which requests book %.2f",
		share(t.Requested), share(t.Used), reclaimable, t.ReclaimableNodes, t.Nodes, t.BookedNodes)
}

func addNamespaces(g *grid, r report.Report) {
	if r.Since.IsZero() {
		return
	}
	since := "since " + minute(r.Since) + when(minute(r.AllSince) != minute(r.Since), "; on some nodes only since "+minute(r.AllSince))
	if len(r.Namespaces) == 0 {
		g.row("No best-effort work has been counted " + since + ". The count lags by some seconds.")
		return
	}
	g.row("Best-effort work " + since + ":")
	g.row("NAMESPACE", "CORE-HOURS", "GIB-HOURS", "HELD BACK", "EVICTED", "KILLED")
	row := func(u stats.NamespaceUse) {
		g.row(u.Namespace, hours(float64(u.Used)), hours(float64(u.Memory)/float64(units.GiB)), (time.Duration(u.HeldBack) * time.Second).String(),
			strconv.FormatInt(u.Evictions, 10), strconv.FormatInt(u.Kills, 10))
	}
	var total stats.NamespaceUse
	for _, use := range r.Namespaces {
		row(use)
		total = total.Plus(use)
	}
	if total.Namespace = "(all)"; len(r.Namespaces) > 1 {
		row(total)
	}
}

func cores(m units.Millicores) string { return fmt.Sprintf("%.2f", float64(m)/float64(units.Core)) }

// hours keeps three digits of a trial that has run for a minute.
func hours(seconds float64) string {
	value := seconds / time.Hour.Seconds()
	return strconv.FormatFloat(value, 'f', int(min(max(2-math.Floor(math.Log10(value)), 0), 4)), 64)
}

func minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }
