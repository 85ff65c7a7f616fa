// Command manifest writes deploy/daemonset.yaml from deploy/chart. Run it in the repository's root.
package main

import (
	"context"
	"fmt"
	"os"

	"gleaner.dev/gleaner/hack/release"
)

func main() {
	manifest, err := release.Manifest(context.Background(), "deploy/chart")
	if err == nil {
		err = os.WriteFile("deploy/daemonset.yaml", []byte(manifest), 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "manifest:", err)
		os.Exit(1)
	}
}
