package config

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const hyperpilotFile = `{
	"ctlloc" : "out", "mode" : "k8s", "write_metrics": true,
	"blkio_controller": {"block_dev": "8:0", "disabled": true},
	"net_controller": {"iface_ext": "eth0", "period": 9},
	"quota_controller": {
		"disabled": false, "period": 1.5, "min_shares": 4, "write_metrics": true,
		"min_be_quota": 0.07, "max_be_quota": "0.55",
		"load_threshold_grow": 45.5, "load_threshold_shrink": 72.0,
		"BE_growth_ratio": 0.25, "BE_shrink_ratio": 2,
		"slack_threshold_grow": 0.45, "slack_threshold_shrink": 0.15,
		"slack_threshold_reset": -0.05, "slack_threshold_disable": -0.75
	}
}`

func TestHyperpilotsKeysHaveEquals(t *testing.T) {
	for theirs, ours := range map[string]string{
		hyperpilotFile: `
cpu: {interval: 1500ms, minQuota: 7%, maxQuota: 55%, growBelow: 45.5%, targetUtilization: 72%}
feedback: {growthRatio: 0.25, shrinkRatio: 2,
  growAbove: 0.45, shrinkBelow: 0.15, resetBelow: -0.05, disableBelow: -0.75}`,
		`{"quota_controller": {"disabled": true}, "mode": "k8s"}`:       "mode: observe",
		`{"mode": "suppress", "quota_controller": {"disabled": false}}`: "mode: suppress",
		`{"quota_controller": {"load_threshold_shrink": 130}}`:          "cpu.targetUtilization: 100%",
		"quota_controller: {period: 3}\nslo: {namespaces: [shop]}":      "cpu.interval: 3s\nslo.namespaces: [shop]",
	} {
		if got, want := parse(t, theirs), parse(t, ours); got.String() != want.String() {
			t.Errorf("%s differs from %s in %v", theirs, ours, got.changesFrom(&want))
		}
	}
}

func TestOneWarningListsTheKeysWithoutEffect(t *testing.T) {
	want := []string{
		"these keys of Hyperpilot's be-controller have no effect: ctlloc, mode, write_metrics, " +
			"net_controller, quota_controller.min_shares, quota_controller.write_metrics",
		"an agent ignores blkio_controller: to adopt it, " +
			"put the section disk that `gleaner config check` prints in its place",
	}
	if got := parse(t, hyperpilotFile).Warnings; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := parse(t, "quota_controller: {period: 2}").Warnings; got != nil {
		t.Errorf("got %q", got)
	}
}

func TestErrorsUseHyperpilotsNames(t *testing.T) {
	for text, want := range map[string]string{
		"quota_controller: {perod: 2}":                   "did you mean quota_controller.period?",
		"slack_threshold_grow: 0.2":                      "did you mean quota_controller.slack_threshold_grow?",
		"quota_controller: 2":                            `such as "period: 1"`,
		"quota_controller: {period: 0}":                  "use 0.1 to 60, in seconds",
		"quota_controller: {max_be_quota: 95}":           "as a fraction of the node",
		"quota_controller: {load_threshold_shrink: 0.8}": "not a load in percent",
		"quota_controller: {disabled: perhaps}":          "neither true nor false",
		"quota_controller: {min_be_quota: 1}": "quota_controller.min_be_quota (line 1) is 100%, " +
			"above cpu.maxQuota",
		"cpu.interval: 1s\nquota_controller: {period: 2}": "line 2: quota_controller.period: " +
			"cpu.interval (line 1) sets the same",
		"quota_controller: {disabled: true}\nmode: enforce": "line 2: mode: quota_controller.disabled (line 1) sets the same",
		"mode: obsrve\nquota_controller: {period: 2}":       `"obsrve" is not a mode`,
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestTheDocsMapEveryKeyOfHyperpilots(t *testing.T) {
	page, err := os.ReadFile("../../docs/be-controller.md")
	must(t, err)
	var documented, real []string
	tableRow := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| `([\\w.]+)` \\|")
	for _, row := range tableRow.FindAllStringSubmatch(string(page), -1) {
		documented = append(documented, "quota_controller."+row[1]+" "+row[2])
	}
	for _, k := range new(Default()).allKeys() {
		if k.AliasOf != "" {
			real = append(real, k.Name+" "+k.AliasOf)
		}
	}
	slices.Sort(documented)
	slices.Sort(real)
	if !slices.Equal(documented, real) {
		t.Errorf("the page has\n%q\nand the code\n%q", documented, real)
	}
}
