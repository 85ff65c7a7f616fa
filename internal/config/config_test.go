package config

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"gleaner.dev/gleaner/internal/cluster"
	"gleaner.dev/gleaner/internal/resource/cpu"
	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/internal/resource/disk"
	"gleaner.dev/gleaner/internal/resource/memory"
	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/internal/slo"
	"gleaner.dev/gleaner/internal/verdict"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/units"
)

const everyKey = `mode: Observe
bestEffort:
  selectors: ["tier in (batch, ci),!critical", team=data]
  namespaces: &spaces [ci]
  priorityClasses: *spaces
  qosBestEffort: yes
  excludeNamespaces: []
  excludeSelectors: []
cpu:
  interval: 500 ms
  targetUtilization: 82.5 %
  minQuota: 100m
  maxQuota: 1.5
  period: 20ms
  admissionDelay: 0
  idlePriority: false
  mixedGuard: off
  growBelow: 60%
memory: {protect: true, headroom: 1.5 GiB}
slo: {namespaces: ["*"], interval: 2s, timeout: 3s}
promql: {url: "http://prometheus:9090", query: 'max(p99{app="shop"})', target: 50ms,
  interval: 1m, tokenFile: /token, clusterWide: true}
feedback: {growAbove: 0.4, shrinkBelow: "0.1", resetBelow: 0, disableBelow: -1,
  hysteresis: 0, growthRatio: 1, shrinkRatio: 2, maxPressure: off}
cluster: {nodeLabel: false, batchCPU: true, batchMemory: true, events: false}
eviction: {namespaces: [ci], afterViolation: 5s, afterStarvation: 1h, cooldown: 10s}
stats: {containerInterval: 1m, hpContainers: true}
`

func cpuOf(c Config) cpu.Settings       { return *setting.Find[*cpu.Settings](c.Parts) }
func memoryOf(c Config) memory.Settings { return *setting.Find[*memory.Settings](c.Parts) }
func diskOf(c Config) disk.Settings     { return *setting.Find[*disk.Settings](c.Parts) }

func parse(t *testing.T, text string) Config {
	t.Helper()
	c, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, text)
	}
	return c
}

func TestAFileThatSetsNothingGivesTheDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "---\n", "{}", "cpu:\nmode:\n", "\ufeffmode: enforce\r\n---\r\n"} {
		want := Default()
		want.Blank = !strings.ContainsAny(text, "{:")
		if got := parse(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got\n%s", text, &got)
		}
	}
}

func TestTheManifestHoldsTheDefaults(t *testing.T) {
	manifest, err := os.ReadFile("../../deploy/daemonset.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var object struct{ Data map[string]string }
	for decoder := yaml.NewDecoder(bytes.NewReader(manifest)); object.Data["config.yaml"] == ""; {
		if err := decoder.Decode(&object); err != nil {
			t.Fatalf("no ConfigMap with a config.yaml: %v", err)
		}
	}
	if got, want := parse(t, object.Data["config.yaml"]), Default(); got.String() != want.String() {
		t.Errorf("got\n%s\nwant\n%s", &got, &want)
	}
}

func TestHeadroomAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]string{
		"auto": "auto", "Auto": "auto", "10%": "10%", "7.5 %": "7.5%", "2Gi": "2Gi", "2 GiB": "2Gi", "1.5Gi": "1536Mi",
		"500M": "500M", "1GB": "1000M", "20000Ki": "20.48M",
		"10": "with its unit", "2147483648": "with its unit", "500m": "with its unit", "2gi": "with its unit",
		"1Mi": "at least 16Mi", "-1Gi": "at least 16Mi",
		"9999999Ti": "is not auto", "0%": "out of range", "85%": "the share to keep free",
	} {
		c, err := Parse([]byte("memory: {headroom: " + text + "}"))
		got := c.Flat()["memory.headroom"]
		readsBack := err == nil && got == want && memoryOf(parse(t, c.String())) == memoryOf(c)
		refused := err != nil && strings.Contains(want, " ") && strings.Contains(err.Error(), want)
		if !readsBack && !refused {
			t.Errorf("%s gives %q and %v, not %q", text, got, err, want)
		}
	}
	_, err := Parse([]byte("{memory: {protect: false}, cluster: {batchMemory: true}}"))
	if err == nil ||
		!strings.Contains(err.Error(), "memory.protect") {
		t.Errorf("an offer with no protection gives %v", err)
	}
}

