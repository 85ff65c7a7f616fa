package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"gleaner.dev/gleaner/pkg/stats"
)

func newStatus() *cobra.Command {
	var listen, output string
	cmd := &cobra.Command{
		Use: "status", Short: "Show the last tick of the agent on this machine or in this pod", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output != "table" && output != "json" {
				return fmt.Errorf("--output: %q is not a format: use table or json", output)
			}
			record, err := fetchStatus(cmd.Context(), listen)
			if err != nil {
				return err
			}
			if output == "json" {
				encoder := json.NewEncoder(cmd.OutOrStdout())
				encoder.SetIndent("", "  ")
				return encoder.Encode(record)
			}
			return printStatus(cmd.OutOrStdout(), record)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", ":9753", "the agent's --listen address, whose port is asked on loopback")
	cmd.Flags().StringVarP(&output, "output", "o", "table", "table or json")
	return cmd
}

func fetchStatus(ctx context.Context, listen string) (*stats.Record, error) {
	_, port, err := net.SplitHostPort(listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w; it must look like :9753", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort("127.0.0.1", port)+"/status", nil)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w; run this in the agent's pod: kubectl -n gleaner exec POD -- gleaner status", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 500))
		return nil, fmt.Errorf("the agent answered %s: %s", response.Status, strings.TrimSpace(string(text)))
	}
	var record stats.Record
	if err := json.NewDecoder(response.Body).Decode(&record); err != nil {
		return nil, fmt.Errorf("read the agent's status: %w", err)
	}
	return &record, nil
}

func printStatus(out io.Writer, r *stats.Record) error {
	var text strings.Builder
	fmt.Fprintf(&text, "Node:\t%s, in %s mode\n", r.Node, r.Mode)
	fmt.Fprintf(&text, "Platform:\tcgroup %s, %s driver, runtime %s, idle class %t\n", r.Platform.Cgroups, r.Platform.Driver, r.Platform.Runtime, r.Platform.IdleClass)
	for _, fallback := range r.Platform.Fallbacks {
		fmt.Fprintf(&text, "Fallback:\t%s\n", fallback)
	}
	if l := r.Load; l != nil {
		fmt.Fprintf(&text, "Load:\t%.0f%% (HP %.0f%%, BE %.0f%%, outside pods %.0f%%), target %v\n", l.Total, l.HP, l.BE, l.System, r.Target)
	}
	fmt.Fprintf(&text, "Budget:\t%v of %v (%s: %s)\n", r.Budget, r.Pool, r.Action, r.Reason)
	fmt.Fprintf(&text, "Pods:\t%d HP, %d BE\n", r.HPPods, r.BEPods)
	if len(r.Pods) > 0 {
		text.WriteString("\nBE POD\tCONTAINER\tUSE\tQUOTA\tSTATE\n")
	}
	for _, pod := range r.Pods {
		containers := pod.Containers
		if len(containers) == 0 {
			containers = []stats.Container{{Name: "-"}}
		}
		for _, c := range containers {
			quota := "-"
			if c.Quota > 0 {
				quota = c.Quota.String()
			}
			fmt.Fprintf(&text, "%s/%s\t%s\t%v\t%s\t%s\n", pod.Namespace, pod.Name, c.Name, c.Use, quota, stateOf(pod, c))
		}
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(table, printable(text.String())); err != nil {
		return err
	}
	return table.Flush()
}

func stateOf(pod stats.Pod, c stats.Container) string {
	var states []string
	for _, state := range []struct {
		holds bool
		name  string
	}{
		{pod.Held, "held"}, {pod.Idle, "idle class"}, {c.Throttled, "throttled"}, {pod.Starved, "starved"},
		{c.Exclusive, "exclusive CPUs"}, {pod.CanEscape, "can escape"}, {pod.NotEnforced != "", "not enforced: " + pod.NotEnforced},
	} {
		if state.holds {
			states = append(states, state.name)
		}
	}
	return strings.Join(states, ", ")
}
