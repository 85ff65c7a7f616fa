package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const kueueVersion = "0.17.0"

// Kueue is the job queue that docs/queues.md has a recipe for. Its manifests are under [Installed.Root], as they are
// in the folder config of its source.
var Kueue = Tool{Name: "kueue", Version: kueueVersion, Programs: []string{"kueue"}, Sources: []Source{kueueSource{}}}

// kueueSource builds Kueue from its Go module, which also holds its CRDs and its webhooks' configuration.
type kueueSource struct{}

func (kueueSource) String() string { return "the Go module sigs.k8s.io/kueue" }

// Install implements [Source].
func (kueueSource) Install(ctx context.Context, _ *Cache, tool Tool, into Installed) error {
	goTool := func(dir string, args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "go", args...)
		cmd.Dir = dir
		// The compiler is a fifth faster when it collects less garbage.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOGC=400")
		return output(cmd)
	}
	downloaded, err := goTool(into.Dir, "mod", "download", "-json", "sigs.k8s.io/kueue@v"+tool.Version)
	if err != nil {
		return err
	}
	var module struct{ Dir string }
	if err := json.Unmarshal([]byte(downloaded), &module); err != nil {
		return fmt.Errorf("read what go mod download says of sigs.k8s.io/kueue: %w\n%s", err, downloaded)
	}
	_, err = goTool(module.Dir, "build", "-trimpath", "-gcflags=all=-dwarf=false", "-ldflags", "-s -w", "-o",
		into.Path("kueue"), "./cmd/kueue")
	if err != nil {
		return err
	}
	return os.CopyFS(into.Root(), os.DirFS(filepath.Join(module.Dir, "config")))
}
