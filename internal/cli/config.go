package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"gleaner.dev/gleaner/internal/config"
)

// classCommands are about what makes a pod best-effort.
func classCommands() []*cobra.Command { return []*cobra.Command{newConfig()} }

func newConfig() *cobra.Command {
	var file string
	check := &cobra.Command{
		Use: "check [FILE]", Short: "Check a config file and print the effective configuration", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if cmd.Flags().Changed("config") {
					return fmt.Errorf("two files, %s and %s: check one at a time", file, args[0])
				}
				file = args[0]
			}
			effective, err := config.Load(file)
			if err != nil {
				return err
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), effective.String())
			return err
		},
	}
	check.Flags().StringVarP(&file, "config", "c", "", "config file, in YAML or JSON (default: print the defaults)")
	cmd := &cobra.Command{Use: "config", Short: "Work with the config file"}
	cmd.AddCommand(check)
	return group(cmd)
}
