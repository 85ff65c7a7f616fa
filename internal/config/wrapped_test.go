package config

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
)

func TestAConfigIsFoundWhereverItIsKept(t *testing.T) {
	const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: gleaner}\n" +
		"data:\n  config.yaml: |\n    # ours\n    mode: %[1]s\n"
	for name, c := range map[string]struct{ text, line string }{
		"by itself":   {"# ours\nmode: %s", "line 2"},
		"a ConfigMap": {configMap, "line 7"},
		"a manifest": {"kind: ConfigMap\nmetadata: {name: other}\ndata: {config.yaml: '?'}\n---\n" + configMap +
			"---\nkind: DaemonSet\n", "line 11"},
		"a list":     {`{"kind":"List","items":[{"kind":"ConfigMap","data":{"any.yaml":"mode: %s"}}]}`, "line 1"},
		"values":     {"image: {tag: v1}\npromql: {tokenSecret: {name: a}}\nconfig:\n  mode: %s", "line 4"},
		"a subchart": {"other: {mode: 1}\ngleaner:\n  config: {mode: %s}", "line 3"},
		"an alias":   {"global:\n  a: &a {mode: %s}\nconfig: *a", "line 2"},
	} {
		if got, err := Unwrap(strings.NewReader(fmt.Sprintf(c.text, "suppress"))); err != nil || got.Loop.Mode != "suppress" {
			t.Errorf("%s: got %s and %v", name, got.Loop.Mode, err)
		}
		_, err := Unwrap(strings.NewReader(fmt.Sprintf(c.text, "fast")))
		if err == nil ||
			!strings.Contains(err.Error(), c.line+": mode") {
			t.Errorf("%s: got %v, want %s", name, err, c.line)
		}
	}
	for text, want := range map[string]string{
		"image: {tag: v1}": "<nil>",
		"config:":          "<nil>",
		"image: {}\ncpu: {maxQuota: 5%}": "line 2: this file has values of the chart, " +
			"and there cpu belongs under config",
		"kind: DaemonSet":                       `none of its objects has "kind: ConfigMap"`,
		"kind: ConfigMap\n---\nkind: ConfigMap": "not clear which",
		"image: {}\nconfg: {mode: observe}": `line 2: this file has values of the chart, ` +
			`which has no value "confg"`,
		"kind: ConfigMap\ndata: {config.yaml: {a: b}}": `write "config.yaml: |"`,
		"kind: ConfigMap\nbinaryData: {a: e30=}":       "<nil>",
		"mode: observe\n---\nmode: enforce":            "a second YAML document",
		"mdoe: observe":                                "did you mean mode",
	} {
		if _, err := Unwrap(strings.NewReader(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestEachValueOfTheChartTellsAValuesFile(t *testing.T) {
	text, err := os.ReadFile("../../deploy/chart/values.schema.json")
	var schema struct{ Properties map[string]yaml.Node }
	if err != nil || yaml.Unmarshal(text, &schema) != nil || len(schema.Properties) == 0 {
		t.Fatalf("the schema has no values: %v", err)
	}
	for value := range schema.Properties {
		if _, err := Unwrap(strings.NewReader(value + ": {}")); err != nil {
			t.Errorf("add %s to chartValues: %v", value, err)
		}
	}
	for text, isValues := range map[string]bool{
		"promql: {tokenSecret: {name: a}}": true, "promql: {tokenSecrets: a}": false,
	} {
		if _, err := Unwrap(strings.NewReader(text)); (err == nil) != isValues {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestWhichKeyOfAConfigMapIsRead(t *testing.T) {
	for want, object := range map[string]corev1.ConfigMap{
		"[usual] <nil>": {Data: map[string]string{"notes": "?", "config.yaml": "bestEffort.namespaces: [usual]"}},
		"[only] <nil>":  {BinaryData: map[string][]byte{"config.json": []byte("bestEffort.namespaces: [only]")}},
		"[] it has no key config.yaml, but only [a b]: put the config under that key": {
			Data: map[string]string{"a": "", "b": ""},
		},
	} {
		if found, err := InConfigMap(&object); fmt.Sprint(found.Rules.Namespaces, " ", err) != want {
			t.Errorf("got %v and %v, want %s", found.Rules.Namespaces, err, want)
		}
	}
}

func TestNamespacePatterns(t *testing.T) {
	c, err := Parse([]byte(`bestEffort: {namespaces: [ci-*, "*-batch", data], excludeNamespaces: [ci-*-prod]}`))
	if err != nil {
		t.Fatal(err)
	}
	for namespace, want := range map[string]podtracker.Class{
		"ci-7": "BE", "ci": "HP", "my-ci-7": "HP", "a-batch": "BE", "data": "BE", "data-2": "HP", "ci-7-prod": "HP",
	} {
		pod := &corev1.Pod{}
		pod.Namespace = namespace
		if c.Rules.Describe(pod).Class != want {
			t.Errorf("a pod in %s is not %s", namespace, want)
		}
	}
	for text, want := range map[string]string{
		`bestEffort.namespaces: ["**"]`:    "would match every pod",
		`bestEffort.namespaces: ["ci-.*"]`: "* for any text",
		`slo.namespaces: ["ci-?"]`:         "* for any text",
		`eviction.namespaces: [ci-*]`:      "list each namespace",
	} {
		if _, err := Parse([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestWhatIsValidButHardlyMeantGetsAWarning(t *testing.T) {
	const query = `promql: {url: "http://p.invalid", query: up, target: %s}`
	for text, want := range map[string]string{
		`{slo.namespaces: [shop, team-*], eviction.namespaces: [ci, team-a]}`: "[the namespace team-a is in both",
		`{slo.namespaces: [shop], eviction.namespaces: [ci]}`:                 "[]",
		fmt.Sprintf(query, "50m"): "[promql.target is 50m, which is 50 minutes: " +
			"write 50ms, or 3000s",
		fmt.Sprintf(query, "50ms"): "[]",
	} {
		if c, err := Parse([]byte(text)); err != nil || !strings.HasPrefix(fmt.Sprint(c.Warnings), want) {
			t.Errorf("%s: got %q and %v, want %s", text, c.Warnings, err, want)
		}
	}
}
