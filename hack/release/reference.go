package release

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"gleaner.dev/gleaner/internal/setting"
)

const configIntro = `# Config keys

<!-- "make manifest" writes this page from the keys' declarations, in each package's settings.go. -->

These are all the keys of the agent's [config file](../configuration.md). With Helm, they go under the value ~config~.
A key that is missing has its default, and an unknown key is an error. A percentage needs its sign, and a duration its
unit. BE stands for best-effort.
`

const valuesIntro = `# Helm values

<!-- "make manifest" writes this page from values.schema.json and values.yaml in deploy/chart. -->

These are all the values of the chart. [Install](../install.md) shows how to use it.

Helm refuses an unknown key, and most values that are out of range. It does not compare ~config~'s quotas or feedback
thresholds with each other, or parse its selectors, so run ~gleaner config check values.yaml~ before you install or
upgrade.

| Value | Default | Meaning |
| --- | --- | --- |
`

// backticks turns the tildes of an intro into the character that a Go literal cannot hold.
func backticks(intro string) string { return strings.ReplaceAll(intro, "~", "`") }

func configPage(keys []setting.Key) string {
	var page strings.Builder
	page.WriteString(backticks(configIntro))
	for _, section := range sections(keys) {
		name, _, _ := strings.Cut(section[0].Name, ".")
		fmt.Fprintf(&page, "\n## %s\n\n| Key | Default | Takes | Meaning |\n| --- | --- | --- | --- |\n", name)
		for _, key := range section {
			fmt.Fprintf(&page, "| `%s` | `%s` | %s | %s |\n", key.Name, key.Write(), key.Range, key.Help)
		}
	}
	return page.String()
}

func valuesPage(chart string) (string, error) {
	schema, schemaErr := readYAML(filepath.Join(chart, schemaFile))
	defaults, defaultsErr := readYAML(filepath.Join(chart, "values.yaml"))
	if err := errors.Join(schemaErr, defaultsErr); err != nil {
		return "", err
	}
	rows, err := valueRows("", schema, defaults)
	rows = strings.ReplaceAll(rows, "docs/reference/config.md", "[the reference](config.md)")
	return backticks(valuesIntro) + rows, err
}

// valueRows has a row for a value with a description, or else the rows of its properties.
func valueRows(name string, schema, defaults *yaml.Node) (rows string, err error) {
	if description := field(schema, "description").Value; description != "" {
		byDefault, err := inOneLine(defaults)
		return fmt.Sprintf("| `%s` | %s | %s |\n", name, byDefault, description), err
	}
	properties := field(schema, "properties").Content
	if len(properties) == 0 {
		return "", fmt.Errorf("the value %s has no description: add one in %s", name, schemaFile)
	}
	for pair := range slices.Chunk(properties, 2) {
		key := pair[0].Value
		more, err := valueRows(strings.TrimPrefix(name+"."+key, "."), pair[1], field(defaults, key))
		if err != nil {
			return "", err
		}
		rows += more
	}
	return rows, nil
}

func inOneLine(value *yaml.Node) (string, error) {
	if value.IsZero() {
		return "none", nil
	}
	if value.Kind != yaml.ScalarNode {
		value.Style = yaml.FlowStyle
	}
	text, err := yaml.Marshal(value)
	return "`" + strings.Join(strings.Fields(string(text)), " ") + "`", err
}

// readYAML keeps the order of the keys. It reads JSON too.
func readYAML(path string) (*yaml.Node, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(document.Content) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return document.Content[0], nil
}

// field returns a zero node if a mapping has no such key.
func field(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return &yaml.Node{}
}
