//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/test/workload/report"
)

// A request is its sequence number, and the reply is the same bytes.
const messageSize = 8

// socketBuffer holds seconds of traffic, so that a stall shows as latency before it shows as loss.
// The kernel caps it at net.core.rmem_max.
const socketBuffer = 4 << 20

func serveCommand(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	address := flags.String("listen", fmt.Sprintf(":%d", report.Port), "UDP address")
	work := flags.Duration("work", time.Millisecond, "CPU time to burn per request")
	handle := func() { burn(*work) }
	onFile := func(name, usage string, open func(path string) (func(), error)) {
		flags.Func(name, usage+" for each request", func(path string) error {
			use, err := open(path)
			handle = func() { use(); burn(*work) }
			return err
		})
	}
	onFile("map", "a file to map, and to read pages of", lookups)
	onFile("read", "a file to make, and to read a block of from the disk", randomReads)
	onFile("sync", "a file to make, and to append a line to and sync", syncedLines)
	if err := flags.Parse(args); err != nil {
		return err
	}
	conn, err := net.ListenPacket("udp", *address)
	if err != nil {
		return err
	}
	fmt.Println("serving on", conn.LocalAddr())
	runtime.GOMAXPROCS(runtime.NumCPU() + 2) // With spare ones, Go leaves a blocked worker its own.
	return serve(ctx, conn.(*net.UDPConn), handle)
}

// serve answers requests with one worker per CPU until ctx ends, and closes conn.
func serve(ctx context.Context, conn *net.UDPConn, handle func()) error {
	socket, err := detach(conn)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var workers sync.WaitGroup
	errs := make([]error, runtime.NumCPU())
	for i := range errs {
		workers.Go(func() {
			errs[i] = answer(ctx, socket, handle)
			stop()
		})
	}
	<-ctx.Done()
	_ = unix.Shutdown(socket, unix.SHUT_RD) // It wakes the workers, though it fails on a socket with no peer.
	workers.Wait()
	return errors.Join(append(errs, unix.Close(socket))...)
}

// detach trades conn for a blocking socket. Threads then wait in the kernel, and the latency is the
// kernel's scheduling and not that of Go's network poller.
func detach(conn *net.UDPConn) (socket int, err error) {
	defer func() { _ = conn.Close() }()
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var dupErr error
	err = raw.Control(func(fd uintptr) { socket, dupErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(err, dupErr, conn.SetReadBuffer(socketBuffer)); err != nil {
		return 0, err
	}
	return socket, unix.SetNonblock(socket, false)
}

func answer(ctx context.Context, socket int, handle func()) error {
	message := make([]byte, messageSize)
	for ctx.Err() == nil {
		n, client, err := unix.Recvfrom(socket, message, 0)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		if n > 0 {
			handle()
			_ = unix.Sendto(socket, message[:n], 0, client) // The client counts a missing reply.
		}
	}
	return nil
}
