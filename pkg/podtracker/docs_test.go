package podtracker_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestTheProgramInTheDocsCompiles(t *testing.T) {
	page, err := os.ReadFile("../../docs/pods.md")
	if err != nil {
		t.Fatal(err)
	}
	block := regexp.MustCompile("(?s)```go\n(.*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatal("the page has no Go program")
	}
	program := `package main
import ("context"; "fmt"; "time"; "k8s.io/client-go/rest"; "gleaner.dev/gleaner/pkg/podtracker")
func main() { _ = run }
func run(ctx context.Context, restConfig *rest.Config) error {
` + string(block[1])
	// The table below the program names more methods.
	for _, method := range []string{
		"Start", "Run", "Load", "Snapshot", "Subscribe", "Members", "WatchMembers", "WaitReady", "SetRules",
	} {
		program += "_ = tracker." + method + "\n"
	}
	file := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(file, []byte(program+"return nil\n}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", os.DevNull, file).CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}
