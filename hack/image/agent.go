package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

const module = "gleaner.dev/gleaner"

// caBundles are where systems keep their trusted certificates. The first is also the path in the image.
var caBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", // Debian, Ubuntu, Alpine, Arch
	"/etc/pki/tls/certs/ca-bundle.crt",   // Fedora, RHEL
	"/etc/ssl/ca-bundle.pem",             // SUSE
	"/etc/ssl/cert.pem",                  // macOS
}

// Build compiles one of this module's commands, such as "cmd/agent", into a static Linux program.
// The working directory must be inside the module.
func Build(ctx context.Context, command, arch, version, output string) error {
	return BuildFor(ctx, command, "linux", arch, version, output)
}

// BuildFor is [Build] for any operating system, as GOOS names it.
func BuildFor(ctx context.Context, command, system, arch, version, output string) error {
	// gRPC's trace pages run templates, for which the linker would keep every exported method: a fifth of the program.
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-tags", "grpcnotrace", "-ldflags",
		"-s -w -X main.version="+version,
		"-o", output, module+"/"+command)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s for %s/%s: %w\n%s", command, system, arch, err, out)
	}
	return nil
}

// Agent describes the agent's image: a program made by [Build], and the host's CA bundle.
func Agent(program, arch, tag string) (Image, error) {
	bundle, err := CABundle()
	return Image{
		Tag: tag, Arch: arch,
		Entrypoint: []string{"/gleaner"}, Cmd: []string{"run"}, Env: []string{"PATH=/"},
		Files: []File{{Path: "/gleaner", From: program}, bundle},
	}, err
}

// CABundle is the host's trusted certificates, placed where Go programs look for them.
func CABundle() (File, error) {
	for _, bundle := range caBundles {
		if _, err := os.Stat(bundle); err == nil {
			return File{Path: caBundles[0], From: bundle}, nil
		}
	}
	return File{}, errors.New("no CA bundle at " + strings.Join(caBundles, ", ") + ": install the ca-certificates package")
}
