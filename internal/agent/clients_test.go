package agent

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

// pipes is a listener without a network, so that it runs on synctest's clock. It buffers nothing.
type pipes struct {
	net.Listener
	queue chan net.Conn
	open  atomic.Int32
}

type countedConn struct {
	net.Conn
	closed atomic.Bool
	open   *atomic.Int32
}

func (c *countedConn) Close() error {
	if !c.closed.Swap(true) {
		c.open.Add(-1)
	}
	return c.Conn.Close()
}

func (p *pipes) Accept() (net.Conn, error) {
	conn, listening := <-p.queue
	if !listening {
		return nil, net.ErrClosed
	}
	p.open.Add(1)
	return &countedConn{Conn: conn, open: &p.open}, nil
}

func (p *pipes) Close() error {
	close(p.queue)
	return nil
}

func listen(t *testing.T) *pipes {
	listener, server := &pipes{queue: make(chan net.Conn, 4096)}, newHTTPServer(stats.NewServer(nil))
	go func() { _ = server.Serve(boundedListener{listener}) }()
	t.Cleanup(func() { _ = server.Close() })
	return listener
}

func (p *pipes) send(text string) net.Conn {
	near, far := net.Pipe()
	p.queue <- far
	go func() { _, _ = io.WriteString(near, text) }() // The server may hang up.
	return near
}

func TestSlowClientsShutNobodyOut(t *testing.T) {
	const start = "GET /metrics HTTP/1.1\r\nHost: agent\r\n"
	for name, c := range map[string]struct {
		text    string
		clients int
	}{
		"silent":             {"", 4000},
		"unfinished headers": {start, 4000},
		"endless headers":    {start + "A: " + strings.Repeat("a", 2*maxRequest), 300},
		"no body":            {start + "Content-Length: 100\r\n\r\n", 300},
		"no chunk":           {start + "Transfer-Encoding: chunked\r\n\r\n", 300},
		"never read":         {start + "\r\n", 300},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				listener := listen(t)
				for range c.clients {
					listener.send(c.text)
				}
				if synctest.Wait(); listener.open.Load() > maxClients+1 {
					t.Errorf("%d connections are open", listener.open.Load())
				}
				began := time.Now()
				answer, _ := io.ReadAll(listener.send(start + "\r\n"))
				if !strings.Contains(string(answer), "gleaner_active") || time.Since(began) > 5*time.Second {
					t.Errorf("after %v a good client got %.100q", time.Since(began), answer)
				}
				if time.Sleep(answerTime + requestTimeout + time.Second); listener.open.Load() > 0 {
					t.Errorf("%d connections stay open", listener.open.Load())
				}
			})
		})
	}
}

func TestTheSizeOfARequest(t *testing.T) {
	for headers, want := range map[string]string{
		"Authorization: Bearer " + strings.Repeat("a", 4000) + "\r\n": "200 OK",
		"A: " + strings.Repeat("a", maxRequest) + "\r\n":              "400 Bad Request",
		strings.Repeat("A: a\r\n", maxLines):                          "400 Bad Request",
		"Content-Length: 1000000\r\n":                                 "no request with a body",
	} {
		synctest.Test(t, func(t *testing.T) {
			answer, _ := io.ReadAll(listen(t).send("GET /healthz HTTP/1.1\r\nHost: agent\r\n" + headers + "\r\n"))
			if !strings.Contains(string(answer), want) {
				t.Errorf("%.30q: got %q, want %q", headers, answer, want)
			}
		})
	}
}
