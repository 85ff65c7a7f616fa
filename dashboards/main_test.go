package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func TestCommittedDashboardsAreCurrent(t *testing.T) {
	fresh := t.TempDir()
	if err := write(fresh); err != nil {
		t.Fatal(err)
	}
	for _, folder := range []string{fresh, output} {
		files, err := os.ReadDir(folder)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			want, wantErr := os.ReadFile(filepath.Join(fresh, file.Name()))
			got, gotErr := os.ReadFile(filepath.Join(output, file.Name()))
			if wantErr != nil || gotErr != nil || !bytes.Equal(got, want) {
				t.Fatalf("%s is missing, stale or left over: run `go -C dashboards run .`", file.Name())
			}
		}
	}
}

func TestPanelsFillTheGridAndDoNotOverlap(t *testing.T) {
	for _, v := range []view{fleet, node} {
		for _, b := range []backend{influxDB, prometheusDB} {
			built, err := v.build(b)
			if err != nil {
				t.Fatal(err)
			}
			checkGrid(t, v.uid(b), built.Panels)
		}
	}
}

func checkGrid(t *testing.T, name string, panels []dashboard.PanelOrRowPanel) {
	covered := map[[2]uint32]bool{}
	var bottom uint32
	for _, p := range panels {
		var at *dashboard.GridPos
		if p.Panel != nil {
			at = p.Panel.GridPos
		} else {
			at = p.RowPanel.GridPos
		}
		bottom = max(bottom, at.Y+at.H)
		for i := range at.W * at.H {
			cell := [2]uint32{at.X + i%at.W, at.Y + i/at.W}
			if covered[cell] || cell[0] >= gridWidth {
				t.Fatalf("%s: the panel at %+v overlaps another, or the edge", name, *at)
			}
			covered[cell] = true
		}
	}
	if len(covered) != int(bottom*gridWidth) {
		t.Errorf("%s has gaps", name)
	}
}

func TestTheLinkBetweenTheViewsIsAboveThePanels(t *testing.T) {
	for _, v := range []view{fleet, node} {
		for _, b := range []backend{influxDB, prometheusDB} {
			built, err := v.build(b)
			if err != nil {
				t.Fatal(err)
			}
			if len(built.Links) != 1 || built.Links[0].Placement != nil {
				t.Errorf("%s needs one link, with no placement: %+v", v.uid(b), built.Links)
			}
		}
	}
}
