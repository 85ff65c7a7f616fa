package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"gleaner.dev/gleaner/internal/audit"
	"gleaner.dev/gleaner/internal/config"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

type checkFlags struct {
	file           string
	againstCluster bool
	cluster        clusterFlags
	current        rulesSource
	timeout        time.Duration
}

func newConfig() *cobra.Command {
	var f checkFlags
	check := &cobra.Command{
		Use: "check [FILE]", Short: "Check a config file and print the effective configuration",
		Args: cobra.MaximumNArgs(1),
		Long: "Check a config file and print the effective configuration.\n\n" +
			"FILE may also be a manifest with the agents' ConfigMap, or Helm values. Name - to read standard input.",
		Example: "  gleaner config check values.yaml --against-cluster\n" +
			"  kustomize build . | gleaner config check -\n" +
			"  gleaner config check --configmap gleaner/gleaner",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if cmd.Flags().Changed("config") {
					return fmt.Errorf("two files, %s and %s: check one at a time", f.file, args[0])
				}
				f.file = args[0]
			}
			return f.run(cmd)
		},
	}
	flags := check.Flags()
	flags.StringVarP(&f.file, "config", "c", "", "config file, in YAML or JSON (default: print the defaults)")
	flags.BoolVar(&f.againstCluster, "against-cluster", false,
		"also list the pods whose class the file would change, and warn of rules that match nothing")
	flags.StringVar(&f.current.file, "current", "", "config file to compare with (default: the one in --configmap)")
	flags.DurationVar(&f.timeout, "timeout", time.Minute, "how long to wait for the API server; 0 is for ever")
	f.current.addConfigMap(flags)
	f.cluster.add(flags)
	cmd := &cobra.Command{Use: "config", Short: "Work with the config file"}
	cmd.AddCommand(check)
	return group(cmd)
}

func (f *checkFlags) run(cmd *cobra.Command) error {
	ctx, lift, err := withTimeout(cmd.Context(), f.timeout)
	if err != nil {
		return err
	}
	defer lift()
	effective, err := f.load(ctx, cmd)
	if err != nil {
		return err
	}
	for _, warning := range effective.Warnings {
		printWarning(cmd, warning)
	}
	if effective.Blank {
		name := f.file
		if name == "" || name == "-" {
			name = "the config"
		}
		printWarning(cmd, name+" is empty, so a new agent would start with the defaults, "+
			"and a running one would refuse it: write {} if the defaults are meant")
	}
	text := effective.Converted()
	if f.againstCluster {
		changes, err := f.compare(ctx, cmd, &effective)
		if err != nil {
			return err
		}
		text += "\n" + changes
	}
	_, err = io.WriteString(cmd.OutOrStdout(), text)
	return err
}

// load reads the file or, if only that is named, the ConfigMap in the cluster.
func (f *checkFlags) load(ctx context.Context, cmd *cobra.Command) (config.Config, error) {
	live := cmd.Flags().Changed("configmap")
	switch {
	case !f.againstCluster && (cmd.Flags().Changed("current") || live && f.file != ""):
		return config.Config{}, errors.New("--current and --configmap say what --against-cluster compares with: " +
			"add that flag")
	case f.file != "":
		return loadFile(f.file, cmd.InOrStdin())
	case live && !f.againstCluster:
		cluster, err := f.cluster.config()
		if err != nil {
			return config.Config{}, err
		}
		found, err := rulesSource{configMap: f.current.configMap}.load(ctx, cluster)
		return found.Config, cmp.Or(err, found.doubt)
	}
	if info, err := os.Stdin.Stat(); err == nil && (info.Mode().IsRegular() || info.Mode()&fs.ModeNamedPipe != 0) {
		printWarning(cmd, "no file is named, so these are the defaults. To check standard input, name -")
	}
	return config.Default(), nil
}

// compare writes YAML comments, so that the whole output is still a config file.
func (f *checkFlags) compare(ctx context.Context, cmd *cobra.Command, next *config.Config) (string, error) {
	cluster, err := f.cluster.config()
	if err != nil {
		return "", err
	}
	current, err := f.current.load(ctx, cluster)
	if err != nil {
		return "", err
	}
	tracker, err := podtracker.New(cluster, podtracker.Options{Rules: current.Rules})
	if err != nil {
		return "", err
	}
	if err := tracker.Load(ctx); err != nil {
		return "", explainPodsError(ctx, err, "the check needs to list pods in all namespaces")
	}
	if current.doubt != nil {
		printWarning(cmd, current.doubt.Error()+"; comparing with the defaults, "+
			"unless you set --current or --configmap")
	}
	api, err := kube.NewReader(cluster, cmp.Or(f.timeout, time.Hour))
	if err != nil {
		return "", err
	}
	unmatched, err := audit.Rules(ctx, api, next)
	for _, m := range unmatched {
		printWarning(cmd, m.Detail+": "+m.Fix)
	}
	if err != nil {
		printWarning(cmd, "not every rule could be tried: "+err.Error())
	}
	before := tracker.Snapshot().Pods
	tracker.SetRules(next.Rules)
	rows := [][]string{{"# NAMESPACE", "NAME", "NOW", "THEN", "BY RULE"}}
	for i, pod := range tracker.Snapshot().Pods {
		if pod.Class != before[i].Class {
			now, then := string(before[i].Class), string(pod.Class)
			rows = append(rows, []string{"# " + pod.Namespace, pod.Name, now, then, pod.Rule})
		}
	}
	text := fmt.Sprintf("# Against %s, the class of %d of %d pods would change.\n",
		current.origin, len(rows)-1, len(before))
	if len(rows) > 1 {
		text += new(podColumns).format(rows...)
	}
	return printable(text), nil
}

func printWarning(cmd *cobra.Command, text string) {
	_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "gleaner: warning:", printable(text))
}
