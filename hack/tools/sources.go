package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// OnPath takes programs that are on PATH already.
type OnPath struct {
	// VersionArgs make the tool's first program print its version, which must match the regular
	// expression Fits. Without them every version fits.
	VersionArgs []string
	Fits        string
}

func (OnPath) String() string { return "PATH" }

// Install implements [Source].
func (s OnPath) Install(ctx context.Context, _ *Cache, tool Tool, into Installed) error {
	for _, program := range tool.Programs {
		path, err := exec.LookPath(program)
		if err != nil {
			return err
		}
		if err := os.Symlink(path, into.Path(program)); err != nil {
			return err
		}
	}
	if s.VersionArgs == nil {
		return nil
	}
	version, err := output(exec.CommandContext(ctx, into.Path(tool.Programs[0]), s.VersionArgs...))
	if err != nil {
		return err
	}
	fits, err := regexp.MatchString(s.Fits, version)
	if err == nil && !fits {
		err = fmt.Errorf("%s reports %q, which does not match %s", tool.Programs[0], version, s.Fits)
	}
	return err
}

// Conda installs packages of conda-forge with micromamba, mamba or conda.
type Conda struct{ Packages []string }

func (Conda) String() string { return "conda-forge" }

// Install implements [Source].
func (s Conda) Install(ctx context.Context, cache *Cache, tool Tool, into Installed) error {
	manager, err := condaManager()
	if err != nil {
		return err
	}
	// Installs share the manager's package cache, so they take turns.
	unlock, err := cache.Lock(ctx, "conda")
	if err != nil {
		return err
	}
	defer unlock()
	args := append([]string{"create", "-y", "-q", "-p", into.Root(), "--override-channels", "-c", "conda-forge"},
		s.Packages...)
	if _, err := output(exec.CommandContext(ctx, manager, args...)); err != nil {
		return err
	}
	for _, program := range tool.Programs {
		if err := os.Symlink(filepath.Join(into.Root(), "bin", program), into.Path(program)); err != nil {
			return err
		}
	}
	return nil
}

func condaManager() (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("none of micromamba, mamba and conda is on PATH")
}

// GoInstall builds static programs from source.
type GoInstall struct {
	Packages []string // each as path@version
	Tags     string
}

func (GoInstall) String() string { return "go install" }

// Install implements [Source].
func (s GoInstall) Install(ctx context.Context, _ *Cache, _ Tool, into Installed) error {
	args := append([]string{"install", "-trimpath", "-ldflags", "-s -w", "-tags", s.Tags}, s.Packages...)
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = into.Dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+into.Bin())
	_, err := output(cmd)
	return err
}
