package release

import (
	"os"
	"testing"
)

const chart = "../../deploy/chart"

func TestTheManifestIsWhatTheChartRenders(t *testing.T) {
	want, err := Manifest(t.Context(), chart)
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile("../../deploy/daemonset.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if string(got) != want {
		t.Error("deploy/daemonset.yaml is not what deploy/chart renders: change the chart, and run `make manifest`")
	}
}
