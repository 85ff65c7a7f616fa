//go:build linux

//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0

package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "workload:", err)
		os.Exit(1)
	}
}

var commands = map[string]func(ctx context.Context, args []string) error{
	"sleep":  sleepCommand,
	"spin":   spinCommand,
	"busy":   busyCommand,
	"memory": memoryCommand,
	"serve":  serveCommand,
	"load":   loadCommand,
	"client": clientCommand,
	"slo":    sloCommand,
	"fork":   func(ctx context.Context, _ []string) error { return forkCommand(ctx) },
	"writes": writesCommand,
	"idled":  idledCommand,
	"xattrs": xattrsCommand,
}

func run(ctx context.Context, args []string) error {
	names := strings.Join(slices.Sorted(maps.Keys(commands)), ", ")
	if len(args) == 0 {
		return fmt.Errorf("name a command: one of %s", names)
	}
	command, known := commands[args[0]]
	if !known {
		return fmt.Errorf("unknown command %q: use one of %s", args[0], names)
	}
	return command(ctx, args[1:])
}

func sleepCommand(ctx context.Context, _ []string) error {
	debug.SetGCPercent(-1) // or the runtime collects every two minutes
	<-ctx.Done()
	return nil
}
