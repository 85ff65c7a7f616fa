package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
	"go.yaml.in/yaml/v3"

	"gleaner.dev/gleaner/internal/excerpt"
)

// errSetsNothing is a key's answer to a value that is good, and leaves the setting to other keys.
var errSetsNothing = errors.New("sets nothing")

// reader reads one file into the fields behind its keys.
type reader struct {
	keys []key
	// lines holds the line of each name in the file, and setBy the name that gave each key its value.
	lines   map[string]int
	setBy   map[string]string
	ignored []string
	// blkio is the section blkio_controller, if the file has one.
	blkio *yaml.Node
}

func (r *reader) section(prefix string, section *yaml.Node) error {
	if section = resolve(section); isNull(section) {
		return nil
	}
	if section.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected keys with values, such as %s", section.Line, exampleIn(r.keys, prefix))
	}
	for i := 0; i+1 < len(section.Content); i += 2 {
		line, name, value := section.Content[i].Line, prefix+section.Content[i].Value, resolve(section.Content[i+1])
		if first, again := r.lines[name]; again {
			return fmt.Errorf("line %d: %s is already set on line %d", line, name, first)
		}
		r.lines[name] = line

		k, isSection := lookUp(r.keys, name)
		switch {
		case name == blkioController:
			r.blkio = value
		case hasNoEffect(name, value):
			r.ignored = append(r.ignored, name)
		case isSection:
			if err := r.section(name+".", value); err != nil {
				return err
			}
		case k == nil:
			return fmt.Errorf("line %d: unknown key %.100q: did you mean %s?", line, name, nearest(r.keys, name))
		case !isNull(value):
			if err := r.set(k, value); err != nil {
				return fmt.Errorf("line %d: %s: %w", line, name, excerpt.Error(err))
			}
		}
	}
	return nil
}

func (r *reader) set(k *key, value *yaml.Node) error {
	if err := k.read(value); errors.Is(err, errSetsNothing) {
		return nil
	} else if err != nil {
		return err
	}
	setting := cmp.Or(k.sets, k.name)
	if r.setBy[setting] != "" {
		return fmt.Errorf("%s sets the same: keep one of the two", r.name(setting))
	}
	r.setBy[setting] = k.name
	return nil
}

// name returns a key as the file spells it, with its line.
func (r *reader) name(key string) string {
	if name := r.setBy[key]; name != "" {
		return fmt.Sprintf("%s (line %d)", name, r.lines[name])
	}
	return key
}

// nearest returns the key or section that name is most like. A key under the wrong section counts
// as alike.
func nearest(keys []key, name string) string {
	name = strings.ToLower(name[:min(len(name), 100)])
	best, least := "", 0
	for _, k := range keys {
		section, leaf, _ := strings.Cut(k.name, ".")
		for _, candidate := range [][2]string{{k.name, k.name}, {section, section}, {leaf, k.name}} {
			like := strings.ToLower(candidate[0])
			d := min(levenshtein.Distance(name, like, nil), 1+levenshtein.Distance(name[strings.LastIndex(name, ".")+1:], like, nil))
			if like != "" && (best == "" || d < least) {
				best, least = candidate[1], d
			}
		}
	}
	return best
}
