package agent

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// The bounds on the clients of the HTTP interface. Any pod can be one.
const (
	maxClients = 128
	// No more bytes and lines than these are read from a connection. A header of a few bytes takes a
	// hundred once it is parsed.
	maxRequest, maxLines       = 8 << 10, 100
	requestTimeout, answerTime = 5 * time.Second, 30 * time.Second
	// While others wait, a client keeps its place for this long to send its request, and then to take
	// the answer. At that pace the kernel's queue of 4096 connections drains in a third of a probe's timeout.
	requestGrace, answerGrace = 100 * time.Millisecond, 2 * time.Second
)

// newHTTPServer returns a server for a [boundedListener]. It answers one request on each connection.
func newHTTPServer(handler http.Handler) *http.Server {
	clients := &clients{places: make(chan struct{}, maxClients), graceEnds: map[net.Conn]time.Time{}}
	server := &http.Server{
		Handler: refuseBodies(handler), ConnState: clients.track,
		ReadTimeout: requestTimeout, WriteTimeout: answerTime, DisableGeneralOptionsHandler: true,
	}
	server.SetKeepAlivesEnabled(false)
	return server
}

// refuseBodies hangs up after its answer. Left alone, net/http would wait for the body.
func refuseBodies(next http.Handler) http.Handler {
	const refusal = "the agent takes no request with a body\n"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(refusal)))
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		_, _ = io.WriteString(w, refusal) // These fail only if the client has gone.
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
}

// boundedListener's connections end at maxRequest or maxLines. With [http.Server.MaxHeaderBytes] in
// its place, each client that sent too much would hold its place for another half second.
type boundedListener struct{ net.Listener }

func (l boundedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &boundedConn{Conn: conn, request: io.LimitReader(conn, maxRequest)}, nil
}

type boundedConn struct {
	net.Conn
	request io.Reader
	lines   int
}

func (c *boundedConn) Read(p []byte) (int, error) {
	n, err := c.request.Read(p)
	c.lines += bytes.Count(p[:n], []byte("\n"))
	if c.lines > maxLines {
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

// clients bounds the open connections. A new one takes the place of the slowest: if it had to wait
// for that to time out, or were refused, slow clients could fail the liveness probe.
type clients struct {
	places chan struct{}

	mu        sync.Mutex
	graceEnds map[net.Conn]time.Time
}

// track is an [http.Server.ConnState]. The server accepts no other connection while a new one waits here.
func (c *clients) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		c.awaitPlace()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch state {
	case http.StateNew:
		c.graceEnds[conn] = time.Now().Add(requestGrace)
	case http.StateActive:
		c.graceEnds[conn] = time.Now().Add(answerGrace)
	case http.StateClosed:
		delete(c.graceEnds, conn)
		<-c.places
	}
}

func (c *clients) awaitPlace() {
	for wait := time.Duration(0); ; wait = c.closeSlowest() {
		select {
		case c.places <- struct{}{}:
			return
		case <-time.After(wait):
		}
	}
}

// closeSlowest closes the connection whose grace ended first, if all places are taken. It returns how
// long to wait for a place before trying again.
func (c *clients) closeSlowest() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.graceEnds) < maxClients {
		return 0
	}
	var slowest net.Conn
	for conn, ends := range c.graceEnds {
		if slowest == nil || ends.Before(c.graceEnds[slowest]) {
			slowest = conn
		}
	}
	if left := time.Until(c.graceEnds[slowest]); left > 0 {
		return left
	}
	_ = slowest.Close() // It may be closed already.
	return requestGrace
}
