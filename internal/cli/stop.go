package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/kube"
)

// stopWait is twice an agent's grace period. A node that is down would keep its pod for ever.
const stopWait = time.Minute

// newStop is the chart's pre-delete hook. Helm removes the agents' permissions along with the
// DaemonSet, and an agent needs them to take its label and its resource off the Node.
func newStop() *cobra.Command {
	return &cobra.Command{
		Use: "stop NAMESPACE DAEMONSET", Short: "Delete the agents' DaemonSet and wait for its pods", Args: cobra.ExactArgs(2), Hidden: true,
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
