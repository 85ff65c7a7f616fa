package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/internal/explain"
	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/internal/kube"
)

type explainFlags struct {
	cluster           clusterFlags
	rules             rulesSource
	namespace, output string
	timeout           time.Duration
}

func newExplain() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use: "explain POD | job/NAME | deployment/NAME", Args: cobra.RangeArgs(1, 2),
		Short: "Say why a pod is Pending, slow or gone, and what to change",
		Long: "Say why a pod is Pending, slow or gone, and what to change.\n\n" +
			"The right to read the pod's namespace is enough.\n" +
			"With the rights of `gleaner status` it adds the agent's figures.",
		Example: "  gleaner explain report-8h2vd -n data\n  gleaner explain job/report -n data",
		RunE: func(cmd *cobra.Command, args []string) error {
			subject, err := explain.ParseSubject(args...)
			if err != nil {
				return err
			}
			notes, err := f.run(cmd.Context(), subject)
			if err != nil {
				return err
			} else if f.output == "json" {
				return writeJSON(cmd.OutOrStdout(), notes, false)
			}
			return printNotes(cmd.OutOrStdout(), notes, subject)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&f.namespace, "namespace", "n", "", "the pod's namespace (default: the context's)")
	flags.StringVarP(&f.output, "output", "o", "table", "the format: table or json")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Second, "how long to wait for each answer")
	f.rules.addConfigMap(flags)
	f.cluster.add(flags)
	return cmd
}

func (f *explainFlags) run(ctx context.Context, subject explain.Subject) ([]explain.Note, error) {
	options := explain.Options{Namespace: f.namespace, Subject: subject}
	if options.Namespace == "" {
		options.Namespace = f.cluster.namespace()
	}
	if err := checkAsking(f.output, f.timeout, options.Namespace); err != nil {
		return nil, err
	}
	quietClient()
	cluster, err := f.cluster.config()
	if err != nil {
		return nil, err
	}
	reading, cancel := kube.WithTimeout(ctx, f.timeout)
	defer cancel()
	found, err := f.rules.load(reading, cluster)
	if err != nil {
		return nil, err
	} else if found.doubt == nil {
		options.Config = &found.Config
	}
	agentNamespace, _, _ := strings.Cut(f.rules.configMap, "/")
	agents, err := fleet.New(cluster, agentNamespace, f.timeout)
	if err != nil {
		return nil, err
	}
	options.Ask = agents.Ask
	options.API, err = kube.NewReader(cluster, f.timeout)
	if err != nil {
		return nil, err
	}
	notes, err := explain.Run(ctx, options)
	if err != nil && !errors.Is(err, explain.ErrUnknown) {
		err = explainPodsError(ctx, err, "name the pod's namespace with -n")
	}
	return notes, err
}

func printNotes(out io.Writer, notes []explain.Note, subject explain.Subject) error {
	var g grid
	for _, n := range notes {
		detail := n.Detail
		if len(n.Pods) > 0 && subject.Kind != "Pod" {
			detail += fmt.Sprintf(" (%s)", excerpt.Names(n.Pods))
		}
		g.row(strings.ToUpper(string(n.Topic[:1]))+string(n.Topic[1:])+":", detail)
		if n.Fix != "" {
			g.row("", "Fix: "+n.Fix)
		}
	}
	return g.writeTo(out)
}
