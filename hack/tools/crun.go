package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
)

const crunVersion = "1.27"

var (
	// Crun is 1.22 or later. The build on conda-forge lacks systemd's cgroup driver.
	Crun = Tool{
		Name: "crun", Version: crunVersion, Programs: []string{"crun"},
		Sources: []Source{
			OnPath{versionFlag, `version 1\.(2[2-9]|[3-9]\d)\b`}, Conda{[]string{"crun=" + crunVersion}}, crunOfSuite(crunSuite),
		},
	}
	// SystemdCrun has that driver. Its folder holds all that it needs, and may be copied anywhere.
	SystemdCrun = Tool{
		Name: "systemd-crun", Version: crunSuite, Programs: []string{"crun"}, Sources: []Source{crunOfSuite(crunSuite)},
	}
)

// crunSuite is the first Debian with crun 1.22 or later, where a quota of -1 leaves a unit's CPUQuota as it was.
const crunSuite = "forky"

// crunOfSuite unpacks crun of another Debian than the host's, with the C library that it was built for.
type crunOfSuite string

func (s crunOfSuite) String() string { return "Debian " + string(s) }

var debianMirror = regexp.MustCompile(`(?m)^\S+/debian/$`)

// crunScript finds the tool's folder from its own path.
const crunScript = `#!/bin/sh
root=${0%%/*}/../root
exec "$root/%[1]s" --library-path "$root/%[2]s" "$root/usr/bin/crun" "$@"
`

func (s crunOfSuite) Install(ctx context.Context, _ *Cache, _ Tool, into Installed) error {
	state := filepath.Join(into.Dir, "apt")
	if err := s.download(ctx, state); err != nil {
		return err
	}
	archives, err := filepath.Glob(filepath.Join(state, "*.deb"))
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if _, err := output(exec.CommandContext(ctx, "dpkg", "-x", archive, into.Root())); err != nil {
			return err
		}
	}
	loaders, err := filepath.Glob(filepath.Join(into.Root(), "usr/lib/*-linux-gnu/ld-linux*"))
	if err != nil || len(loaders) == 0 {
		return errors.Join(err, errors.New("the packages hold no dynamic loader"))
	}
	loader, err := filepath.Rel(into.Root(), loaders[0])
	if err != nil {
		return err
	}
	script := fmt.Appendf(nil, crunScript, loader, filepath.Dir(loader))
	return errors.Join(os.WriteFile(into.Path("crun"), script, 0o755), os.RemoveAll(state))
}

// download asks the host's mirror, with package lists of its own in dir, as for a system that has no package yet.
func (s crunOfSuite) download(ctx context.Context, dir string) error {
	mirrors, err := output(
		exec.CommandContext(ctx, "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"))
	if err != nil {
		return err
	}
	mirror := debianMirror.FindString(mirrors)
	if mirror == "" {
		return errors.New("apt's sources name no mirror of Debian")
	}
	if err := os.MkdirAll(filepath.Join(dir, "lists/partial"), 0o755); err != nil {
		return err
	}
	sources := filepath.Join(dir, "sources.list")
	line := fmt.Appendf(nil,
		"deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg target=Packages] %s %s main\n", mirror, string(s))
	if err := os.WriteFile(sources, line, 0o644); err != nil {
		return err
	}
	options := []string{"-q", "-o", "Dir::Etc::SourceList=" + sources, "-o", "Dir::Etc::SourceParts=-",
		"-o", "Dir::State::Lists=" + filepath.Join(dir, "lists"), "-o", "Dir::State::status=/dev/null", "-o",
		"Dir::Cache=" + dir}
	apt := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "apt-get", slices.Concat(options, args)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "LC_ALL=C")
		return output(cmd)
	}
	if _, err := apt("update"); err != nil {
		return err
	}
	plan, err := apt("install", "--simulate", "--no-install-recommends", "crun")
	if err != nil {
		return err
	}
	download := []string{"download", "crun"}
	for _, match := range newLibrary.FindAllStringSubmatch(plan, -1) {
		download = append(download, match[1])
	}
	_, err = apt(download...)
	return err
}
