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

// maxSeparators bounds the parser's memory. A megabyte of one-letter values would take 200 MiB.
const maxSeparators = 50_000

func separators(text string) (count int) {
	for _, separator := range []string{",", ":", "-", "?", "[", "{"} {
		count += strings.Count(text, separator)
	}
	return count
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decode returns the root of the file's one document, or nil if it has none.
func decode(file []byte) (*yaml.Node, error) {
	documents, err := decodeAll(file)
	if err != nil {
		return nil, err
	}
	return only(documents)
}

func only(documents []*yaml.Node) (*yaml.Node, error) {
	switch len(documents) {
	case 0:
		return nil, nil
	case 1:
		return documents[0].Content[0], nil
	}
	return nil, fmt.Errorf("line %d: a second YAML document: keep all keys in one", documents[1].Line)
}

// decodeAll leaves out the documents that are empty. Decoding into nodes keeps the line numbers, and expands no alias.
func decodeAll(file []byte) (documents []*yaml.Node, err error) {
	if len(file) > maxFileSize {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	if file, _, err = transform.Bytes(encoding.BOMOverride(encoding.UTF8.NewDecoder()), file); err != nil {
		return nil, fmt.Errorf("%w: save the file as UTF-8", err)
	}
	text := lineEnds.Replace(string(file))
	if err := refuseControls(text); err != nil {
		return nil, err
	}
	if separators(text) > maxSeparators {
		return nil, errors.New("the file holds too many values: a config has a few thousand at the most")
	}
	lines := &source{lines: strings.Split(text, "\n")}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, syntaxError(err, text)
		case len(document.Content) == 0 || setting.IsNull(document.Content[0]):
			continue
		}
		root := document.Content[0]
		documents = append(documents, &document)
		if _, err := expandedSize(root, map[*yaml.Node]int{}); err != nil {
			return nil, err
		}
		if err := refuseTags(root, lines); err != nil {
			return nil, err
		}
	}
}

// syntaxError adds the line, which the parser leaves out for the first one and for an alias.
func syntaxError(err error, text string) error {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if rest, isAlias := strings.CutPrefix(cause, "unknown anchor '"); isAlias {
		anchor, _, _ := strings.Cut(rest, "'")
		before, _, _ := strings.Cut(text, "*"+anchor)
		return fmt.Errorf("line %d: YAML reads a value that starts with * as an alias: put it in quotes", 1+strings.Count(before, "\n"))
	}
	if !strings.HasPrefix(cause, "line ") {
		cause = "line 1: " + cause
	}
	return fmt.Errorf("%s: this is neither YAML nor JSON; look for tabs, unusual spaces, // comments, an unquoted * and stray text", cause)
}

// refuseControls names the line, which the YAML parser does not do for these.
func refuseControls(text string) error {
	for i, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return fmt.Errorf("line %d: the character %U is not allowed: remove it, or save the file as UTF-8", 1+strings.Count(text[:i], "\n"), r)
		}
	}
	return nil
}

// expandedSize adds up what a node would hold if its aliases were written out, without doing so.
func expandedSize(node *yaml.Node, anchors map[*yaml.Node]int) (int, error) {
	size := 1 + len(node.Value)
	if node.Kind == yaml.AliasNode {
		var complete bool
		if size, complete = anchors[node.Alias]; !complete { // It is inside its own anchor.
			size = maxFileSize + 1
		}
	}
	for _, child := range node.Content {
		more, err := expandedSize(child, anchors)
		if err != nil {
			return 0, err
		}
		size += more
	}
	if size > maxFileSize {
		return 0, fmt.Errorf("line %d: the aliases expand to more than 1 MiB: write the values out", node.Line)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size, nil
}

// source finds a node's text. It keeps the last line as runes, because JSON is often one long line.
type source struct {
	lines []string
	line  int
	runes []rune
}

func (s *source) startsWithLoneTag(node *yaml.Node) bool {
	if node.Line != s.line && node.Line >= 1 && node.Line <= len(s.lines) {
		s.line, s.runes = node.Line, []rune(s.lines[node.Line-1])
	}
	at := node.Column - 1
	return node.Line == s.line && at >= 0 && at+1 < len(s.runes) && s.runes[at] == '!' && unicode.IsSpace(s.runes[at+1])
}

// refuseTags finds a value that starts with an unquoted "!". YAML takes that for a tag and drops it,
// which would turn the selector "! critical" into its opposite. A lone "!" shows only in the source.
func refuseTags(node *yaml.Node, text *source) error {
	tagged := node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!")
	if tagged || node.Kind == yaml.ScalarNode && text.startsWithLoneTag(node) {
		return fmt.Errorf("line %d: YAML reads a value that starts with ! as a tag: put it in quotes", node.Line)
	}
	for _, child := range node.Content {
		if err := refuseTags(child, text); err != nil {
			return err
		}
	}
	return nil
}
