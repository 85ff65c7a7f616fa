//go:build linux

package main

import (
	"encoding/binary"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gleaner.dev/gleaner/test/workload/report"
)

// drainInterval is short enough for a socket's buffer of the default size to hold the replies.
const drainInterval = 10 * time.Millisecond

// udpClient asks `workload serve`. The kernel stamps each reply as it arrives, so that no thread has
// to wake for it and compete with the server, as none would for a client on another machine.
type udpClient struct {
	socket  int
	request [messageSize]byte
	closed  atomic.Bool
}

func withPort(target string) string {
	if _, _, err := net.SplitHostPort(target); err != nil {
		return net.JoinHostPort(target, strconv.Itoa(report.Port))
	}
	return target
}

func dialUDP(target string) (*udpClient, error) {
	conn, err := net.Dial("udp", withPort(target))
	if err != nil {
		return nil, err
	}
	socket, err := detach(conn.(*net.UDPConn))
	if err != nil {
		return nil, err
	}
	return &udpClient{socket: socket}, unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS_NEW, 1)
}

func (c *udpClient) send(sequence int) {
	binary.BigEndian.PutUint64(c.request[:], uint64(sequence))
	_, _ = unix.Write(c.socket, c.request[:])
}

func (c *udpClient) receive(answered func(sequence int, at time.Time)) {
	defer func() { _ = unix.Close(c.socket) }()
	const stampSize = 16 // seconds and nanoseconds
	reply, control := make([]byte, messageSize), make([]byte, unix.CmsgSpace(stampSize))
	for !c.closed.Load() {
		n, controlSize, _, _, err := unix.Recvmsg(c.socket, reply, control, unix.MSG_DONTWAIT)
		if err != nil { // Nothing is left, or a request was refused.
			time.Sleep(drainInterval)
		} else if n == messageSize && controlSize == len(control) {
			stamp := control[unix.CmsgLen(0):]
			seconds, nanoseconds := binary.NativeEndian.Uint64(stamp), binary.NativeEndian.Uint64(stamp[8:])
			answered(int(binary.BigEndian.Uint64(reply)), time.Unix(int64(seconds), int64(nanoseconds)))
		}
	}
}

func (c *udpClient) close() { c.closed.Store(true) }
