package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/gorilla/websocket"
	corev1 "k8s.io/api/core/v1"
	transport "k8s.io/client-go/transport/websocket"
	"k8s.io/streaming/pkg/httpstream"

	"gleaner.dev/gleaner/internal/excerpt"
)

// In this protocol each message starts with its channel, and each channel with two bytes of port.
// It needs no SPDY, which client-go's own forwarder would add to the agent of every node.
const (
	protocol     = "v4.channel.k8s.io"
	dataChannel  = 0
	errorChannel = 1
	portBytes    = 2
)

// forward connects to a port on a pod's loopback, through the API server and the pod's kubelet.
func (f *Fleet) forward(ctx context.Context, pod *corev1.Pod, port int32) (io.ReadWriteCloser, error) {
	address := f.core.Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").
		Param("ports", strconv.Itoa(int(port))).URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	roundTripper, holder, err := transport.RoundTripperFor(f.config)
	if err != nil {
		return nil, err
	}
	// The handshake heeds a deadline, but would keep Ctrl-C waiting.
	type handshake struct {
		socket *websocket.Conn
		err    error
	}
	done := make(chan handshake)
	go func() {
		socket, err := transport.Negotiate(roundTripper, holder, request, protocol)
		select {
		case done <- handshake{socket, err}:
		case <-ctx.Done():
			if err == nil {
				_ = socket.Close()
			}
		}
	}()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case h := <-done:
		if h.err != nil {
			return nil, explain(ctx, h.err)
		}
		h.socket.SetReadLimit(maxStatus)
		return &tunnel{socket: h.socket}, nil
	}
}

// explain digs out the API server's own refusal, and words a deadline as ctx does.
func explain(ctx context.Context, err error) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	if refusal, ok := errors.AsType[*httpstream.UpgradeFailureError](err); ok {
		err = refusal.Cause
	}
	return fmt.Errorf("port-forward: %w", excerpt.Error(err))
}

// tunnel is the data channel of a forwarded port. A message on the error channel fails the read.
type tunnel struct {
	socket *websocket.Conn
	unread bytes.Reader
	// skipped counts, for each channel, the bytes of the port that have been dropped.
	skipped [2]int
}

func (t *tunnel) Read(p []byte) (int, error) {
	for t.unread.Len() == 0 {
		_, message, err := t.socket.ReadMessage()
		if _, closed := errors.AsType[*websocket.CloseError](err); closed {
			return 0, errors.New("the port-forward was closed: the agent does not listen, or has just stopped")
		} else if err != nil {
			return 0, err
		}
		if len(message) == 0 || message[0] > errorChannel {
			continue
		}
		channel, payload := message[0], message[1:]
		skip := min(portBytes-t.skipped[channel], len(payload))
		t.skipped[channel] += skip
		payload = payload[skip:]
		if channel == errorChannel && len(payload) > 0 {
			return 0, fmt.Errorf("%.500s", payload)
		}
		t.unread.Reset(payload)
	}
	return t.unread.Read(p)
}

func (t *tunnel) Write(p []byte) (int, error) {
	if err := t.socket.WriteMessage(websocket.BinaryMessage, append([]byte{dataChannel}, p...)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (t *tunnel) Close() error { return t.socket.Close() }
