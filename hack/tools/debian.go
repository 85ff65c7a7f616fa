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
	"strings"
)

// Debian unpacks packages of the host's distribution without installing them, along with the
// libraries that they need and the host lacks.
type Debian struct{ Packages []string }

func (Debian) String() string { return "apt-get" }

// programFolders are the places in a package where programs are looked for.
var programFolders = []string{"usr/bin", "usr/sbin", "bin", "sbin", "usr/lib/cni"}

// newLibrary matches a library in apt-get's plan that is not on the host in any version, as in
// "Inst libaio1 (0.3.113-4 Debian:12 [amd64])". An upgrade has "[old version]" after the name.
var newLibrary = regexp.MustCompile(`(?m)^Inst (lib\S+) \(`)

// Install implements [Source].
func (s Debian) Install(ctx context.Context, cache *Cache, tool Tool, into Installed) error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return err
	}
	downloads := filepath.Join(into.Dir, "downloads")
	if err := os.Mkdir(downloads, 0o755); err != nil {
		return err
	}
	if err := s.download(ctx, downloads); err != nil {
		if err := s.downloadWithFreshLists(ctx, cache, downloads); err != nil {
			return err
		}
	}
	archives, err := os.ReadDir(downloads)
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if _, err := output(exec.CommandContext(ctx, "dpkg", "-x", filepath.Join(downloads, archive.Name()),
			into.Root())); err != nil {
			return err
		}
	}
	for _, program := range tool.Programs {
		if err := expose(ctx, program, into); err != nil {
			return err
		}
	}
	return os.RemoveAll(downloads)
}

func (s Debian) download(ctx context.Context, dir string, options ...string) error {
	apt := func(args ...[]string) (string, error) {
		cmd := exec.CommandContext(ctx, "apt-get", append(slices.Clone(options), slices.Concat(args...)...)...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "LC_ALL=C")
		return output(cmd)
	}
	plan, err := apt([]string{"install", "--simulate", "--no-install-recommends"}, s.Packages)
	if err != nil {
		return err
	}
	var libraries []string
	for _, match := range newLibrary.FindAllStringSubmatch(plan, -1) {
		libraries = append(libraries, match[1])
	}
	_, err = apt([]string{"download", "-q"}, s.Packages, libraries)
	return err
}

// downloadWithFreshLists serves hosts whose package lists are missing or stale. It keeps lists of
// its own in the cache, so it needs no root and leaves the host's as they are.
func (s Debian) downloadWithFreshLists(ctx context.Context, cache *Cache, dir string) error {
	unlock, err := cache.Lock(ctx, "apt")
	if err != nil {
		return err
	}
	defer unlock()
	state := filepath.Join(cache.Dir, "apt")
	for _, folder := range []string{"lists/partial", "archives/partial"} {
		if err := os.MkdirAll(filepath.Join(state, folder), 0o755); err != nil {
			return err
		}
	}
	options := []string{"-o", "Dir::State::Lists=" + filepath.Join(state, "lists"), "-o", "Dir::Cache=" + state,
		"-o", "Dir::Cache::pkgcache=pkgcache.bin", "-o", "Dir::Cache::srcpkgcache=srcpkgcache.bin"}
	if s.download(ctx, dir, options...) == nil {
		return nil
	}
	// One unreachable repository fails the update, though the others may hold all that is needed.
	_, updateErr := output(exec.CommandContext(ctx, "apt-get", append(options, "update", "-q")...))
	if err := s.download(ctx, dir, options...); err != nil {
		return errors.Join(updateErr, err)
	}
	return nil
}

// expose puts an unpacked program into the bin folder: as a link, or as a script that points it to
// the libraries unpacked beside it.
func expose(ctx context.Context, program string, into Installed) error {
	for _, folder := range programFolders {
		path := filepath.Join(into.Root(), folder, program)
		if _, err := os.Stat(path); err != nil {
			continue
		}
		// ldd fails on scripts and static programs, which lack nothing.
		linked, _ := exec.CommandContext(ctx, "ldd", path).Output()
		if !strings.Contains(string(linked), "not found") {
			return os.Symlink(path, into.Path(program))
		}
		libraries := into.LibraryFolders()
		script := fmt.Sprintf("#!/bin/sh\nLD_LIBRARY_PATH=%s exec %s \"$@\"\n", shellQuote(strings.Join(libraries, ":")),
			shellQuote(path))
		return os.WriteFile(into.Path(program), []byte(script), 0o755)
	}
	return fmt.Errorf("the packages hold no program %s", program)
}

// LibraryFolders lists where the libraries that were unpacked with a tool are.
func (i Installed) LibraryFolders() []string {
	root := i.Root()
	var folders []string
	for _, parent := range []string{"lib", "usr/lib"} {
		entries, _ := os.ReadDir(filepath.Join(root, parent)) // most packages have none
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), "-linux-gnu") {
				folders = append(folders, filepath.Join(root, parent, entry.Name()))
			}
		}
	}
	return folders
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
