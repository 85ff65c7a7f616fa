package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/agent"
	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
)

func newRestore() *cobra.Command {
	var host agent.Host
	var flags clusterFlags
	var node string
	cmd := &cobra.Command{
		Use: "restore", Short: "Undo what an agent that is gone has changed on this node", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			node = cmp.Or(node, nodeFromEnvironment())
			if err := checkNodeName(node); err != nil {
				return err
			}
			log, err := newLogger(cmd.ErrOrStderr(), "info")
			if err != nil {
				return err
			}
			released, err := agent.Restore(cmd.Context(), host, listPods(cmd.Context(), flags, node, log), log)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "the node is restored; pods released: %d\n", released)
			if err != nil {
				return err
			}
			outcome, err := restoreNode(cmd.Context(), flags, node)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), printable(outcome))
			return err
		},
	}
	addHostFlags(cmd.Flags(), &host)
	cmd.Flags().StringVar(&node, "node-name", "",
		"the Node whose pods are read, and whose label and batch resources are removed "+
			"(default $NODE_NAME, then $MY_NODE_NAME)")
	flags.addKubeconfig(cmd.Flags())
	return cmd
}

// listPods returns the node's pods, or nil if they cannot be had. A restore must work without a cluster.
func listPods(ctx context.Context, flags clusterFlags, node string, log *slog.Logger) controller.PodSource {
	config, err := flags.config()
	if node == "" || err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	tracker, err := podtracker.New(config, podtracker.Options{Node: node})
	if err == nil {
		err = tracker.Load(ctx)
	}
	if err != nil {
		log.Warn("going by the ledger and the cgroups alone", "error", err)
		return nil
	}
	return tracker
}

// restoreNode says what became of the label and the resource. A cluster that is away is no error.
func restoreNode(ctx context.Context, flags clusterFlags, name string) (string, error) {
	const left = "the Node keeps the agent's label and resource, if it has them: "
	if name == "" {
		return left + "set --node-name to remove them", nil
	}
	config, err := flags.config()
	if err != nil && flags.kubeconfig == "" {
		return left + err.Error(), nil
	} else if err != nil {
		return "", err
	}
	err = cluster.Restore(ctx, config, name)
	if errors.Is(err, kube.ErrUnreachable) {
		return left + err.Error(), nil
	}
	return "the Node has neither the agent's label nor its resource", err
}

// newPause keeps the pod of deploy/restore.yaml running: a DaemonSet would start it again and again.
func newPause() *cobra.Command {
	return &cobra.Command{
		Use: "pause", Short: "Wait for a signal", Args: cobra.NoArgs, Hidden: true,
		Run: func(cmd *cobra.Command, _ []string) { <-cmd.Context().Done() },
	}
}

// stopWait is twice an agent's grace period. A node that is down would keep its pod for ever.
const stopWait = time.Minute

// newStop is the chart's pre-delete hook. Helm removes the agents' permissions along with the
// DaemonSet, and an agent needs them to take its label and its resource off the Node.
func newStop() *cobra.Command {
	return &cobra.Command{
		Use: "stop NAMESPACE DAEMONSET", Short: "Delete the agents' DaemonSet and wait for its pods",
		Args: cobra.ExactArgs(2), Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, err := rest.InClusterConfig()
			if err != nil {
				return fmt.Errorf("this command is for the Helm chart's own pod: %w", err)
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), stopWait)
			defer cancel()
			gone, err := kube.DaemonSet{Namespace: args[0], Name: args[1]}.Stop(ctx, cluster)
			result := "every agent has stopped"
			switch {
			case errors.Is(err, kube.ErrNotHelms): // The hook was rendered, and then applied by something else.
				result = err.Error() + "; leaving it alone"
			case err != nil:
				return err
			case !gone:
				result = "not every agent has stopped; going on without them"
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), result)
			return err
		},
	}
}
