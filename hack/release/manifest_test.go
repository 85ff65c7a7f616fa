package release

import (
	"errors"
	"os"
	"path/filepath"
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
