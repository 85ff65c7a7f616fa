package config

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/internal/setting"
)

// mapKey is the file's name in the agents' ConfigMap.
const mapKey = "config.yaml"

// chartValues are the chart's top-level values that are no section of a config. They tell the two kinds of file apart.
var chartValues = []string{
	"affinity", "commonLabels", "config", "createNamespace", "dashboards", "enabled", "events", "extraArgs", "extraEnv",
	"extraVolumeMounts", "extraVolumes", "global", "image", "imagePullSecrets", "influx", "networkPolicy",
	"nodeSelector", "nodeWrites", "placement", "podAnnotations", "podLabels", "podMonitor", "priorityClassName",
	"profile", "prometheusRule", "resourceQuota", "resources", "runtimeDir", "tolerations", "uninstallHook",
	"updateStrategy",
}

// InConfigMap reads the usual key, or the only one. A file in UTF-16 is kept among the binary data.
func InConfigMap(object *corev1.ConfigMap) (Config, error) {
	files := map[string][]byte{}
	maps.Copy(files, object.BinaryData)
	for key, text := range object.Data {
		files[key] = []byte(text)
	}
	keys := slices.Sorted(maps.Keys(files))
	switch {
	case len(keys) == 1:
		return Parse(files[keys[0]])
	case slices.Contains(keys, mapKey):
		return Parse(files[mapKey])
	}
	return Config{}, fmt.Errorf("it has no key %s, but only %v: put the config under that key", mapKey, keys)
}

// Unwrap reads a config wherever people keep one: by itself, in a manifest with its ConfigMap, or in the
// values of the chart, or of a chart that has it as the subchart "gleaner".
func Unwrap(from io.Reader) (Config, error) {
	text, err := io.ReadAll(io.LimitReader(from, maxFileSize+1))
	if err != nil {
		return Config{}, err
	}
	roots, err := decode(text)
	if err != nil {
		return Config{}, err
	}
	var objects []*yaml.Node
	for _, root := range roots {
		if kind := child(root, "kind").Value; kind == "List" {
			objects = append(objects, child(root, "items").Content...)
		} else if kind != "" {
			objects = append(objects, root)
		}
	}
	switch {
	case len(objects) > 0:
		return inManifest(objects)
	case len(roots) == 1 && child(roots[0], "gleaner").Kind == yaml.MappingNode:
		return inValues(child(roots[0], "gleaner"))
	case len(roots) == 1 && isValues(roots[0]):
		return inValues(roots[0])
	}
	return fromYAML(roots...)
}

// child follows a path of keys. It returns a zero node if one is missing.
func child(node *yaml.Node, path ...string) *yaml.Node {
	if len(path) == 0 {
		return node
	}
	for name, value := range pairs(setting.Resolve(node)) {
		if name.Value == path[0] {
			return child(value, path[1:]...)
		}
	}
	return &yaml.Node{}
}

func isValues(root *yaml.Node) bool {
	has := func(key string) bool { return !child(root, key).IsZero() }
	return slices.ContainsFunc(chartValues, has) || !child(root, "promql", "tokenSecret").IsZero()
}

func inValues(values *yaml.Node) (Config, error) {
	keys := new(Default()).Keys()
	for name := range pairs(values) {
		if name.Value == "promql" || slices.Contains(chartValues, name.Value) {
			continue
		}
		problem := fmt.Sprintf("which has no value %.100q: docs/reference/helm.md lists them", name.Value)
		if slices.ContainsFunc(keys, func(key setting.Key) bool { return sectionOf(key) == name.Value }) {
			problem = "and there " + name.Value + " belongs under config"
		}
		return Config{}, fmt.Errorf("line %d: this file has values of the chart, %s", name.Line, problem)
	}
	if section := child(values, "config"); !section.IsZero() {
		return fromYAML(section)
	}
	return Default(), nil
}

// inManifest takes the only ConfigMap, or else the one that has the usual key and Gleaner's name.
func inManifest(objects []*yaml.Node) (Config, error) {
	found := slices.DeleteFunc(objects, func(o *yaml.Node) bool { return child(o, "kind").Value != "ConfigMap" })
	if len(found) == 0 {
		return Config{}, errors.New(`this is a manifest, but none of its objects has "kind: ConfigMap"`)
	}
	if len(found) > 1 {
		found = slices.DeleteFunc(found, func(object *yaml.Node) bool {
			named := strings.Contains(child(object, "metadata", "name").Value, "gleaner")
			return !named || child(object, "data", mapKey).IsZero()
		})
	}
	if len(found) != 1 {
		return Config{}, errors.New("it is not clear which of this manifest's ConfigMaps is Gleaner's: " +
			"give that one alone")
	}
	object, err := configMapOf(found[0])
	if err != nil {
		return Config{}, err
	}
	config, err := InConfigMap(object)
	if err != nil {
		return Config{}, fmt.Errorf("the ConfigMap: %w", err)
	}
	return config, nil
}

func configMapOf(node *yaml.Node) (*corev1.ConfigMap, error) {
	object := &corev1.ConfigMap{Data: map[string]string{}, BinaryData: map[string][]byte{}}
	for name, text := range pairs(child(node, "data")) {
		if text.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf(`line %d: a ConfigMap holds text: write "%s: |" before the config`,
				name.Line, mapKey)
		}
		object.Data[name.Value] = text.Value
		if text.Style == yaml.LiteralStyle { // So that an error names the manifest's line.
			object.Data[name.Value] = strings.Repeat("\n", text.Line) + text.Value
		}
	}
	for name, encoded := range pairs(child(node, "binaryData")) {
		file, err := base64.StdEncoding.DecodeString(encoded.Value)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", name.Line, err)
		}
		object.BinaryData[name.Value] = file
	}
	return object, nil
}
