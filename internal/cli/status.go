package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/pkg/stats"
)

const (
	leastWatchInterval = 500 * time.Millisecond
	clearScreen        = "\x1b[H\x1b[2J"
)

type statusFlags struct {
	agentFlags
	node, selector  string
	allNodes, watch bool
	interval        time.Duration
}

// view prints the status once.
type view func(context.Context, io.Writer) error

func newStatus() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use: "status [NODE]", Short: "Show what the agents see and do, and why", Args: cobra.MaximumNArgs(1),
		Long: "Show what the agents see and do, and why.\n\n" +
			"With a node, ask its agent by port-forward. Without one, ask the agent in this pod or on this\n" +
			"machine, and if there is none, print a row for each node of the cluster.",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				f.node = strings.TrimPrefix(args[0], "node/")
				if !isNodeName(f.node) {
					return fmt.Errorf("%q cannot be a node's name: use one from `kubectl get nodes`", args[0])
				}
			}
			if err := f.check(); err != nil {
				return err
			}
			quietClient()
			show, err := f.choose(cmd.Flags().Changed("listen"))
			if err != nil {
				return err
			}
			err = f.frame(cmd.Context(), cmd.OutOrStdout(), show)
			if apierrors.IsForbidden(err) || errors.Is(err, fleet.ErrHidden) {
				return fmt.Errorf("%w. This command is for the cluster's operator. "+
					"For a pod of your own, run `gleaner explain POD -n NAMESPACE`", err)
			}
			if err != nil || !f.watch {
				return err
			}
			return f.repeat(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr(), show)
		},
	}
	flags := cmd.Flags()
	f.add(flags)
	flags.BoolVarP(&f.allNodes, "all-nodes", "A", false, "print a row for each node, even beside an agent")
	flags.StringVarP(&f.selector, "selector", "l", "", "print a row for each node with these labels")
	flags.BoolVarP(&f.watch, "watch", "w", false, "print again and again, until Ctrl-C")
	flags.DurationVar(&f.interval, "interval", 2*time.Second,
		"the pause between two prints of --watch, at least "+leastWatchInterval.String())
	return cmd
}

func (f *statusFlags) check() error {
	if f.node != "" && (f.allNodes || f.selector != "") {
		return errors.New("name one node, or choose several with --all-nodes or --selector, but not both")
	}
	if _, err := labels.Parse(f.selector); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	if f.interval < leastWatchInterval {
		return fmt.Errorf("--interval: %v is too short: use %v or more", f.interval, leastWatchInterval)
	}
	return f.agentFlags.check()
}

// choose takes any flag that names a cluster, or a part of one, as a wish to ask through its API server.
func (f *statusFlags) choose(listenGiven bool) (view, error) {
	local := func(ctx context.Context, out io.Writer) error {
		status, err := f.askLocal(ctx, fleet.Full)
		if errors.Is(err, syscall.ECONNREFUSED) {
			const fix = "check --listen, or ask a cluster's agents with --all-nodes"
			return fmt.Errorf("no agent listens here (%w): %s", err, fix)
		} else if err != nil {
			return err
		}
		return f.print(out, status)
	}
	switch {
	case f.node != "" || f.allNodes || f.selector != "":
	case listenGiven || inAgentPod():
		return local, nil
	case isPlugin() || f.cluster != (clusterFlags{}) || f.namespace != "":
	case f.listen != defaultListen || fleet.ListensHere(f.port):
		return local, nil
	}

	cluster, err := f.cluster.config()
	if err != nil {
		return nil, err
	}
	agents, err := fleet.New(cluster, f.agentNamespace(), f.timeout)
	return func(ctx context.Context, out io.Writer) error {
		if f.node != "" {
			status, err := agents.Ask(ctx, f.node)
			if err != nil {
				return err
			}
			return f.print(out, status)
		}
		answers, err := agents.AskAll(ctx, f.selector)
		if err != nil {
			return err
		} else if f.output == "json" {
			return writeJSON(out, answers, f.watch)
		}
		return printFleet(out, answers)
	}, err
}

func (f *statusFlags) print(out io.Writer, status *stats.Status) error {
	if f.output == "json" {
		return writeJSON(out, status, f.watch)
	}
	return printStatus(out, status)
}

// frame prints only once it has the answer, so that a watched screen is never blank.
func (f *statusFlags) frame(ctx context.Context, out io.Writer, show view) error {
	var frame bytes.Buffer
	if err := show(ctx, &frame); err != nil {
		return err
	}
	text := frame.String()
	if f.watch && f.output == "table" {
		text += "\n"
		if isTerminal(out) {
			text = clearScreen + text
		}
	}
	if _, err := io.WriteString(out, text); err != nil {
		return fmt.Errorf("%w: %w", errOutput, err)
	}
	return nil
}

var errOutput = errors.New("write the output")

// repeat outlasts an agent's restart and an API server's outage, and says each new failure once.
func (f *statusFlags) repeat(ctx context.Context, out, errs io.Writer, show view) error {
	var last string
	err := wait.PollUntilContextCancel(ctx, f.interval, false, func(ctx context.Context) (bool, error) {
		err := f.frame(ctx, out, show)
		switch {
		case err == nil || ctx.Err() != nil:
			last = ""
		case errors.Is(err, errOutput):
			return false, err
		case err.Error() != last:
			last = err.Error()
			_, _ = fmt.Fprintf(errs, "gleaner: %s; trying again\n", printable(last))
		}
		return false, nil
	})
	if wait.Interrupted(err) {
		return nil
	}
	return err
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
