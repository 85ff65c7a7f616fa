package controller_test

import (
	"os/exec"
	"strings"
	"testing"
)

// A new resource is a folder and a line of wiring for as long as this holds.
func TestTheLoopAndThePartsDoNotImportEachOther(t *testing.T) {
	const module = "gleaner.dev/gleaner/"
	partOf := func(path string) string {
		below, isPart := strings.CutPrefix(path, module+"internal/resource/")
		if part, _, _ := strings.Cut(below, "/"); isPart {
			return part
		} else if path == module+"pkg/controller" {
			return "the loop"
		}
		return ""
	}
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, ".", module+"internal/resource/...").Output()
	if err != nil || !strings.Contains(string(listed), "internal/resource/cpu ") {
		t.Fatalf("go list printed %q: %v", listed, err)
	}
	for line := range strings.Lines(string(listed)) {
		paths := strings.Fields(line)
		for _, dependency := range paths[1:] {
			if part := partOf(dependency); part != "" && part != partOf(paths[0]) {
				t.Errorf("%s depends on %s", paths[0], dependency)
			}
		}
	}
}
