package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/policy"
)

const maxFileSize = 1 << 20

// Config is the effective configuration.
type Config struct {
	Settings controller.Settings
	Rules    podtracker.Rules
	SLO      slo.Settings
	Cluster  cluster.Settings
	// Warnings are about what the file sets in vain.
	Warnings []string
}

// Default returns the configuration of an agent without a file.
func Default() Config {
	return Config{Settings: controller.DefaultSettings(), SLO: slo.DefaultSettings(), Cluster: cluster.DefaultSettings(), Rules: podtracker.Rules{
		ExcludeNamespaces: []string{"kube-system"},
		// A starved Spark driver loses the whole job.
		ExcludeSelectors: []labels.Selector{labels.SelectorFromSet(labels.Set{"spark-role": "driver"})},
	}}
}

// Load reads a file. An empty path gives the defaults.
func Load(path string) (Config, error) {
	if path == "" {
		return Default(), nil
	}
	text, err := readFile(path)
	if err != nil {
		return Config{}, err
	}
	return parseFile(path, text)
}

// readFile stops just beyond the size that Parse accepts.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	return text, nil
}

func parseFile(path string, text []byte) (Config, error) {
	config, err := Parse(text)
	if err != nil {
		return Config{}, fmt.Errorf("config %s: %w", path, err)
	}
	return config, nil
}

// Parse lays the text of a file over the defaults.
func Parse(text []byte) (Config, error) {
	if len(text) > maxFileSize {
		return Config{}, errors.New("the file is larger than 1 MiB")
	}
	config := Default()
	// Decoding into nodes keeps the line numbers, and expands no alias.
	decoder, seen := yaml.NewDecoder(bytes.NewReader(text)), map[string]int{}
	for documents := 0; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return config, config.validate()
		} else if err != nil {
			return Config{}, fmt.Errorf("%s: this is neither YAML nor JSON; look for tabs, unusual spaces and stray text", strings.TrimPrefix(err.Error(), "yaml: "))
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if documents++; documents > 1 {
			return Config{}, fmt.Errorf("line %d: a second YAML document: keep all keys in one", document.Line)
		}
		if err := refuseTags(&document, bytes.Split(text, []byte("\n"))); err != nil {
			return Config{}, err
		}
		if err := readSection(config.keys(), "", document.Content[0], seen); err != nil {
			return Config{}, err
		}
	}
}

// refuseTags finds a value that starts with an unquoted "!". YAML takes that for a tag and drops it,
// which would turn the selector "! critical" into its opposite. A lone "!" shows only in the source.
func refuseTags(node *yaml.Node, lines [][]byte) error {
	tagged := node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!")
	if node.Kind == yaml.ScalarNode && node.Line >= 1 && node.Line <= len(lines) {
		line := lines[node.Line-1]
		tagged = tagged || node.Column >= 1 && node.Column <= len(line) && bytes.HasPrefix(line[node.Column-1:], []byte("! "))
	}
	if tagged {
		return fmt.Errorf("line %d: YAML reads a value that starts with ! as a tag: put it in quotes", node.Line)
	}
	for _, child := range node.Content {
		if err := refuseTags(child, lines); err != nil {
			return err
		}
	}
	return nil
}

func readSection(keys []key, prefix string, section *yaml.Node, seen map[string]int) error {
	if section = resolve(section); isNull(section) {
		return nil
	}
	if section.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected keys with values, such as %s", section.Line, exampleIn(keys, prefix))
	}
	for i := 0; i+1 < len(section.Content); i += 2 {
		line, name, value := section.Content[i].Line, prefix+section.Content[i].Value, resolve(section.Content[i+1])
		if first, again := seen[name]; again {
			return fmt.Errorf("line %d: %s is already set on line %d", line, name, first)
		}
		seen[name] = line

		k, isSection := lookUp(keys, name)
		switch {
		case isSection:
			if err := readSection(keys, name+".", value, seen); err != nil {
				return err
			}
		case k == nil:
			return fmt.Errorf("line %d: unknown key %q: did you mean %s?", line, name, nearest(keys, name))
		case !isNull(value):
			if err := k.read(value); err != nil {
				return fmt.Errorf("line %d: %s: %w", line, name, err)
			}
		}
	}
	return nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

func (c *Config) validate() error {
	least, most := c.Settings.MinQuota, c.Settings.MaxQuota
	if least.Fixed > most.Fixed && most.Fixed > 0 || least.Share > most.Share && most.Share > 0 {
		return fmt.Errorf("cpu.minQuota (%v) is above cpu.maxQuota (%v): lower the one or raise the other", least, most)
	}
	if l := c.Settings.Ladder; !slices.IsSorted([]policy.Slack{l.DisableBelow, l.ResetBelow, l.ShrinkBelow, l.GrowAbove}) {
		return fmt.Errorf("feedback.growAbove (%v), shrinkBelow (%v), resetBelow (%v) and disableBelow (%v) must fall in that order",
			l.GrowAbove, l.ShrinkBelow, l.ResetBelow, l.DisableBelow)
	}
	if q := c.SLO.PromQL; (q.URL == "") != (q.Query == "") || (q.URL == "") != (q.Target == 0) {
		return errors.New("promql.url, promql.query and promql.target go together: set all three, or none")
	}
	return nil
}

// Flat returns every setting by its dotted key, each written as in the file.
func (c *Config) Flat() map[string]string {
	flat := map[string]string{}
	for _, k := range c.keys() {
		flat[k.name] = k.write()
	}
	return flat
}

// String writes the configuration as a file that reads back the same.
func (c *Config) String() string {
	var text strings.Builder
	var open string
	for _, k := range c.keys() {
		section, name, nested := strings.Cut(k.name, ".")
		if !nested {
			fmt.Fprintf(&text, "%s: %s\n", k.name, k.write())
			continue
		}
		if section != open {
			open = section
			fmt.Fprintf(&text, "%s:\n", section)
		}
		fmt.Fprintf(&text, "  %s: %s\n", name, k.write())
	}
	return text.String()
}
