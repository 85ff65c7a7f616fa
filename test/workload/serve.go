//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"runtime"
	"time"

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
	if err := flags.Parse(args); err != nil {
		return err
	}
	conn, err := net.ListenPacket("udp", *address)
	if err != nil {
		return err
	}
	fmt.Println("serving on", conn.LocalAddr())
	runtime.GOMAXPROCS(runtime.NumCPU() + 1) // the spare one polls the network
	return serve(ctx, conn.(*net.UDPConn), *work)
}

// serve answers requests with one worker per CPU until ctx ends, and closes conn.
func serve(ctx context.Context, conn *net.UDPConn, work time.Duration) error {
	defer func() { _ = conn.Close() }()
	if err := conn.SetReadBuffer(socketBuffer); err != nil {
		return err
	}
	failed := make(chan error, runtime.NumCPU())
	for range runtime.NumCPU() {
		go func() { failed <- answer(conn, work) }()
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}

func answer(conn *net.UDPConn, work time.Duration) error {
	message := make([]byte, messageSize)
	for {
		n, client, err := conn.ReadFromUDPAddrPort(message)
		if err != nil {
			return err
		}
		burn(work)
		_, _ = conn.WriteToUDPAddrPort(message[:n], client) // the client counts a missing reply
	}
}
