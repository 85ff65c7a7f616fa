package slo

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"syscall"
)

const maxHeaders = 16 << 10

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

// get asks on a connection of its own. A transport, unlike a client, follows no redirect, and this one knows
// no proxy. The body fails beyond limit bytes, and with errors in words of our own. It is closed when ctx ends.
func get(ctx context.Context, dial dialer, request *http.Request, limit int64) (io.Reader, error) {
	transport := &http.Transport{DialContext: dial, DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxHeaders}
	defer transport.CloseIdleConnections() // This ends a dial or a handshake, which would outlive ctx.
	request.Header.Set("User-Agent", "gleaner")
	response, err := transport.RoundTrip(request.WithContext(ctx)) //nolint:bodyclose // The end of ctx does.
	switch {
	case err != nil:
		return nil, explain(ctx, err)
	case response.StatusCode != http.StatusOK:
		return nil, statusError(response.StatusCode)
	case !slices.Contains([]string{"", "identity"}, response.Header.Get("Content-Encoding")):
		return nil, errors.New("the answer is compressed, though that was not asked for")
	case response.ContentLength > limit:
		return nil, explain(ctx, &http.MaxBytesError{Limit: limit})
	}
	return explained{ctx, http.MaxBytesReader(nil, response.Body, limit)}, nil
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
	if size, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Errorf("the answer is larger than %d KiB", size.Limit>>10)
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
	return errors.New("the answer is cut short, has huge headers, or is not HTTP")
}

// statusError is the status of an answer that is no success.
type statusError int

func (code statusError) Error() string {
	if code/100 == 3 {
		return fmt.Sprintf("the answer is a redirect (%d), and those are not followed", code)
	}
	return fmt.Sprintf("the answer is %d %s", code, http.StatusText(int(code)))
}
