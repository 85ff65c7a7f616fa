package config

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"go.yaml.in/yaml/v3"

	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// A key answers with one of these to a value that is good, and leaves the setting to other keys.
// The second also earns a warning.
var (
	errSetsNothing = errors.New("sets nothing")
	errNoEffect    = errors.New("has no effect")
)

// reader reads one file into a config. It implements [setting.File].
type reader struct {
	config *Config
	keys   []setting.Key
	// lines holds the line of each name in the file, and setBy the name that gave each key its value.
	lines   map[string]int
	setBy   map[string]string
	ignored []string
	// toConvert holds, by name, the sections that are converted once the rest of the file is read.
	toConvert map[string]*yaml.Node
}

// fromYAML takes the roots of a file's documents.
func fromYAML(roots ...*yaml.Node) (Config, error) {
	if len(roots) > 1 {
		return Config{}, fmt.Errorf("line %d is in a second YAML document: keep all keys in one", roots[1].Line)
	}
	config := Default()
	if len(roots) == 0 {
		config.Blank = true
		return config, nil
	}
	r := reader{
		config: &config, keys: config.allKeys(),
		lines: map[string]int{}, setBy: map[string]string{}, toConvert: map[string]*yaml.Node{},
	}
	if err := r.section("", roots[0]); err != nil {
		return Config{}, err
	}
	if err := r.complete(); err != nil {
		return Config{}, err
	}
	return config, nil
}

func (r *reader) section(prefix string, section *yaml.Node) error {
	if setting.IsNull(section) {
		return nil
	}
	if section.Kind != yaml.MappingNode {
		example, _ := firstIn(r.keys, prefix)
		return fmt.Errorf(`line %d: expected keys with values, such as "%s: %s"`,
			section.Line, strings.TrimPrefix(example.Name, prefix), example.Write())
	}
	for name, value := range pairs(section) {
		if err := r.entry(prefix+name.Value, name.Line, value); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) entry(name string, line int, value *yaml.Node) error {
	if first, again := r.lines[name]; again {
		return fmt.Errorf("line %d: %s is already set on line %d: keep one of the two", line, name, first)
	}
	r.lines[name] = line
	key, isKey := lookUp(r.keys, name)
	_, isSection := firstIn(r.keys, name+".")
	switch {
	case key.Converts != nil:
		r.toConvert[name] = value
	case key.Retired != "":
		r.Warn(name + " has no effect, and can be removed: " + key.Retired)
	case key.Ignored:
		r.ignored = append(r.ignored, name)
	case isSection:
		return r.section(name+".", value)
	case !isKey:
		return fmt.Errorf("line %d: unknown key %.100q: did you mean %s?", line, name, nearest(r.keys, name))
	case !setting.IsNull(value):
		if err := r.set(key, value); err != nil {
			return fmt.Errorf("line %d: %s: %w", line, name, excerpt.Error(err))
		}
	}
	return nil
}

func (r *reader) set(key setting.Key, value *yaml.Node) error {
	err := key.Read(value)
	switch {
	case errors.Is(err, errNoEffect):
		r.ignored = append(r.ignored, key.Name)
		return nil
	case errors.Is(err, errSetsNothing):
		return nil
	case err != nil:
		return err
	}
	own := cmp.Or(key.AliasOf, key.Name)
	if r.setBy[own] != "" {
		return fmt.Errorf("%s sets the same: keep one of the two", r.Where(own))
	}
	r.setBy[own] = key.Name
	if key.Doubt == nil {
		return nil
	}
	if doubt := key.Doubt(strings.TrimSpace(value.Value)); doubt != "" {
		r.Warn(key.Name + " " + doubt)
	}
	return nil
}

// complete does what needs the whole file.
func (r *reader) complete() error {
	if len(r.ignored) > 0 {
		r.Warn("these keys of Hyperpilot's be-controller have no effect: " + strings.Join(r.ignored, ", "))
	}
	for _, key := range r.keys {
		if section := r.toConvert[key.Name]; section != nil {
			r.convert(key, section)
		}
	}
	for _, group := range r.config.groups() {
		if completer, ok := group.(setting.Completer); ok {
			if err := completer.Complete(r); err != nil {
				return err
			}
		}
	}
	for _, namespace := range r.config.Cluster.Eviction.Namespaces {
		if podtracker.MatchNamespace(r.config.SLO.Namespaces, namespace) {
			r.Warn("the namespace " + namespace + " is in both slo.namespaces and eviction.namespaces, " +
				"so an agent's token can evict its services, and any pod there can stop BE work: " +
				"keep services and BE pods in different namespaces")
		}
	}
	return nil
}

func (r *reader) Where(key string) string {
	if name := r.setBy[key]; name != "" {
		return fmt.Sprintf("%s (line %d)", name, r.lines[name])
	}
	return key
}

func (r *reader) IsOn(name string) bool {
	key, found := lookUp(r.keys, name)
	return found && key.Write() == "true"
}

func (r *reader) Warn(warning string) { r.config.Warnings = append(r.config.Warnings, warning) }

// pairs yields the names and values of a mapping, and nothing for any other node.
func pairs(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(name, value *yaml.Node) bool) {
		for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i], setting.Resolve(node.Content[i+1])) {
				return
			}
		}
	}
}

func lookUp(keys []setting.Key, name string) (setting.Key, bool) {
	return find(keys, func(key setting.Key) bool { return key.Name == name })
}

// firstIn returns the first key with a value whose name has a prefix.
func firstIn(keys []setting.Key, prefix string) (setting.Key, bool) {
	return find(keys, func(key setting.Key) bool { return key.Write != nil && strings.HasPrefix(key.Name, prefix) })
}

func find(keys []setting.Key, matches func(setting.Key) bool) (setting.Key, bool) {
	if i := slices.IndexFunc(keys, matches); i >= 0 {
		return keys[i], true
	}
	return setting.Key{}, false
}

// nearest returns the key or section that name is most like. A key under the wrong section counts as alike.
func nearest(keys []setting.Key, name string) string {
	name = strings.ToLower(name[:min(len(name), 100)])
	lastWord := name[strings.LastIndex(name, ".")+1:]
	best, least := "", 0
	consider := func(spelling, suggestion string) {
		spelling = strings.ToLower(spelling)
		distance := min(levenshtein.Distance(name, spelling, nil), 1+levenshtein.Distance(lastWord, spelling, nil))
		if spelling != "" && (best == "" || distance < least) {
			best, least = suggestion, distance
		}
	}
	for _, key := range keys {
		if !key.Ignored {
			section, leaf, _ := strings.Cut(key.Name, ".")
			consider(key.Name, key.Name)
			consider(section, section)
			consider(leaf, key.Name)
		}
	}
	return best
}
