//go:build linux

//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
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

func run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New("name a command: sleep, spin, memory, serve, load, client, slo, writes, fork, idled or xattrs")
	}
	switch args[0] {
	case "sleep":
		debug.SetGCPercent(-1) // or the runtime collects every two minutes
		<-ctx.Done()
		return nil
	case "spin":
		return spinCommand(ctx, args[1:])
	case "memory":
		return memoryCommand(ctx, args[1:])
	case "serve":
		return serveCommand(ctx, args[1:])
	case "writes":
		return writesCommand(ctx, args[1:])
	case "idled":
		return idledCommand(ctx, args[1:])
	case "fork":
		return forkCommand(ctx)
	case "xattrs":
		return xattrsCommand(ctx, args[1:])
	case "slo":
		return sloCommand(ctx, args[1:])
	case "client":
		return clientCommand(ctx, args[1:])
	case "load":
		return loadCommand(ctx, args[1:])
	}
	return fmt.Errorf("unknown command %q: use sleep, spin, memory, serve, load, client, slo, writes, fork, idled or xattrs", args[0])
}
