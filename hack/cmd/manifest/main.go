// Command manifest copies the alerts and the dashboards into deploy/chart, and writes deploy/daemonset.yaml and
// deploy/placement.yaml from that. Run it in the repository's root.
package main

import (
	"context"
	"fmt"
	"os"

	"gleaner.dev/gleaner/hack/release"
)

func main() {
	if err := write(); err != nil {
		fmt.Fprintln(os.Stderr, "manifest:", err)
		os.Exit(1)
	}
}

func write() error {
	if err := release.CopyMonitoring("deploy/monitoring", "deploy/chart"); err != nil {
		return err
	}
	_, err := release.WriteManifests(context.Background(), "deploy/chart", "deploy")
	return err
}
