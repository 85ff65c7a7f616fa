package cli

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "write docs/reference/flags.md anew")

const flagsPreamble = `# Commands and flags

<!-- "go test ./internal/cli -run TestTheFlagsPageIsFresh -update" writes this page from the commands. -->

Every flag can also be set by the variable ~GLEANER_<FLAG>~, such as ~GLEANER_NODE_NAME~ for ~--node-name~.
[Command output](output.md) explains what the commands print. ~gleaner completion SHELL~ prints a script that completes
them in bash, zsh, fish or PowerShell.
`

// publicCommands returns those that do something, and are not hidden.
func publicCommands(cmd *cobra.Command) (commands []*cobra.Command) {
	if cmd.Hidden {
		return nil
	}
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	for _, sub := range cmd.Commands() {
		commands = append(commands, publicCommands(sub)...)
	}
	return commands
}

var (
	longFlag = regexp.MustCompile(`--[a-z][a-z-]*`)
	// codeInHelp finds the flags, variables and home paths in a text for the terminal.
	codeInHelp = regexp.MustCompile(longFlag.String() + `|\$[A-Z_]+|~/[\w./]+`)
	// defaultInUsage finds a default that is not a plain value.
	defaultInUsage = regexp.MustCompile(` \(default:? (.*)\)$`)
)

func markdown(help string) string { return codeInHelp.ReplaceAllString(help, "`$0`") }

func flagRow(f *pflag.Flag) string {
	names := "`--" + f.Name + "`"
	if f.Shorthand != "" {
		names += ", `-" + f.Shorthand + "`"
	}
	var byDefault string
	if match := defaultInUsage.FindStringSubmatch(f.Usage); match != nil {
		byDefault = markdown(match[1])
	} else if !slices.Contains([]string{"", "false", "[]"}, f.DefValue) {
		byDefault = "`" + f.DefValue + "`"
	}
	meaning := markdown(defaultInUsage.ReplaceAllString(f.Usage, ""))
	return fmt.Sprintf("| %s | %s | %s |\n", names, byDefault, meaning)
}

func flagsPage() string {
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(flagsPreamble, "~", "`"))
	for _, cmd := range publicCommands(newRoot("")) {
		about := cmd.Long
		if about == "" {
			about = cmd.Short + "."
		}
		usage := cmd.UseLine()
		fmt.Fprintf(&page, "\n## `%s`\n\n```text\n%s\n```\n\n%s\n", cmd.CommandPath(), usage, markdown(about))
		if cmd.HasFlags() {
			page.WriteString("\n| Flag | Default | Meaning |\n| --- | --- | --- |\n")
			cmd.Flags().VisitAll(func(f *pflag.Flag) { page.WriteString(flagRow(f)) })
		}
	}
	return page.String()
}

func TestTheFlagsPageIsFresh(t *testing.T) {
	const path = "../../docs/reference/flags.md"
	want := flagsPage()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is stale or missing (%v): run this test with -update", path, err)
	}
}

// docPages returns the text of the README and the docs, by their paths.
func docPages(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/reference/*.md"} {
		paths, err := filepath.Glob(filepath.Join("..", "..", pattern))
		if err != nil || len(paths) == 0 {
			t.Fatalf("no page %s: %v", pattern, err)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			pages[path] = string(text)
		}
	}
	return pages
}

func TestCommandLinesInTheDocsUseRealFlags(t *testing.T) {
	pages := docPages(t)
	for _, cmd := range publicCommands(newRoot("")) {
		cmd.InitDefaultHelpFlag()
		// The word is also a namespace, and a name, in kubectl's and Helm's command lines.
		use := regexp.MustCompile("(?m)(?:^\\s*|`|\\$ |-- |kubectl |/)" + cmd.CommandPath() + " [^`|#;&\n]*")
		for page, text := range pages {
			lines := strings.Join(use.FindAllString(text, -1), "\n")
			for _, name := range longFlag.FindAllString(lines, -1) {
				if cmd.Flags().Lookup(strings.TrimPrefix(name, "--")) == nil {
					t.Errorf("%s gives `%s` the unknown flag %s", page, cmd.CommandPath(), name)
				}
			}
		}
	}
}
