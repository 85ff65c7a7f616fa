package config

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/parts"
	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
)

const maxFileSize = 1 << 20

// Config is the effective configuration.
type Config struct {
	Loop    controller.Settings
	Rules   podtracker.Rules
	SLO     slo.Settings
	Cluster cluster.Settings
	// Parts holds the settings of each resource. Copies of a Config share them, so nobody may change them.
	Parts setting.Groups
	// Warnings are about what the file sets in vain, or most likely by mistake.
	Warnings []string
	// Blank is set for a file with no keys, and not even {}, such as a failed write leaves.
	Blank bool

	converted map[string]conversion
}

// Default returns the configuration of an agent without a file.
func Default() Config {
	c := Config{converted: map[string]conversion{}}
	for _, part := range parts.All {
		if part.Settings != nil {
			c.Parts = append(c.Parts, part.Settings())
		}
	}
	for _, group := range c.groups() {
		setting.Reset(group)
	}
	return c
}

func (c *Config) groups() setting.Groups {
	own := setting.Groups{(*loopSettings)(&c.Loop), &c.Loop.Thresholds, (*classRules)(&c.Rules), &c.SLO, &c.Cluster}
	return append(own, c.Parts...)
}

// allKeys includes those of be-controller.
func (c *Config) allKeys() (keys []setting.Key) {
	for _, group := range c.groups() {
		keys = append(keys, group.Keys()...)
	}
	return keys
}

// sectionOrder is the order in which a config is printed. The resources' sections stand at the empty name.
var sectionOrder = []string{"mode", "bestEffort", "", "slo", "promql", "feedback", "cluster", "eviction", "stats"}

// Keys returns Gleaner's own keys, section by section.
func (c *Config) Keys() []setting.Key { return c.sortedKeys(setting.Key.Own) }

// KeysWithRetired also has the keys of earlier releases, which a file may still hold.
func (c *Config) KeysWithRetired() []setting.Key {
	return c.sortedKeys(func(key setting.Key) bool { return key.Own() || key.Retired != "" })
}

func (c *Config) sortedKeys(wanted func(setting.Key) bool) []setting.Key {
	place := func(key setting.Key) int {
		if i := slices.Index(sectionOrder, sectionOf(key)); i >= 0 {
			return i
		}
		return slices.Index(sectionOrder, "")
	}
	keys := slices.DeleteFunc(c.allKeys(), func(key setting.Key) bool { return !wanted(key) })
	var sections []string
	for _, key := range keys {
		sections = append(sections, sectionOf(key))
	}
	first := func(key setting.Key) int { return slices.Index(sections, sectionOf(key)) }
	slices.SortStableFunc(keys, func(a, b setting.Key) int { return cmp.Or(place(a)-place(b), first(a)-first(b)) })
	return keys
}

func sectionOf(key setting.Key) string {
	section, _, _ := strings.Cut(key.Name, ".")
	return section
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
	return io.ReadAll(io.LimitReader(file, maxFileSize+1)) // Its error names the file.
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
	roots, err := decode(text)
	if err != nil {
		return Config{}, err
	}
	return fromYAML(roots...)
}

// Flat returns every setting by its dotted key, each written as in the file.
func (c *Config) Flat() map[string]string {
	flat := map[string]string{}
	for _, key := range c.Keys() {
		flat[key.Name] = key.Write()
	}
	return flat
}

// String writes the configuration as a file that reads back the same.
func (c *Config) String() string { return c.write(nil) }

// Converted is [Config.String] with the sections of be-controller's file adopted that an agent ignores.
func (c *Config) Converted() string { return c.write(c.converted) }

func (c *Config) write(converted map[string]conversion) string {
	values, comments := c.Flat(), map[string]string{}
	for name, conversion := range converted {
		section, _, _ := strings.Cut(name, ".")
		values[name] = conversion.value
		comments[section] = " # converted from " + conversion.from + ", and in force only once an agent gets these keys"
	}
	var text strings.Builder
	var open string
	for _, key := range c.Keys() {
		section, name, nested := strings.Cut(key.Name, ".")
		if !nested {
			fmt.Fprintf(&text, "%s: %s\n", key.Name, values[key.Name])
			continue
		}
		if section != open {
			open = section
			fmt.Fprintf(&text, "%s:%s\n", section, comments[section])
		}
		fmt.Fprintf(&text, "  %s: %s\n", name, values[key.Name])
	}
	return text.String()
}
