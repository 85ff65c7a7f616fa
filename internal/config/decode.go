package config

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gleaner.dev/gleaner/internal/setting"
)

// decode returns the root of each document that is not empty. Decoding into nodes keeps the line numbers.
func decode(file []byte) (roots []*yaml.Node, err error) {
	if len(file) > maxFileSize {
		return nil, errors.New("the file is larger than 1 MiB, and so can hardly be a config")
	}
	file, _, err = transform.Bytes(encoding.BOMOverride(encoding.UTF8.NewDecoder()), file)
	if err != nil {
		return nil, fmt.Errorf("%w: save the file as UTF-8", err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(file))
	var lines [][]rune
	for line := range strings.Lines(text) {
		lines = append(lines, []rune(line))
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, fmt.Errorf("%s: this is neither YAML nor JSON. Look for tabs, unusual spaces, // comments, "+
				"Markdown fences, an unquoted * and stray text, and save the file as UTF-8",
				strings.TrimPrefix(err.Error(), "yaml: "))
		case len(document.Content) == 0 || setting.IsNull(document.Content[0]):
			continue
		}
		if err := refuseDroppedNegation(document.Content[0], lines); err != nil {
			return nil, err
		}
		roots = append(roots, document.Content[0])
	}
}

// refuseDroppedNegation finds a value that starts with an unquoted "!". YAML takes that for a tag and drops it,
// which would turn the selector "! critical" into its opposite. A lone "!" shows only in the file's text.
func refuseDroppedNegation(node *yaml.Node, lines [][]rune) error {
	tagged := node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!")
	if node.Kind == yaml.ScalarNode && node.Line <= len(lines) && node.Column < len(lines[node.Line-1]) {
		start := lines[node.Line-1][node.Column-1:]
		tagged = tagged || start[0] == '!' && unicode.IsSpace(start[1])
	}
	if tagged {
		return fmt.Errorf("line %d: YAML reads a value that starts with ! as a tag: put it in quotes", node.Line)
	}
	for _, child := range node.Content {
		if err := refuseDroppedNegation(child, lines); err != nil {
			return err
		}
	}
	return nil
}
