package image_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"gleaner.dev/gleaner/hack/image"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAgentArchive(t *testing.T) {
	dir := t.TempDir()
	program := filepath.Join(dir, "program")
	check(t, os.WriteFile(program, []byte("code"), 0o700))
	agent, err := image.Agent(program, "arm64", "gleaner:dev")
	check(t, err)
	var archives [2][]byte
	archive := filepath.Join(dir, "agent.tar")
	for i := range archives {
		check(t, agent.Write(archive))
		archives[i], err = os.ReadFile(archive)
		check(t, err)
	}
	if !bytes.Equal(archives[0], archives[1]) {
		t.Error("the same files gave two different archives")
	}

	read, err := tarball.ImageFromPath(archive, nil)
	check(t, err)
	config, err := read.ConfigFile()
	check(t, err)
	if got := fmt.Sprint(config.Platform(), config.Config.Entrypoint,
		config.Config.Cmd); got != "linux/arm64 [/gleaner] [run]" {
		t.Errorf("the image is %s", got)
	}
	var entries []string
	for files := tar.NewReader(mutate.Extract(read)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		entries = append(entries, fmt.Sprintf("%s %o", header.Name, header.Mode))
	}
	want := []string{"gleaner 755", "etc 755", "etc/ssl 755", "etc/ssl/certs 755", "etc/ssl/certs/ca-certificates.crt 644"}
	if !slices.Equal(entries, want) {
		t.Errorf("the image holds %q, want %q", entries, want)
	}
}

// Code that runs a template makes the linker keep every exported method, and each node pays for that in memory.
func TestTheAgentRunsNoTemplate(t *testing.T) {
	program := filepath.Join(t.TempDir(), "gleaner")
	check(t, image.Build(t.Context(), "cmd/agent", runtime.GOARCH, "dev", program))
	code, err := os.ReadFile(program)
	check(t, err)
	if bytes.Contains(code, []byte("text/template.(*state).evalField")) {
		t.Error("it does: `go build -ldflags=-dumpdep` shows why")
	}
}
