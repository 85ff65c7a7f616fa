// Command agent is Gleaner. It is built as `gleaner`.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"gleaner.dev/gleaner/internal/cli"
)

// version is set by the linker.
var version = "dev"

func main() {
	calmSysmon()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Main(ctx, version, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
