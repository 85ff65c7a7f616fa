package rig

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"

	"gleaner.dev/gleaner/test/node"
)

// Main boots a node for a program that is not a test, runs body, and exits. Ctrl-C ends it cleanly.
func Main(options node.Options, body func(*Rig)) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	p := &program{ctx: ctx}
	options.Progress = os.Stderr
	n, err := node.Start(ctx, options)
	if err == nil {
		done := make(chan struct{})
		go func() {
			defer close(done)
			body(New(ctx, p, n))
		}()
		<-done
		p.closing.Store(true)
		if p.Failed() {
			fmt.Fprint(os.Stderr, n.Logs(ctx))
		}
		err = n.Close()
	}
	interrupted := ctx.Err() != nil
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	if err != nil || interrupted || p.Failed() {
		os.Exit(1)
	}
}

type program struct {
	ctx             context.Context
	failed, closing atomic.Bool
}

func (*program) Helper() {}

// Cleanup has nothing to do: closing the node takes everything with it.
func (*program) Cleanup(func()) {}

func (p *program) Failed() bool { return p.failed.Load() }

func (*program) Logf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

func (p *program) Errorf(format string, args ...any) {
	if p.ctx.Err() == nil && !p.closing.Load() {
		p.failed.Store(true)
		fmt.Fprintf(os.Stderr, "FAILED: "+format+"\n", args...)
	}
}

func (p *program) Fatalf(format string, args ...any) {
	p.Errorf(format, args...)
	runtime.Goexit()
}
