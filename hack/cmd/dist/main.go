// Command dist makes the files of a release. Run it in the repository's root.
//
//	go run ./hack/cmd/dist -version v1.2.3 linux/amd64 darwin/arm64
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"gleaner.dev/gleaner/hack/release"
)

func main() {
	r := release.Release{Root: ".", Progress: os.Stdout}
	flag.StringVar(&r.Dir, "o", "dist", "the folder to write to")
	flag.StringVar(&r.Version, "version", "dev", "the version, which is also the image's tag")
	flag.StringVar(&r.Repository, "repository", "gleaner", "the image's name, without a tag")
	flag.Parse()
	r.Platforms = flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := r.Make(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}
