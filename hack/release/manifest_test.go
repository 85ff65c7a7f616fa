package release

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const chart = "../../deploy/chart"

func TestGeneratedFilesAreFresh(t *testing.T) {
	root := t.TempDir()
	folders := []string{"deploy", "docs/reference"}
	for _, folder := range folders {
		must(t, os.CopyFS(filepath.Join(root, folder), os.DirFS("../../"+folder)))
	}
	must(t, Generate(t.Context(), root))
	for _, name := range []string{
		"deploy/chart/values.schema.json", "deploy/daemonset.yaml", "deploy/placement.yaml", "deploy/restore.yaml",
		"docs/reference/config.md", "docs/reference/helm.md",
	} {
		want, wantErr := os.ReadFile(filepath.Join(root, name))
		got, err := os.ReadFile("../../" + name)
		must(t, errors.Join(wantErr, err))
		if string(got) != string(want) {
			t.Errorf("%s is stale: change the chart or the key's declaration, and run `make manifest`", name)
		}
	}
}

func TestTheRestorePolicyFollowsTheChart(t *testing.T) {
	const restore = "kind: ValidatingAdmissionPolicy\nspec:\n  stale: 1\n---\n" +
		"kind: ValidatingAdmissionPolicyBinding\nspec:\n  stale: 1\n"
	got, err := withChartsPolicy(t.Context(), restore, chart)
	must(t, err)
	for _, want := range []string{
		"== 'system:serviceaccount:gleaner-restore:gleaner-restore'", "policyName: gleaner-restore\n", "validations:",
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "stale") {
			t.Errorf("want %q and nothing stale in:\n%s", want, got)
		}
	}
}

func TestTheDocumentedSedGivesWhatTheChartRendersForTheBetaPolicy(t *testing.T) {
	want, wantErr := manifest(t.Context(), chart, []string{
		"--set=placement.enabled=true", newestKubernetes,
		"--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy",
	})
	got, gotErr := output(exec.CommandContext(t.Context(), "sed", ToBetaPolicy, "../../deploy/placement.yaml"))
	page, pageErr := os.ReadFile("../../docs/placement.md")
	if err := errors.Join(wantErr, gotErr, pageErr); err != nil {
		t.Fatal(err)
	}
	if got != placementHeader+want {
		t.Errorf("sed gives:\n%s", got)
	}
	if !strings.Contains(string(page), "sed '"+ToBetaPolicy+"'") {
		t.Errorf("docs/placement.md lacks the script %s", ToBetaPolicy)
	}
}
