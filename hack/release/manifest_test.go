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

func TestTheManifestsAreWhatTheChartRenders(t *testing.T) {
	dir := t.TempDir()
	names, err := WriteManifests(t.Context(), chart, dir)
	if err != nil || len(names) != 2 {
		t.Fatal(names, err)
	}
	for _, name := range names {
		want, wantErr := os.ReadFile(filepath.Join(dir, name))
		got, err := os.ReadFile("../../deploy/" + name)
		if err = errors.Join(wantErr, err); err != nil {
			t.Fatal(err)
		}
		if string(got) != string(want) {
			t.Errorf("deploy/%s is not what deploy/chart renders: change the chart, and run `make manifest`", name)
		}
	}
}

func TestTheDocumentedSedGivesWhatTheChartRendersForTheBetaPolicy(t *testing.T) {
	want, wantErr := manifest(t.Context(), chart, []string{"--set=placement.enabled=true", newestKubernetes, "--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy"})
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
