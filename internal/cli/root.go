package cli

import (
	"context"
	"fmt"
	"io"
	stdlog "log"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"gleaner.dev/gleaner/internal/excerpt"
)

// Main runs a command line and returns its exit code.
func Main(ctx context.Context, version string, args []string, stdout, stderr io.Writer) int {
	ctx, stop := context.WithCancel(ctx) // What a command has started ends with it.
	defer stop()
	root := newRoot(version)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		lines := strings.Split(printable(err.Error()), "\n") // Joined errors have one each.
		for i, line := range lines {
			lines[i] = excerpt.Of(line)
		}
		_, _ = fmt.Fprintln(stderr, "gleaner:", strings.Join(lines, "\n"))
		return 1
	}
	return 0
}

func newRoot(version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "gleaner",
		Short: "Let best-effort pods use what a node's services leave over",
		Long: "Gleaner lets best-effort pods use what a node's services leave over.\n\n" +
			"Every flag also reads GLEANER_<FLAG>, such as GLEANER_NODE_NAME.",
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	if isPlugin() {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl gleaner"}
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(newRun(version), newRestore(), newPause(), newStop())
	root.AddCommand(newExplain(), newStatus(), newReport(), newDoctor(), newPods(), newConfig())
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			_, _ = fmt.Fprintf(cmd.OutOrStdout(), "gleaner %s %s/%s\n", version, runtime.GOOS, runtime.GOARCH)
		},
	})
	return group(root)
}

// isPlugin reports whether the program is installed under the name that kubectl looks for.
func isPlugin() bool { return filepath.Base(os.Args[0]) == "kubectl-gleaner" }

// group makes a command that only holds others print its help, and refuse an unknown one in a
// single line. Left alone, cobra takes several lines at the root, and succeeds below it.
func group(cmd *cobra.Command) *cobra.Command {
	cmd.SuggestionsMinimumDistance = 2
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		hint := fmt.Sprintf("see `%s --help`", cmd.CommandPath())
		if alike := cmd.SuggestionsFor(args[0]); len(alike) > 0 {
			hint = "did you mean " + strings.Join(alike, " or ") + "?"
		}
		return fmt.Errorf("unknown command %q for %q; %s", args[0], cmd.CommandPath(), hint)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

// readEnvironment fills the flags that the command line left out. They do not count as changed.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "GLEANER_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed && err == nil {
			err = flag.Value.Set(value)
			if err != nil {
				err = fmt.Errorf("%s: invalid argument %q: expected a %s", name, value, flag.Value.Type())
			}
		}
	})
	return err
}

// newLogger keeps client-go's own messages for the debug level: the agent reports outages itself, once.
func newLogger(out io.Writer, level string) (*slog.Logger, error) {
	var least slog.Level
	if err := least.UnmarshalText([]byte(level)); err != nil {
		return nil, fmt.Errorf("--log-level: %q is not a level: use debug, info, warn or error", level)
	}
	stdlog.SetOutput(io.Discard) // net/http would log what a server sends unasked.
	log := slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: least, ReplaceAttr: excerpt.Attr}))
	if least > slog.LevelDebug {
		quietClient()
	}
	return log, nil
}

func quietClient() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) }

// printable keeps text from a file or a server from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