func TestEveryKeyIsRead(t *testing.T) {
	got := parse(t, everyKey)
	want := cpu.Settings{HPUsage: true, Policy: policy.Settings{
		Target: 82.5, MinQuota: units.Amount{Fixed: 100}, MaxQuota: units.Amount{Fixed: 1500}, Period: 20_000,
		GrowBelow: 60, GrowthRatio: 1, ShrinkRatio: 2,
	}}
	wantLoop := controller.Settings{
		Mode: controller.Observe, Interval: 500 * time.Millisecond, StatsInterval: time.Minute,
		Thresholds: verdict.Thresholds{GrowAbove: 0.4, ShrinkBelow: 0.1, DisableBelow: -1},
	}
	if cpuOf(got) != want || got.Loop != wantLoop {
		t.Errorf("got %+v and %+v, want %+v", got.Loop, cpuOf(got), want)
	}
	wantSLO := slo.Settings{
		Namespaces: []string{"*"},
		Interval:   2 * time.Second,
		Timeout:    3 * time.Second,
		PromQL: slo.PromQL{
			URL:         "http://prometheus:9090",
			Query:       `max(p99{app="shop"})`,
			TokenFile:   "/token",
			Target:      50 * time.Millisecond,
			Interval:    time.Minute,
			ClusterWide: true,
		},
	}
	wantCluster := cluster.Settings{BatchCPU: true, BatchMemory: true, Eviction: cluster.Eviction{
		Namespaces: []string{"ci"}, AfterViolation: 5 * time.Second, AfterStarvation: time.Hour, Cooldown: 10 * time.Second,
	}}
	if !reflect.DeepEqual(got.SLO, wantSLO) || !reflect.DeepEqual(got.Cluster, wantCluster) {
		t.Errorf("got %+v and %+v", got.SLO, got.Cluster)
	}
	if text := got.String(); !strings.Contains(text, `bestEffort:
  selectors: ["!critical,tier in (batch,ci)", "team=data"]
  namespaces: ["ci"]
  priorityClasses: ["ci"]
  qosBestEffort: true
  excludeNamespaces: []
  excludeSelectors: []
`) {
		t.Errorf("got\n%s", text)
	}
}

