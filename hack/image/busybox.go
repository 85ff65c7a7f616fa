package image

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// Busybox lists the files of a small userland: a static busybox with its commands in /bin, and /tmp.
func Busybox(ctx context.Context, program string) ([]File, error) {
	commands, err := exec.CommandContext(ctx, program, "--list").Output()
	if err != nil {
		return nil, fmt.Errorf("list the commands of %s: %w", program, err)
	}
	files := []File{{Path: "/tmp"}, {Path: "/bin/busybox", From: program}}
	for command := range strings.FieldsSeq(string(commands)) {
		if command != "busybox" {
			files = append(files, File{Path: "/bin/" + command, LinkTo: "busybox"})
		}
	}
	return files, nil
}
