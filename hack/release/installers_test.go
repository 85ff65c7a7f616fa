package release

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestTheChartServesAsASubchart(t *testing.T) {
	parent := t.TempDir()
	source, err := filepath.Abs(chart)
	must(t, err)
	description := `{apiVersion: v2, name: platform, version: 3.0.0, appVersion: "3",
dependencies: [{name: gleaner, version: "*", repository: "file://` + source + `",
  alias: colocation, condition: colocation.enabled}]}`
	must(t, os.WriteFile(filepath.Join(parent, "Chart.yaml"), []byte(description), 0o644))
	_, err = Helm(t.Context(), "dependency", "update", "--skip-refresh", parent)
	must(t, err)
	asSubchart := func(enabled string) string {
		values := "global: {imageRegistry: example.com}\ncolocation:\n  enabled: " + enabled + "\n  " +
			strings.ReplaceAll(everyObject, "\n", "\n  ")
		must(t, os.WriteFile(filepath.Join(parent, "values.yaml"), []byte(values), 0o644))
		rendered, err := Helm(t.Context(), "template", "site", parent, "--namespace=ops")
		must(t, err)
		return strings.ReplaceAll(rendered, "# Source: platform/charts/colocation/", "# Source: gleaner/")
	}
	if got := asSubchart("true"); got != render(t, everyObject) {
		t.Errorf("it renders otherwise than by itself:\n%s", got)
	}
	if got := metadataOf(t, asSubchart("false")); got != nil {
		t.Errorf("switched off, it renders %v", got)
	}
}

// `helm upgrade --reuse-values` renders today's templates with the values of the chart that is installed.
func TestTheValuesOfEachReleaseCanBeReused(t *testing.T) {
	for release, cpuRequest := range map[string]string{"0.1.0": "25m", "0.2.0": "100m"} {
		upgraded := t.TempDir()
		must(t, os.CopyFS(upgraded, os.DirFS(chart)))
		old, err := os.ReadFile("testdata/values-" + release + ".yaml")
		must(t, err)
		must(t, os.WriteFile(filepath.Join(upgraded, "values.yaml"), old, 0o644))
		for _, values := range []string{"", everyObject} {
			got, err := templateOf(t, upgraded, values, openShift)
			must(t, err)
			want := render(t, values, openShift, "--set=resources.requests.cpu="+cpuRequest)
			if withEffectiveConfig(t, got) != withEffectiveConfig(t, want) {
				t.Errorf("with %q, the values of %s render otherwise than today's:\n%s", values, release, got)
			}
		}
	}
}

// withEffectiveConfig replaces the agents' ConfigMap by what it means, whichever defaults it writes out.
func withEffectiveConfig(t *testing.T, manifest string) string {
	all := documents(manifest)
	for i, document := range all {
		if strings.Contains(document, "\n  config.yaml: |") {
			all[i] = configOf(t, document).String()
		}
	}
	return strings.Join(all, "---")
}

// Argo CD would else find the objects out of sync after each refresh.
func TestRenderingIsRepeatable(t *testing.T) {
	const values = everyObject + "commonLabels: {a: a, b: b, c: c}\nextraVolumes: [{name: a, nfs: {}}, {name: b, csi: {}}]"
	first := render(t, values, openShift)
	for range 3 {
		if render(t, values, openShift, "--is-upgrade") != first {
			t.Fatal("two renderings differ")
		}
	}
}

func TestSyncWavesPutThePolicyFirstAndTheAgentsLast(t *testing.T) {
	order := map[string]int{}
	for _, object := range metadataOf(t, render(t, everyObject, openShift)) {
		wave, err := strconv.Atoi(cmp.Or(object.Annotations["argocd.argoproj.io/sync-wave"], "0"))
		must(t, err)
		order[object.Kind+"/"+object.Name] = wave
		if wave < 0 && object.Annotations["argocd.argoproj.io/sync-options"] != "PruneLast=true" {
			t.Errorf("with nodeWrites switched off, the %s would go before the permission", object.Kind)
		}
	}
	policy := max(order["ValidatingAdmissionPolicy/gleaner"], order["ValidatingAdmissionPolicyBinding/gleaner"])
	if policy >= order["ClusterRole/gleaner"] {
		t.Errorf("the permission does not wait for the policy: %v", order)
	}
	for object, wave := range order {
		if object != "DaemonSet/gleaner" && wave >= order["DaemonSet/gleaner"] {
			t.Errorf("%s does not outlast the agents", object)
		}
	}
}
