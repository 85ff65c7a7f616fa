package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"gleaner.dev/gleaner/internal/agent"
)

func newRestore() *cobra.Command {
	var host agent.Host
	cmd := &cobra.Command{
		Use: "restore", Short: "Give back what an agent that is gone left held on this node", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := newLogger(cmd.ErrOrStderr(), "info")
			if err != nil {
				return err
			}
			released, err := agent.Restore(cmd.Context(), host, log)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "the node is restored; pods released: %d\n", released)
			return err
		},
	}
	addHostFlags(cmd.Flags(), &host)
	return cmd
}

// newPause keeps the pod of deploy/restore.yaml running: a DaemonSet would start it again and again.
func newPause() *cobra.Command {
	return &cobra.Command{
		Use: "pause", Short: "Wait for a signal", Args: cobra.NoArgs, Hidden: true,
		Run: func(cmd *cobra.Command, _ []string) { <-cmd.Context().Done() },
	}
}
