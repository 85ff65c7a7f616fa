package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner.dev/gleaner/pkg/podtracker"
)

type podsFlags struct {
	cluster                                 clusterFlags
	rules                                   rulesSource
	node, namespace, selector, name, output string
	ready, watch                            bool
	membership                              podtracker.Membership
	wait                                    []string
	timeout                                 time.Duration
	rulesHidden                             bool
}

func newPods() *cobra.Command {
	var f podsFlags
	cmd := &cobra.Command{
		Use: "pods", Args: cobra.NoArgs,
		Short: "List, watch or wait for pods, with the class of each and the rule behind it",
		Example: "  gleaner pods --node worker-1\n" +
			"  gleaner pods -n shop -l app=cache --watch --settle 10s -o hosts\n" +
			"  gleaner pods -n shop --wait db-0,db-1 --timeout 2m",
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.node, "node", "", "only the pods of this node")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "only the pods of this namespace (default: all)")
	flags.StringVarP(&f.selector, "selector", "l", "", "only the pods that match this label selector")
	flags.StringVar(&f.name, "name", "", "only the pods whose name matches this regular expression")
	flags.BoolVar(&f.ready, "ready", false, "only the pods that are ready, and not terminating")
	flags.DurationVar(&f.membership.Settle, "settle", 0,
		"a pod counts as ready once it has been so for this long; implies --ready")
	flags.BoolVar(&f.membership.Fallback, "fallback", false, "list one unready pod while none is ready; implies --ready")
	flags.BoolVarP(&f.watch, "watch", "w", false, "print the pods, and then every change")
	flags.StringSliceVar(&f.wait, "wait", nil, "return once these pods, as NAME or NAMESPACE/NAME, are ready")
	flags.DurationVar(&f.timeout, "timeout", time.Minute,
		"how long to wait for the first list, and for --wait; 0 is for ever")
	flags.StringVarP(&f.output, "output", "o", "table", "the format: table, json or hosts")
	flags.StringVarP(&f.rules.file, "config", "c", "", "config file with the rules (default: the one in --configmap)")
	f.rules.addConfigMap(flags)
	f.cluster.add(flags)
	return cmd
}

func (f *podsFlags) run(cmd *cobra.Command) error {
	if err := f.check(cmd); err != nil {
		return err
	}
	ctx, lift, err := withTimeout(cmd.Context(), f.timeout)
	if err != nil {
		return err
	}
	defer lift()
	tracker, err := f.track(ctx, cmd)
	if err != nil {
		return err
	}
	out := &podPrinter{out: cmd.OutOrStdout(), format: f.output, rulesHidden: f.rulesHidden}
	// A hosts file is always a whole set, of the pods that have an address.
	members := f.ready || f.output == "hosts"
	f.membership.Unready = !f.ready
	switch {
	case len(f.wait) > 0:
		pods, err := tracker.WaitReady(ctx, f.membership.Settle, f.wait...)
		if err != nil {
			return err
		}
		return out.list(pods)
	case !f.watch && members:
		return out.list(tracker.Members(f.membership))
	case !f.watch:
		return out.list(tracker.Snapshot().Pods)
	}
	lift()
	out.fit(tracker.Snapshot().Pods)
	if members {
		return printEach(tracker.WatchMembers(ctx, f.membership), out.update)
	}
	return printEach(tracker.Subscribe(ctx), out.event)
}

func printEach[T any](changes <-chan T, write func(T) error) error {
	for change := range changes {
		if err := write(change); err != nil {
			return err
		}
	}
	return nil
}

func (f *podsFlags) check(cmd *cobra.Command) error {
	f.ready = f.ready || f.membership.Fallback || f.membership.Settle > 0
	for i, given := range f.wait {
		f.wait[i] = strings.TrimSpace(given)
		parts := strings.SplitN(f.wait[i], "/", 2)
		invalid := func(part string) bool { return len(validation.IsDNS1123Subdomain(part)) > 0 }
		if slices.ContainsFunc(parts, invalid) {
			return fmt.Errorf("--wait: %q is neither NAME nor NAMESPACE/NAME of a pod", given)
		}
		if len(parts) == 2 && f.namespace != "" && parts[0] != f.namespace {
			return fmt.Errorf("--wait: %s is outside --namespace %s: drop one of the two", f.wait[i], f.namespace)
		}
	}
	switch {
	case !slices.Contains([]string{"table", "json", "hosts"}, f.output):
		return fmt.Errorf("--output: %q is not a format: use table, json or hosts", f.output)
	case f.membership.Settle < 0:
		return fmt.Errorf("--settle: %v is negative", f.membership.Settle)
	case len(f.wait) == 0 && cmd.Flags().Changed("wait"):
		return errors.New("--wait names no pod: give names, such as --wait db-0,db-1")
	case len(f.wait) > 0 && (f.watch || f.membership.Fallback):
		return errors.New("--wait goes with neither --watch nor --fallback: drop one")
	case f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0:
		return fmt.Errorf("--namespace: %q cannot be the name of a namespace", f.namespace)
	}
	return nil
}

func (f *podsFlags) options() (options podtracker.Options, err error) {
	options = podtracker.Options{Node: f.node, Namespace: f.namespace}
	options.Selector, err = labels.Parse(f.selector)
	if err != nil {
		return options, fmt.Errorf("--selector: %q is not a label selector, such as tier=batch: %w", f.selector, err)
	}
	options.NamePattern, err = regexp.Compile(f.name)
	if err != nil {
		return options, fmt.Errorf("--name: %w; it takes a regular expression, such as ^web-", err)
	}
	return options, nil
}

// track returns a tracker that has the pods, and follows them only if the flags need that.
func (f *podsFlags) track(ctx context.Context, cmd *cobra.Command) (*podtracker.Tracker, error) {
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	options.Logger, err = newLogger(cmd.ErrOrStderr(), "info")
	if err != nil {
		return nil, err
	}
	options.NoPodWarnings = true
	cluster, err := f.cluster.config()
	if err != nil {
		return nil, err
	}
	var rules foundRules
	if f.output != "hosts" { // That format shows no class.
		rules, err = f.rules.load(ctx, cluster)
		if err != nil {
			return nil, err
		}
	}
	options.Rules = rules.Rules
	tracker, err := podtracker.New(cluster, options)
	if err != nil {
		return nil, err
	}
	begin := tracker.Load
	if f.watch || len(f.wait) > 0 {
		begin = tracker.Start
	}
	if err := begin(ctx); err != nil {
		return nil, explainPodsError(ctx, err, "ask for that permission, or set --namespace to one where you have it")
	}
	// Without a ConfigMap there are no rules. One that cannot be read may hold any.
	f.rulesHidden = rules.doubt != nil && !apierrors.IsNotFound(rules.doubt)
	if rules.doubt != nil {
		outcome := "classes follow the default rules"
		if f.rulesHidden {
			outcome = "the class of a pod without the label is unknown"
		}
		printWarning(cmd, fmt.Sprintf("%v; %s, unless you set --config or --configmap", rules.doubt, outcome))
	}
	return tracker, nil
}
