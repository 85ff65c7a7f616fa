//go:build linux

package main

import (
	"encoding/binary"
	"errors"
	"net"
	"strconv"

	"gleaner.dev/gleaner/test/workload/report"
)

// udpClient asks `workload serve`.
type udpClient struct {
	conn    *net.UDPConn
	request [messageSize]byte
}

func withPort(target string) string {
	if _, _, err := net.SplitHostPort(target); err != nil {
		return net.JoinHostPort(target, strconv.Itoa(report.Port))
	}
	return target
}

func dialUDP(target string) (*udpClient, error) {
	dialed, err := net.Dial("udp", withPort(target))
	if err != nil {
		return nil, err
	}
	conn := dialed.(*net.UDPConn)
	return &udpClient{conn: conn}, conn.SetReadBuffer(socketBuffer)
}

func (c *udpClient) send(sequence int) {
	binary.BigEndian.PutUint64(c.request[:], uint64(sequence))
	_, _ = c.conn.Write(c.request[:])
}

func (c *udpClient) receive(answered func(sequence int)) {
	reply := make([]byte, messageSize)
	for {
		n, err := c.conn.Read(reply)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil && n == messageSize { // Else it is a refused request, or a stray packet.
			answered(int(binary.BigEndian.Uint64(reply)))
		}
	}
}

func (c *udpClient) close() { _ = c.conn.Close() }
