package image

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// PackToolchain writes an archive of the host's Go compiler with the source of its standard library.
// That is some 4,000 files.
func PackToolchain(ctx context.Context, archive string) error {
	root, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return fmt.Errorf("find Go's folder: %w", err)
	}
	pack := exec.CommandContext(ctx, "sh", "-ec", `tar -chf "$1" --mode=u+w --exclude=testdata --exclude='*_test.go' \
		--exclude=src/cmd VERSION go.env bin/go pkg/include pkg/tool/*/compile pkg/tool/*/asm src`, "sh", archive)
	pack.Dir = strings.TrimSpace(string(root))
	if output, err := pack.CombinedOutput(); err != nil {
		return fmt.Errorf("pack %s: %w\n%s", pack.Dir, err, output)
	}
	return nil
}
