package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// kubernetesSource builds programs from the Go module of one Kubernetes release. It is for machines that
// cannot download the release, and takes about a quarter of an hour of CPU time.
type kubernetesSource struct {
	// version is such as 1.37.2.
	version string
	// packages holds the main package of each of the tool's programs, in their order.
	packages []string
}

func (kubernetesSource) String() string { return "the Go module k8s.io/kubernetes" }

// stagingModule matches a requirement that Kubernetes meets from its own tree, as in "k8s.io/api v0.0.0".
var stagingModule = regexp.MustCompile(`(?m)^\s*(k8s\.io/\S+) v0\.0\.0(?: //.*)?$`)

// Install implements [Source].
func (s kubernetesSource) Install(ctx context.Context, _ *Cache, tool Tool, into Installed) error {
	goTool := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "go", args...)
		cmd.Dir = into.Dir
		// The compiler is a fifth faster when it collects less garbage.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOGC=400")
		return output(cmd)
	}
	listed, err := goTool("list", "-m", "-json", "k8s.io/kubernetes@v"+s.version)
	if err != nil {
		return err
	}
	var module struct{ GoMod, GoVersion string }
	if err := json.Unmarshal([]byte(listed), &module); err != nil {
		return fmt.Errorf("read what go list says of k8s.io/kubernetes: %w\n%s", err, listed)
	}
	requirements, err := os.ReadFile(module.GoMod)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(into.Dir, "go.mod"), []byte(s.goMod(module.GoVersion, string(requirements))),
		0o644); err != nil {
		return err
	}
	for i, program := range tool.Programs {
		_, err := goTool("build", "-mod=mod", "-trimpath", "-gcflags=all=-dwarf=false", "-ldflags", s.linkerFlags(), "-o",
			into.Path(program), s.packages[i])
		if err != nil {
			return err
		}
	}
	return nil
}

// goMod returns a module that requires Kubernetes, with the published version of each module of its tree.
func (s kubernetesSource) goMod(goVersion, requirements string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "module kubernetes\n\ngo %s\n\nrequire k8s.io/kubernetes v%s\n\n", goVersion, s.version)
	published := "v0" + strings.TrimPrefix(s.version, "1")
	for _, match := range stagingModule.FindAllStringSubmatch(requirements, -1) {
		fmt.Fprintf(&text, "replace %s => %[1]s %s\n", match[1], published)
	}
	return text.String()
}

// linkerFlags stamps the version, by which the programs choose their default features.
func (s kubernetesSource) linkerFlags() string {
	minor := strings.Split(s.version, ".")[1]
	flags := "-s -w"
	for _, path := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=v%[2]s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]s", path,
			s.version, minor)
	}
	return flags
}
