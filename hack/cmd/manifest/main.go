// Command manifest writes the files that follow from the config keys' declarations and from the chart: the config
// half of the chart's schema, the reference pages for both, and the manifests. Run it in the repository's root.
package main

import (
	"context"
	"fmt"
	"os"

	"gleaner.dev/gleaner/hack/release"
)

func main() {
	if err := release.Generate(context.Background(), "."); err != nil {
		fmt.Fprintln(os.Stderr, "manifest:", err)
		os.Exit(1)
	}
}
