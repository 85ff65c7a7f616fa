package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"gleaner.dev/gleaner/hack/image"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run() error {
	archive := flag.String("o", "gleaner.tar", "the archive to write")
	arch := flag.String("arch", runtime.GOARCH, "amd64 or arm64")
	tag := flag.String("tag", "gleaner:dev", "the image's name")
	version := flag.String("version", "dev", "the version that the agent reports")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	dir, err := os.MkdirTemp("", "gleaner-image-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	program := filepath.Join(dir, "gleaner")
	if err := image.Build(ctx, "cmd/agent", *arch, *version, program); err != nil {
		return err
	}
	agent, err := image.Agent(program, *arch, *tag)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(*archive), 0o755); err != nil {
		return err
	}
	return agent.Write(*archive)
}
