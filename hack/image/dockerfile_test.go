//go:build full

package image_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gleaner.dev/gleaner/hack/image"
	"gleaner.dev/gleaner/hack/tools"
	"gleaner.dev/gleaner/test/node"
	"gleaner.dev/gleaner/test/node/nodetest"
)

func TestDockerfileBuildsAnImageThatRuns(t *testing.T) {
	nodetest.Require(t, node.Namespace)
	archive := filepath.Join(t.TempDir(), "builder.tar")
	check(t, builderImage(t, "builder:test").Write(archive))
	checkout, err := filepath.Abs("../..")
	check(t, err)

	n := nodetest.Start(t, node.Options{})
	check(t, n.StartDocker(t.Context()))
	docker := func(args ...string) string {
		t.Helper()
		output, err := n.Run(t.Context(), append([]string{"env", "DOCKER_BUILDKIT=1", "docker"}, args...)...)
		check(t, err)
		return output
	}
	docker("load", "--input", archive)
	docker("build", "--network=host", "--build-arg=BUILD_IMAGE=builder:test", "--build-arg=VERSION=v9.8.7",
		"--tag=gleaner:test", checkout)

	if got := docker("run", "--name=agent", "--network=none", "--entrypoint=gleaner", "gleaner:test",
		"version"); !strings.Contains(got, "v9.8.7") {
		t.Errorf("gleaner version printed %q, want v9.8.7", got)
	}
	if got := docker("inspect", "--format={{.Config.Entrypoint}} {{.Config.Cmd}}",
		"gleaner:test"); got != "[/gleaner] [run]\n" {
		t.Errorf("the image runs %q, want /gleaner run", got)
	}
	if got := docker("cp", "agent:/etc/ssl/certs/ca-certificates.crt", "-"); !strings.Contains(got, "BEGIN CERTIFICATE") {
		t.Error("the image holds no CA certificates")
	}
}

// builderImage stands in for the golang image. It has the host's toolchain, this module's
// dependencies as a proxy on disk, and the agent's packages already compiled.
func builderImage(t *testing.T, tag string) image.Image {
	cache, err := tools.OpenCache(t.Output())
	check(t, err)
	busybox, err := cache.Install(t.Context(), tools.Busybox)
	check(t, err)
	files, err := image.Busybox(t.Context(), busybox.Path("busybox"))
	check(t, err)
	bundle, err := image.CABundle()
	check(t, err)
	files = append(files, bundle)
	add := func(inImage, hostFolder string, paths ...string) {
		for _, path := range paths {
			files = append(files, image.File{Path: inImage + strings.TrimPrefix(path, hostFolder), From: path})
		}
	}

	folders := goLines(t, "env", "GOROOT", "GOMODCACHE", "GOCACHE")
	toolchain, downloads, buildCache := folders[0], filepath.Join(folders[1], "cache", "download"), folders[2]
	for _, part := range []string{"bin", "pkg", "src", "go.env", "VERSION"} {
		add("/go", toolchain, filepath.Join(toolchain, part))
	}
	for _, line := range goLines(t, "mod", "download", "-json") {
		if zip, found := strings.CutPrefix(strings.TrimSpace(line), `"Zip": "`); found {
			add("/proxy", downloads, strings.TrimSuffix(zip, `",`))
		}
	}
	add("/proxy", downloads, filesEndingIn(t, downloads, ".mod")...)
	add("/proxy", downloads, filesEndingIn(t, downloads, ".info")...)
	add("/cache", buildCache,
		goLines(t, "list", "-trimpath", "-tags", "grpcnotrace", "-deps", "-export", "-f", "{{.Export}}", "./cmd/agent")...)
	add("/cache", buildCache, filesEndingIn(t, buildCache, "-a")...) // the cache's index

	return image.Image{Tag: tag, Arch: runtime.GOARCH, Files: files, Env: []string{
		"PATH=/go/bin:/bin", "HOME=/tmp", "GOPROXY=file:///proxy", "GOSUMDB=off", "GOCACHE=/cache", "GOTOOLCHAIN=local",
	}}
}

// goLines runs go in the checkout, and returns the lines it printed that are not empty.
func goLines(t *testing.T, args ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = "../..", append(os.Environ(), "CGO_ENABLED=0"), t.Output()
	output, err := cmd.Output()
	check(t, err)
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' })
}

func filesEndingIn(t *testing.T, root, suffix string) []string {
	t.Helper()
	var paths []string
	check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}
