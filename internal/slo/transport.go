package slo

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
)

const userAgent = "gleaner"

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

// tooLarge is the limit, in bytes, that an answer went over.
type tooLarge int64

func (t tooLarge) Error() string { return fmt.Sprintf("the answer is larger than %d KiB", t>>10) }

// limited fails at its limit, where an io.LimitedReader would seem to have reached the end.
type limited struct {
	from        io.Reader
	read, limit int64
}

func (l *limited) Read(p []byte) (int, error) {
	if l.read > l.limit {
		return 0, tooLarge(l.limit)
	}
	n, err := l.from.Read(p)
	l.read += int64(n)
	return n, err
}

// explained passes a reader's errors through explain.
type explained struct {
	ctx  context.Context
	from io.Reader
}

func (e explained) Read(p []byte) (int, error) {
	n, err := e.from.Read(p)
	if err != nil && err != io.EOF {
		err = explain(e.ctx, err)
	}
	return n, err
}

// explain puts the failure of a request in words of our own. Those of net/http quote the server's
// bytes, and the URL.
func explain(ctx context.Context, err error) error {
	if size, ok := errors.AsType[tooLarge](err); ok {
		return size
	}
	if ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) {
		return errors.New("no whole answer within slo.timeout: the server hangs, or a NetworkPolicy is in the way")
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("the connection failed: %w", errno)
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the server's name does not resolve")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the server's certificate is not trusted, or is for another name")
	}
	return errors.New("the answer is cut short, or is not HTTP")
}

func statusError(code int) error {
	if code/100 == 3 {
		return fmt.Errorf("the answer is a redirect (%d), and those are not followed", code)
	}
	return fmt.Errorf("the answer is %d %s", code, http.StatusText(code))
}
