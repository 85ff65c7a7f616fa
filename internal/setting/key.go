package setting

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Key is one key of the config file, bound to the field that it sets.
type Key struct {
	// Name is dotted, as in cpu.interval.
	Name string
	// Help says what the key does, in whole sentences.
	Help string
	// These are as in the key's [Type].
	Range, Schema string
	Durations     *DurationRange
	Doubt         func(text string) string
	// Reset gives the field its default, Read sets it from the file, and Write spells it as the file would.
	Reset func()
	Read  func(*yaml.Node) error
	Write func() string

	// AliasOf, Ignored and Converts are for the keys of Hyperpilot's be-controller. See the functions of those names.
	AliasOf  string
	Ignored  bool
	Converts map[string]Conversion
	// Retired is set, with Ignored, for a key of an earlier release. It says why the key is needed no more.
	Retired string
}

// Type reads and writes one kind of value.
type Type[T any] struct {
	Parse  func(string) (T, error)
	Format func(T) string
	// Range is a phrase for people, such as "100ms to 1m".
	Range string
	// Schema is a JSON schema for Helm. It must take every value that Parse takes in its usual spelling.
	Schema string
	// Durations is set for a duration, whose range a schema cannot state directly.
	Durations *DurationRange
	// Doubt, if set, returns a warning about a value that is valid and most likely a mistake, or else "".
	Doubt func(text string) string
}

// One declares a key with a single value.
func One[T any](name string, field *T, byDefault T, kind Type[T], help string) Key {
	return Key{
		Name: name, Help: help,
		Range: kind.Range, Schema: kind.Schema, Durations: kind.Durations, Doubt: kind.Doubt,
		Reset: func() { *field = byDefault },
		Write: func() string { return kind.Format(*field) },
		Read: func(node *yaml.Node) error {
			if node.Kind != yaml.ScalarNode {
				return fmt.Errorf("expected one value, such as %s", kind.Format(*field))
			}
			value, err := kind.Parse(strings.TrimSpace(node.Value))
			if err == nil {
				*field = value
			}
			return err
		},
	}
}

// List declares a key with a list of values.
func List[T any](name string, field *[]T, byDefault []T, item Type[T], help string) Key {
	return Key{
		Name: name, Help: help,
		Range: "a list of " + item.Range, Schema: `{"type": "array", "items": ` + item.Schema + `}`,
		Reset: func() { *field = byDefault },
		Read: func(node *yaml.Node) (err error) {
			*field, err = readList(node, item)
			return err
		},
		Write: func() string {
			items := make([]string, len(*field))
			for i, value := range *field {
				items[i] = strconv.Quote(item.Format(value))
			}
			return "[" + strings.Join(items, ", ") + "]"
		},
	}
}

func readList[T any](node *yaml.Node, kind Type[T]) (values []T, err error) {
	if node.Kind != yaml.SequenceNode {
		return nil, errors.New("expected a list, such as [one, two]")
	}
	for _, item := range node.Content {
		item = Resolve(item)
		if item.Kind != yaml.ScalarNode || IsNull(item) {
			return nil, errors.New("expected a list of plain values, such as [one, two]")
		}
		value, err := kind.Parse(strings.TrimSpace(item.Value))
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// Resolve returns the node that a YAML alias refers to, and any other node as it is.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsNull reports whether a value was left out.
func IsNull(node *yaml.Node) bool { return node.Tag == "!!null" }

// Own reports whether the key is Gleaner's, and not one of be-controller's.
func (k Key) Own() bool { return k.AliasOf == "" && !k.Ignored && k.Converts == nil }

// Alias declares a key of be-controller's that sets the same field as one of Gleaner's.
func Alias[T any](name, of string, field *T, kind Type[T]) Key {
	key := One(name, field, *field, kind, "")
	key.AliasOf = of
	return key
}

// Ignored declares a key or section of be-controller's that is accepted with a warning, and has no effect.
func Ignored(name string) Key { return Key{Name: name, Ignored: true} }

// Retired declares a key of an earlier release that is accepted with a warning, and has no effect.
func Retired(name, why string) Key {
	help := "It has no effect: " + why + "."
	return Key{Name: name, Ignored: true, Retired: why, Help: help, Schema: `{"deprecated": true}`}
}

// Converts declares a section of be-controller's that an agent ignores, and that `gleaner config check` translates.
// An upgrade must not start a limit that was written for another program.
func Converts(section string, keys map[string]Conversion) Key {
	return Key{Name: section, Converts: keys}
}

// Conversion names the key of Gleaner's that takes the same value or, if Negated, its opposite.
type Conversion struct {
	To      string
	Negated bool
}
