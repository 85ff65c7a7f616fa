package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"gleaner.dev/gleaner/internal/doctor"
	"gleaner.dev/gleaner/internal/phrase"
)

func newDoctor() *cobra.Command {
	var f agentFlags
	var options doctor.Options
	var host doctor.Host
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check that Gleaner can work, and say how to fix what cannot", Args: cobra.NoArgs,
		Long: "Check that Gleaner can work, and say how to fix what cannot. Nothing is changed.\n\n" +
			"In the agent's pod, or on a node with --node-name, it checks what `gleaner run` finds there.\n" +
			"Anywhere else it checks the whole cluster, or your own namespace if you may see no more.\n" +
			"The exit code is 1 if a check fails, or if most cannot be made.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(); err != nil {
				return err
			}
			if host.Node == "" && !isPlugin() {
				host.Node = nodeFromEnvironment()
			}
			if err := checkNodeName(host.Node); err != nil {
				return err
			}
			if host.Node != "" {
				host.Port = f.port
				host.InPod = inAgentPod()
				options.Host = &host
			}
			quietClient()
			options.Namespace = f.agentNamespace()
			options.OwnNamespace = cmp.Or(f.namespace, f.cluster.namespace())
			options.Timeout = f.timeout
			options.Influx.Token = influxToken()
			options.Cluster, options.NoCluster = f.cluster.load()
			findings := doctor.Run(cmd.Context(), options)
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			return printFindings(cmd.OutOrStdout(), findings, f.output)
		},
	}
	flags := cmd.Flags()
	f.add(flags)
	flags.StringVar(&host.Node, "node-name", "",
		"check this machine as that node (default $NODE_NAME, then $MY_NODE_NAME)")
	flags.StringVarP(&options.ConfigFile, "config", "c", "",
		"the agents' config file (default: on a node none, elsewhere their ConfigMap)")
	addCgroupFlags(flags, &host.CgroupMount, &host.RuntimeEndpoint)
	flags.StringVar(&host.ProcMount, "procfs", "/proc", "where procfs is mounted")
	addInfluxFlags(flags, &options.Influx)
	return cmd
}

// printFindings returns an error if a check has failed.
func printFindings(out io.Writer, findings []doctor.Finding, output string) (err error) {
	var g grid
	var failed []string
	g.row("CHECK", "VERDICT", "DETAIL")
	for _, finding := range findings {
		g.row(finding.Check, string(finding.Verdict), finding.Detail)
		if finding.Fix != "" {
			g.row("", "", cmp.Or(phrase.If(finding.Verdict == doctor.Skipped, "To run it: "), "Fix: ")+finding.Fix)
		}
		if finding.Verdict == doctor.Failure {
			failed = append(failed, finding.Check)
		}
	}
	if output == "json" {
		err = writeJSON(out, findings, false)
	} else {
		err = g.writeTo(out)
	}
	if err == nil && len(failed) > 0 {
		err = fmt.Errorf("failed checks: %s", phrase.List(slices.Compact(failed)...))
	}
	return err
}
