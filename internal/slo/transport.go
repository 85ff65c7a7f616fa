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

// maxHeaders bounds the headers of an answer.
const maxHeaders = 16 * kib

// kib is the unit of this package's limits on size.
const kib = 1 << 10

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

// get sends a request on a connection of its own, and returns the body, which is closed when ctx ends. A transport,
// unlike a client, follows no redirect, and this one knows no proxy. Reading the body fails beyond limit bytes. No
// error quotes the server.
func get(ctx context.Context, dial dialer, request *http.Request, limit int64) (io.Reader, error) {
	transport := &http.Transport{
		DialContext:            dial,
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaders,
	}
	defer transport.CloseIdleConnections() // This ends a dial or a handshake, which would outlive ctx.
	request.Header.Set("User-Agent", "gleaner")
	response, err := transport.RoundTrip(request.WithContext(ctx)) //nolint:bodyclose // The end of ctx closes it.
	switch {
	case err != nil:
		return nil, reword(ctx, err)
	case response.StatusCode != http.StatusOK:
		return nil, statusError(response.StatusCode)
	case !slices.Contains([]string{"", "identity"}, response.Header.Get("Content-Encoding")):
		return nil, errors.New("the answer is compressed, though that was not asked for")
	case response.ContentLength > limit:
		return nil, reword(ctx, &http.MaxBytesError{Limit: limit})
	}
	return rewordingReader{ctx: ctx, from: http.MaxBytesReader(nil, response.Body, limit)}, nil
}

// rewordingReader passes a reader's errors through reword.
type rewordingReader struct {
	ctx  context.Context
	from io.Reader
}

func (r rewordingReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	if err != nil && err != io.EOF {
		err = reword(r.ctx, err)
	}
	return n, err
}

// reword puts the failure of a request in words of our own. Those of net/http quote the server's
// bytes, and the URL.
func reword(ctx context.Context, err error) error {
	if size, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return fmt.Errorf("the answer is larger than %d KiB", size.Limit/kib)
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
	if code >= http.StatusMultipleChoices && code < http.StatusBadRequest {
		return fmt.Sprintf("the answer is a redirect (%d), and those are not followed", code)
	}
	return fmt.Sprintf("the answer is %d %s", code, http.StatusText(int(code)))
}
