package cli

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gleaner.dev/gleaner/internal/config"
)

// docTable is a table in the docs, without its header.
type docTable struct {
	page, heading string
	rows          [][]string
}

var codeSpan = regexp.MustCompile("`([^`]+)`")

func spansIn(text string) (spans []string) {
	for _, match := range codeSpan.FindAllStringSubmatch(text, -1) {
		spans = append(spans, match[1])
	}
	return spans
}

// docPages returns the text of the pages that match a pattern, below the project's root.
func docPages(t *testing.T, pattern string) map[string]string {
	paths, err := filepath.Glob(filepath.Join("..", "..", pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no page %s: %v", pattern, err)
	}
	pages := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[filepath.Base(path)] = string(text)
	}
	return pages
}

// docTables returns the tables whose first column has a title.
func docTables(t *testing.T, pattern, title string) (tables []*docTable) {
	for page, text := range docPages(t, pattern) {
		var table *docTable
		var heading string
		var fenced bool
		for line := range strings.Lines(text) {
			fenced = fenced != strings.HasPrefix(line, "```")
			cells := strings.Split(strings.Trim(line, "| \n"), " | ")
			switch {
			case fenced || !strings.HasPrefix(line, "|"):
				if table = nil; !fenced && strings.HasPrefix(line, "#") {
					heading = line
				}
			case table == nil:
				if table = (&docTable{page: page, heading: heading}); cells[0] == title {
					tables = append(tables, table)
				}
			case !strings.HasPrefix(cells[0], "---"):
				table.rows = append(table.rows, cells)
			}
		}
	}
	return tables
}

// names returns what the first column has in backticks.
func (d *docTable) names() (names []string) {
	for _, row := range d.rows {
		names = append(names, spansIn(row[0])...)
	}
	return names
}

func wantSameNames(t *testing.T, where string, documented, real []string) {
	t.Helper()
	for _, name := range real {
		if !slices.Contains(documented, name) {
			t.Errorf("%s lacks %s", where, name)
		}
	}
	for _, name := range documented {
		if !slices.Contains(real, name) {
			t.Errorf("%s has %s, which does not exist", where, name)
		}
	}
}

// publicCommands returns the flags of each command that does something, by its path.
func publicCommands(cmd *cobra.Command) map[string][]string {
	commands := map[string][]string{}
	if !cmd.HasSubCommands() {
		commands[cmd.CommandPath()] = nil
		for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) {
				if !flag.Hidden {
					commands[cmd.CommandPath()] = append(commands[cmd.CommandPath()], "--"+flag.Name)
				}
			})
		}
	}
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			maps.Copy(commands, publicCommands(sub))
		}
	}
	return commands
}

var longFlag, commandPath = regexp.MustCompile(`--[a-z][a-z-]*`), regexp.MustCompile(`^gleaner( [a-z]+)+`)

func TestTheDocsHaveEveryCommandAndFlag(t *testing.T) {
	commands := publicCommands(newRoot(""))
	var listed []string
	for _, table := range docTables(t, "docs/configuration.md", "Command") {
		for _, name := range table.names() {
			listed = append(listed, commandPath.FindString(name))
		}
	}
	// Cobra adds that one when it runs.
	wantSameNames(t, "the table of commands", listed, append(slices.Collect(maps.Keys(commands)), "gleaner completion"))

	documented := map[string][]string{}
	for _, table := range docTables(t, "docs/*.md", "Flag") {
		for _, span := range spansIn(table.heading) {
			if path := commandPath.FindString(span); path != "" {
				documented[path] = append(documented[path], longFlag.FindAllString(strings.Join(table.names(), " "), -1)...)
			}
		}
	}
	for path := range commands {
		if documented[path] == nil {
			documented[path] = []string{}
		}
	}
	for path, flags := range documented {
		wantSameNames(t, "the table of flags under a heading with `"+path+"`", flags, commands[path])
	}
}

func TestCommandLinesInTheDocsUseRealFlags(t *testing.T) {
	pages := docPages(t, "docs/*.md")
	maps.Copy(pages, docPages(t, "README.md"))
	for path, flags := range publicCommands(newRoot("")) {
		// The word is also a namespace, and a name, in kubectl's and Helm's command lines.
		use := regexp.MustCompile("(?m)(?:^\\s*|`|\\$ |-- |kubectl |/)" + path + " [^`|#;&\n]*")
		for page, text := range pages {
			for _, line := range use.FindAllString(text, -1) {
				for _, flag := range longFlag.FindAllString(line, -1) {
					if flag != "--help" && !slices.Contains(flags, flag) {
						t.Errorf("%s: %q has the unknown flag %s", page, line, flag)
					}
				}
			}
		}
	}
}

func TestTheDocsHaveEveryKeyWithItsDefault(t *testing.T) {
	defaults := config.Default()
	var documented []string
	for _, table := range docTables(t, "docs/configuration.md", "Key") {
		documented = append(documented, table.names()...)
		for _, row := range table.rows {
			line := strings.Trim(row[0], "`") + ": " + strings.Trim(row[1], "`")
			if got, err := config.Parse([]byte(line)); err != nil || got.String() != defaults.String() {
				t.Errorf("%q is not a default: %v", line, err)
			}
		}
	}
	wantSameNames(t, "configuration.md", documented, slices.Collect(maps.Keys(defaults.Flat())))
}
