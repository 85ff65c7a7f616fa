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

// chartValues are the chart's top-level values that a config file has no key for. They tell the two kinds of file apart.
var chartValues = []string{
	"affinity", "commonLabels", "config", "createNamespace", "dashboards", "enabled", "events", "extraArgs", "extraEnv", "extraVolumeMounts",
	"extraVolumes", "global", "image", "imagePullSecrets", "influx", "networkPolicy", "nodeSelector", "nodeWrites", "placement", "podAnnotations",
	"podLabels", "podMonitor", "priorityClassName", "profile", "prometheusRule", "resourceQuota", "resources", "runtimeDir", "tolerations",
	"uninstallHook", "updateStrategy",
}

// InConfigMap reads the usual key, or the only one. A file in UTF-16 is kept among the binary data.
func InConfigMap(object *corev1.ConfigMap) (Config, error) {
	files := map[string][]byte{}
	maps.Copy(files, object.BinaryData)
	for key, text := range object.Data {
		files[key] = []byte(text)
	}
	keys, key := slices.Sorted(maps.Keys(files)), mapKey
	if len(keys) == 1 {
		key = keys[0]
	} else if !slices.Contains(keys, key) {
		return Config{}, fmt.Errorf("it has no %s, but %v", key, keys)
	}
	return Parse(files[key])
}

// Unwrap reads a config wherever people keep one: by itself, in a manifest with its ConfigMap, or in the
// values of the chart, or of a chart that has it as the subchart "gleaner".
func Unwrap(from io.Reader) (Config, error) {
	text, err := io.ReadAll(io.LimitReader(from, maxFileSize+1))
	if err != nil {
		return Config{}, err
	}
	documents, err := decodeAll(text)
	if err != nil {
		return Config{}, err
	}
	var objects []*yaml.Node
	for _, document := range documents {
		if root := document.Content[0]; child(root, "kind").Value == "List" {
			objects = append(objects, child(root, "items").Content...)
		} else if child(root, "kind").Value != "" {
			objects = append(objects, root)
		}
	}
	if len(objects) > 0 {
		return inManifest(objects)
	}
	root, err := only(documents)
	if err != nil {
		return Config{}, err
	} else if root == nil {
		return fromYAML(nil)
	}
	if subchart := child(root, "gleaner"); subchart.Kind == yaml.MappingNode {
		return inValues(subchart)
	} else if slices.ContainsFunc(chartValues, func(key string) bool { return !child(root, key).IsZero() }) || !child(child(root, "promql"), "tokenSecret").IsZero() {
		return inValues(root)
	}
	return fromYAML(root)
}

// child returns a zero node if there is no such key.
func child(node *yaml.Node, key string) *yaml.Node {
	node = setting.Resolve(node)
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return setting.Resolve(node.Content[i+1])
		}
	}
	return &yaml.Node{}
}

func inValues(values *yaml.Node) (Config, error) {
	keys := new(Default()).Keys()
	for i := 0; i < len(values.Content); i += 2 {
		name := values.Content[i]
		_, isKey := lookUp(keys, name.Value)
		_, isSection := firstIn(keys, name.Value+".")
		switch {
		case name.Value == "promql" || slices.Contains(chartValues, name.Value):
		case isKey || isSection:
			return Config{}, fmt.Errorf("line %d: this file has values of the chart, and there %s belongs under config", name.Line, name.Value)
		default:
			return Config{}, fmt.Errorf("line %d: this file has values of the chart, and %.100q is none", name.Line, name.Value)
		}
	}
	if section := child(values, "config"); !section.IsZero() {
		return fromYAML(section)
	}
	return Default(), nil
}

// inManifest takes the ConfigMap that has the usual key, or else the only one.
func inManifest(objects []*yaml.Node) (Config, error) {
	found := slices.DeleteFunc(objects, func(object *yaml.Node) bool { return child(object, "kind").Value != "ConfigMap" })
	if len(found) == 0 {
		return Config{}, errors.New(`this is a manifest, but none of its objects has "kind: ConfigMap"`)
	} else if len(found) > 1 {
		found = slices.DeleteFunc(found, func(object *yaml.Node) bool {
			return child(child(object, "data"), mapKey).IsZero() || !strings.Contains(child(child(object, "metadata"), "name").Value, "gleaner")
		})
	}
	if len(found) != 1 {
		return Config{}, errors.New("it is not clear which of this manifest's ConfigMaps is Gleaner's: give that one alone")
	}
	object := corev1.ConfigMap{Data: map[string]string{}, BinaryData: map[string][]byte{}}
	for pair := range slices.Chunk(child(found[0], "data").Content, 2) {
		text := setting.Resolve(pair[len(pair)-1])
		if text.Kind != yaml.ScalarNode {
			return Config{}, fmt.Errorf(`line %d: a ConfigMap holds text: write "%s: |" before the config`, pair[0].Line, mapKey)
		}
		if object.Data[pair[0].Value] = text.Value; text.Style == yaml.LiteralStyle { // So that an error names the manifest's line.
			object.Data[pair[0].Value] = strings.Repeat("\n", text.Line) + text.Value
		}
	}
	for pair := range slices.Chunk(child(found[0], "binaryData").Content, 2) {
		var err error
		if object.BinaryData[pair[0].Value], err = base64.StdEncoding.DecodeString(pair[len(pair)-1].Value); err != nil {
			return Config{}, fmt.Errorf("line %d: %w", pair[0].Line, err)
		}
	}
	config, err := InConfigMap(&object)
	if err != nil {
		return Config{}, fmt.Errorf("the ConfigMap: %w", err)
	}
	return config, nil
}
