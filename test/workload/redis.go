//go:build linux

package main

import (
	"bufio"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"
)

// Each request counts the bits of one value. That is real work for Redis, with a short reply, over a
// set of values that does not fit a core's own caches.
const (
	redisKeys      = 16
	redisValueSize = 512 << 10
)

// redisClient deals requests out to its servers in turn, pipelined. Redis answers in order.
type redisClient struct {
	conns    []net.Conn
	replies  []*bufio.Reader
	requests [redisKeys][]byte
}

// dialRedis connects to servers on consecutive ports, and stores the values.
func dialRedis(target string, servers int) (*redisClient, error) {
	first, err := netip.ParseAddrPort(withPort(target))
	if err != nil {
		return nil, fmt.Errorf("-redis needs an IP address as -target: %w", err)
	}
	c := &redisClient{}
	for key := range c.requests {
		c.requests[key] = fmt.Appendf(nil, "BITCOUNT %x\r\n", key)
	}
	for i := range servers {
		conn, err := net.Dial("tcp", netip.AddrPortFrom(first.Addr(), first.Port()+uint16(i)).String())
		if err == nil {
			c.conns, c.replies = append(c.conns, conn), append(c.replies, bufio.NewReader(conn))
			err = storeValues(conn, c.replies[i])
		}
		if err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

func storeValues(conn net.Conn, replies *bufio.Reader) error {
	value := strings.Repeat("U", redisValueSize)
	for key := range redisKeys {
		if _, err := fmt.Fprintf(conn, "*3\r\n$3\r\nSET\r\n$1\r\n%x\r\n$%d\r\n%s\r\n", key, len(value), value); err != nil {
			return err
		}
		if reply, err := replies.ReadString('\n'); reply != "+OK\r\n" {
			return fmt.Errorf("store a value in Redis: it answered %q, %v", reply, err)
		}
	}
	return nil
}

func (c *redisClient) send(sequence int) {
	_, _ = c.conns[sequence%len(c.conns)].Write(c.requests[sequence/len(c.conns)%redisKeys])
}

func (c *redisClient) receive(answered func(sequence int, at time.Time)) {
	want := fmt.Sprintf(":%d\r\n", 4*redisValueSize) // A U has four bits set.
	var readers sync.WaitGroup
	for i, replies := range c.replies {
		readers.Go(func() {
			for sequence := i; ; sequence += len(c.conns) {
				reply, err := replies.ReadSlice('\n')
				if err != nil {
					return
				}
				if string(reply) == want {
					answered(sequence, time.Now())
				}
			}
		})
	}
	readers.Wait()
}

func (c *redisClient) close() {
	for _, conn := range c.conns {
		_ = conn.Close()
	}
}
