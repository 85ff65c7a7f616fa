package release

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gleaner.dev/gleaner/hack/image"
)

// Checksums is the file that lists all others, as sha256sum does.
const Checksums = "SHA256SUMS"

var (
	platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}
	// A version must do as an image's tag, and as a part of a chart's version.
	validVersion    = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z-]*(\.[0-9A-Za-z-]+)*$`)
	semanticVersion = regexp.MustCompile(`^v?(\d+\.\d+\.\d+(-.+)?)$`)
	validRepository = regexp.MustCompile(`^([\w.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*$`)
)

// A Release is the files of one version.
type Release struct {
	// Root is the repository, and Dir the folder to write to.
	Root, Dir string
	// Repository and Version name the image.
	Repository, Version string
	// Platforms are such as linux/amd64.
	Platforms []string
	// Progress is told each file's path.
	Progress io.Writer
}

// Make builds everything. It writes the checksums last, so a folder without them is incomplete.
func (r Release) Make(ctx context.Context) error {
	if err := r.check(); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(r.Dir, 0o755), os.RemoveAll(r.path(Checksums))); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "gleaner-dist-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	var sums strings.Builder
	note := func(names []string, err error) error {
		if err != nil {
			return err
		}
		for _, name := range names {
			content, err := os.ReadFile(r.path(name))
			if err != nil {
				return err
			}
			fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(content), name)
			_, _ = fmt.Fprintln(r.Progress, r.path(name))
		}
		return nil
	}
	if err := note(r.writeDeployment(ctx, filepath.Join(scratch, "chart"))); err != nil {
		return err
	}
	for _, platform := range slices.Compact(slices.Sorted(slices.Values(r.Platforms))) {
		if err := note(r.writePlatform(ctx, platform, filepath.Join(scratch, "gleaner"))); err != nil {
			return err
		}
	}
	return os.WriteFile(r.path(Checksums), []byte(sums.String()), 0o644)
}

func (r Release) check() error {
	if !validVersion.MatchString(r.Version) {
		return fmt.Errorf("%q cannot be a version: use letters, digits, dots and dashes, as in v1.2.3", r.Version)
	}
	if !validRepository.MatchString(r.Repository) {
		return fmt.Errorf("%q cannot be an image's name: "+
			"use one without a tag, such as registry.example.com/gleaner", r.Repository)
	}
	if len(r.Platforms) == 0 {
		return fmt.Errorf("no platform: choose from %s", strings.Join(platforms, ", "))
	}
	for _, platform := range r.Platforms {
		if !slices.Contains(platforms, platform) {
			return fmt.Errorf("%q is not a platform: choose from %s", platform, strings.Join(platforms, ", "))
		}
	}
	return nil
}

func (r Release) path(name string) string { return filepath.Join(r.Dir, name) }

func (r Release) image() string { return r.Repository + ":" + r.Version }

// chartVersion is the version as Helm wants it: a semantic one.
func (r Release) chartVersion() string {
	if match := semanticVersion.FindStringSubmatch(r.Version); match != nil {
		return match[1]
	}
	return "0.0.0+" + r.Version
}

// writePlatform writes the program's archive and, for Linux, the image's.
func (r Release) writePlatform(ctx context.Context, platform, program string) ([]string, error) {
	system, arch, _ := strings.Cut(platform, "/")
	if err := image.BuildFor(ctx, "cmd/agent", system, arch, r.Version, program); err != nil {
		return nil, err
	}
	archive := fmt.Sprintf("gleaner_%s_%s_%s.tar.gz", r.Version, system, arch)
	err := writeArchive(r.path(archive), program, filepath.Join(r.Root, "LICENSE"))
	if err != nil || system != "linux" {
		return []string{archive}, err
	}
	agent, err := image.Agent(program, arch, r.image())
	if err != nil {
		return nil, err
	}
	imageArchive := fmt.Sprintf("gleaner_%s_image_%s.tar", r.Version, arch)
	return []string{archive, imageArchive}, agent.Write(r.path(imageArchive))
}

// writeDeployment writes the chart and the manifests, which all name this release's image.
func (r Release) writeDeployment(ctx context.Context, chart string) ([]string, error) {
	if err := os.CopyFS(chart, os.DirFS(filepath.Join(r.Root, "deploy/chart"))); err != nil {
		return nil, fmt.Errorf("copy the chart: %w", err)
	}
	values := filepath.Join(chart, "values.yaml")
	if err := stamp(values, values, "repository: gleaner\n", "repository: "+r.Repository+"\n"); err != nil {
		return nil, err
	}
	_, err := Helm(ctx, "package", chart,
		"--destination", r.Dir, "--version", r.chartVersion(), "--app-version", r.Version)
	if err != nil {
		return nil, err
	}
	packaged := "gleaner-" + r.chartVersion() + ".tgz"
	names, err := WriteManifests(ctx, r.path(packaged), r.Dir)
	if err != nil {
		return nil, err
	}
	const restore = "restore.yaml"
	err = stamp(filepath.Join(r.Root, "deploy", restore), r.path(restore),
		"image: gleaner:dev\n", "image: "+r.image()+"\n")
	return slices.Concat([]string{packaged}, names, []string{restore}), err
}

// stamp copies a file, with a text replaced that must be in it.
func stamp(from, to, old, stamped string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if !strings.Contains(string(content), old) {
		return fmt.Errorf("%s has no line %q to stamp", from, old)
	}
	return os.WriteFile(to, []byte(strings.ReplaceAll(string(content), old, stamped)), 0o644)
}
