package config

import (
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/resource/cpu"
	"gleaner.dev/gleaner/internal/resource/disk"
	"gleaner.dev/gleaner/internal/resource/memory"
	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

const maxFileSize = 1 << 20

// usualNode is where a minimum in CPUs is compared with a maximum that is a share. On a node so small
// that the two cross, the maximum wins.
const usualNode = 8 * units.Core

// Config is the effective configuration.
type Config struct {
	Loop    controller.Settings
	CPU     cpu.Settings
	Memory  memory.Settings
	Disk    disk.Settings
	Rules   podtracker.Rules
	SLO     slo.Settings
	Cluster cluster.Settings
	// Adopted is what Disk would be with the file's keys under blkio_controller, which an agent ignores. It is nil if they change nothing.
	Adopted *disk.Settings
	// Warnings are about what the file sets in vain, or most likely by mistake.
	Warnings []string
	// Blank is set for a file with no keys, and not even {}, such as a failed write leaves.
	Blank bool
}

// Default returns the configuration of an agent without a file.
func Default() Config {
	return Config{Loop: controller.DefaultSettings(), CPU: cpu.DefaultSettings(), Memory: memory.DefaultSettings(), Disk: disk.DefaultSettings(), SLO: slo.DefaultSettings(), Cluster: cluster.DefaultSettings(), Rules: podtracker.Rules{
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
	root, err := decode(text)
	if err != nil {
		return Config{}, err
	}
	return fromYAML(root)
}

// fromYAML takes nil for a file with no keys.
func fromYAML(root *yaml.Node) (Config, error) {
	config := Default()
	if config.Blank = root == nil; config.Blank {
		return config, nil
	}
	r := reader{keys: append(config.keys(), config.hyperpilotKeys()...), lines: map[string]int{}, setBy: map[string]string{}}
	if err := r.section("", root); err != nil {
		return Config{}, err
	}
	if len(r.ignored) > 0 {
		config.Warnings = append(config.Warnings, "these keys of Hyperpilot's be-controller have no effect: "+strings.Join(r.ignored, ", "))
	}
	config.convertBlkio(&r)
	if err := config.validate(r.name); err != nil {
		return Config{}, err
	}
	if d := config.Disk; !d.Protect && d.Maximum != disk.DefaultSettings().Maximum {
		config.Warnings = append(config.Warnings, "disk.maxReadIOPS and disk.maxWriteIOPS have no effect while disk.protect is off")
	}
	for _, namespace := range config.Cluster.Eviction.Namespaces {
		if podtracker.MatchNamespace(config.SLO.Namespaces, namespace) {
			config.Warnings = append(config.Warnings, fmt.Sprintf("the namespace %s is in both slo.namespaces and eviction.namespaces, "+
				"so an agent's token can evict its services, and any pod there can stop BE work: keep services and BE pods in different namespaces", namespace))
		}
	}
	return config, nil
}

// validate checks keys against each other. Name says what the file calls a key, and where.
func (c *Config) validate(name func(key string) string) error {
	least, most := c.CPU.Policy.MinQuota, c.CPU.Policy.MaxQuota
	if least.Fixed > most.Fixed && most.Fixed > 0 || least.Share > most.Share && most.Share > 0 {
		return fmt.Errorf("%s is %v, above %s at %v: lower the one or raise the other", name("cpu.minQuota"), least, name("cpu.maxQuota"), most)
	}
	node := usualNode
	if most.Fixed > 0 { // A share is least on the smallest node. The default one gives way to any maximum.
		node = units.Core
	}
	if least != cpu.DefaultSettings().Policy.MinQuota && least.On(node) > most.On(node) {
		return fmt.Errorf("%s is %v, above %s at %v on a node of %v: lower the one, raise the other, or give both in one unit",
			name("cpu.minQuota"), least, name("cpu.maxQuota"), most, node)
	}
	l := c.CPU.Policy.Ladder
	if l.GrowAbove >= 1 {
		return fmt.Errorf("%s is 1, which takes a latency of 0, so BE work would never recover from a cut: lower it", name("feedback.growAbove"))
	}
	rungs := []struct {
		key   string
		slack stats.Slack
	}{{"disableBelow", l.DisableBelow}, {"resetBelow", l.ResetBelow}, {"shrinkBelow", l.ShrinkBelow}, {"growAbove", l.GrowAbove}}
	for i, upper := range rungs[1:] {
		if lower := rungs[i]; lower.slack > upper.slack {
			return fmt.Errorf("%s is %v, above %s at %v: lower the one or raise the other",
				name("feedback."+lower.key), lower.slack, name("feedback."+upper.key), upper.slack)
		}
	}
	if c.Cluster.BatchMemory && !c.Memory.Protect {
		return fmt.Errorf("%s needs %s: nothing else would take the memory back for a service", name("cluster.batchMemory"), name("memory.protect"))
	}
	if q := c.SLO.PromQL; (q.URL == "") != (q.Query == "") || (q.URL == "") != (q.Target == 0) {
		return fmt.Errorf("%s, %s and %s go together: set all three, or none", name("promql.url"), name("promql.query"), name("promql.target"))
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