func TestSpellingsOfOneAmount(t *testing.T) {
	for _, text := range []string{"1.5", "1500m", `"1.50"`, "1.5E+00", "15e-1"} {
		if got := cpuOf(parse(t, "cpu.maxQuota: "+text)).Policy.MaxQuota; got != (units.Amount{Fixed: 1500}) {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestSoundQuotasInMixedUnitsLoad(t *testing.T) {
	for text, warnings := range map[string]int{
		"{minQuota: 250m, maxQuota: 10%}": 0, "{minQuota: 1}": 0, "{minQuota: 5000m}": 0, "{maxQuota: 20m}": 0,
		"{minQuota: 10%, maxQuota: 4}": 0, "{maxQuota: 50000m}": 0, "{maxQuota: 50}": 1,
	} {
		if got := parse(t, "cpu: "+text).Warnings; len(got) != warnings {
			t.Errorf("%s: the warnings are %q", text, got)
		}
	}
}

func TestErrorsNameTheLineTheValueAndTheFix(t *testing.T) {
	for text, want := range map[string]string{
		"mode: fast":                         `line 1: mode: "fast" is not a mode: use enforce`,
		"```yaml\nmode: enforce":             "found character that cannot start",
		"slo:\n  namespaces: [*all]":         "an unquoted *",
		"slo:\n  namespaces: [*]":            "an unquoted *",
		"mode: [enforce]":                    "expected one value, such as enforce",
		"mode: enforce\nmode: observe":       "line 2: mode is already set on line 1",
		"mode: enforce\n---\nmode: observe":  "line 3 is in a second YAML document",
		"cpu:\n  intervall: 1s":              `line 2: unknown key "cpu.intervall": did you mean cpu.interval?`,
		"minQuota: 5%":                       "did you mean cpu.minQuota?",
		"cpu: 5":                             `expected keys with values, such as "interval: 1s"`,
		"cpu:\n\tinterval: 1s":               "neither YAML nor JSON. Look for tabs",
		"cpu: {interval: 1}":                 `"1" is not a duration with a unit`,
		"cpu: {interval: 1 0s}":              `"1 0s" is not a duration with a unit`,
		"cpu: {interval: 10ms}":              "10ms is out of range: use 100ms to 1m",
		"cpu: {period: 2s}":                  "2s is out of range: use 1ms to 1s",
		"cpu: {targetUtilization: 0.9}":      `"0.9" is not a percentage with its sign`,
		"cpu: {targetUtilization: 101%}":     "101% is out of range",
		"cpu: {targetUtilization: NaN%}":     "NaN% is out of range",
		"cpu: {minQuota: 100M}":              `"100M" is neither a share of the node`,
		"cpu:\n  maxQuota: 1,5":              `"1,5" is neither a share of the node`,
		"cpu: {maxQuota: 1e99}":              `"1e99" is neither a share of the node`,
		"cpu: {maxQuota: 1e19}":              `"1e19" is neither a share of the node`,
		"cpu: {minQuota: 0}":                 "CPUs above 0",
		"cpu: {minQuota: 96%}":               "cpu.minQuota (line 1) is 96%, above cpu.maxQuota at 95%",
		"cpu: {minQuota: 2, maxQuota: 500m}": "is 2000m, above cpu.maxQuota (line 1) at 500m",
		"cpu: {minQuota: 1500m, maxQuota: 10%}": "cpu.minQuota (line 1) is 1500m, " +
			"above cpu.maxQuota (line 1) at 10% on a node of 8000m",
		"cpu: {minQuota: 50%, maxQuota: 100m}": "is 50%, above cpu.maxQuota (line 1) at 100m on a node of 1000m",
		"cpu: {minQuota: 5}": "line 1: cpu.minQuota: 5 could be a share of the node or CPUs: " +
			"write 5% or 5000m",
		"feedback: {growAbove: 1}":            "feedback.growAbove (line 1) is 1, which takes a latency of 0",
		"feedback: {shrinkBelow: 0.5}":        "feedback.shrinkBelow (line 1) is 0.5, above feedback.growAbove at 0.3",
		"feedback: {hysteresis: NaN}":         "NaN is out of range",
		"feedback: {growthRatio: '0,5'}":      `"0,5" is not a number`,
		"promql: {query: up}":                 "promql.url, promql.query (line 1) and promql.target go together",
		"promql: {url: 'prometheus:9090'}":    "this is not a URL",
		"promql: {url: 'http://a:b@c'}":       "may hold no user",
		"promql: {query: caf\xe9}":            "save the file as UTF-8",
		"eviction: {namespaces: ['*']}":       `"*" is a pattern`,
		"cpu: &a {period: *a}":                "line 1: cpu.period: expected one value",
		"mode: enforce\n\x00":                 "control characters are not allowed",
		"cpu: {idlePriority: maybe}":          `"maybe" is neither true nor false`,
		"bestEffort: {namespaces: ci}":        "expected a list, such as",
		"bestEffort: {namespaces: [CI]}":      `"CI" cannot be the name of a namespace`,
		"bestEffort: {priorityClasses: ['']}": `"" cannot be the name of a priority class`,
		"bestEffort: {selectors: [a: b]}":     "expected a list of plain values",
		"bestEffort: {selectors: ['a b']}":    `"a b" is not a label selector`,
		"bestEffort: {selectors: ['']}":       "would match every pod",
		// YAML reads an unquoted !name as a tag, and drops it.
		"bestEffort:\n  selectors:\n  - !critical, tier=batch": "put it in quotes",
		"bestEffort:\n  selectors:\n  - ! critical":            "put it in quotes",
		strings.Repeat("#", maxFileSize+1):                     "larger than 1 MiB",
	} {
		_, err := Parse([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "\n") {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}

func TestLoadNamesTheFile(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "bad.yaml"), []byte("mode: fast"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"bad.yaml", "missing.yaml", "."} {
		path := filepath.Join(dir, name)
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// FuzzParse checks that what is accepted is in range, and reads back the same from String.
func FuzzParse(f *testing.F) {
	for _, text := range []string{
		"", everyKey, hyperpilotFile, `{"cpu": {"maxQuota": "50%"}}`, "cpu: &a {period: *a}",
		"bestEffort.selectors: ['a notin (,b)', 'c>1']",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := Parse([]byte(text))
		if err != nil {
			return
		}
		s := cpuOf(c).Policy
		if c.Loop.Interval <= 0 || s.Period < units.MinPeriod || s.Period > units.MaxPeriod ||
			!(s.Target >= 0 && s.Target <= 100) ||
			s.MinQuota == (units.Amount{}) ||
			s.MaxQuota == (units.Amount{}) {
			t.Fatalf("accepted %+v", s)
		}
		again := parse(t, c.String())
		if cpuOf(again) != cpuOf(c) || again.Loop != c.Loop ||
			!reflect.DeepEqual(again.Flat(), c.Flat()) {
			t.Fatalf("wrote\n%s\nand read\n%s", &c, &again)
		}
	})
}

// Each release's `gleaner config check` printed one of these files, with every key that it had. Never write them anew.
func TestAConfigOfEachReleaseMeansTheSame(t *testing.T) {
	for _, name := range []string{"0.1.0", "0.2.0", "0.2.0-unprotected"} {
		path := "testdata/" + name + ".yaml"
		text, err := os.ReadFile(path)
		must(t, err)
		loaded, err := Load(path)
		must(t, err)
		now := slices.Collect(strings.Lines(loaded.String()))
		const retired = "cachedWrites"
		for line := range strings.Lines(string(text)) {
			if !slices.Contains(now, line) && !strings.Contains(line, retired) {
				t.Errorf("%s: %q is lost in\n%s", name, line, &loaded)
			}
		}
		if slices.ContainsFunc(loaded.Warnings, func(warning string) bool { return !strings.Contains(warning, retired) }) {
			t.Errorf("%s warns: %q", name, loaded.Warnings)
		}
	}
}
