package fleet

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/pkg/stats"
)

// The limits of an agent's answer. Its bytes and its values are some 25 times those of a node with 250 pods.
const (
	maxHeaders = 16 << 10
	maxStatus  = 4 << 20
	// maxValues bounds the decoder's memory: each "{}," in a list becomes a whole struct.
	maxValues = 200_000
)

// ErrOtherVersion is the error of a status that has no part's report.
var ErrOtherVersion = errors.New("the agent is of another version, so only the gleaner in its pod can read its status")

// Detail is how much an agent is asked for.
type Detail string

// A brief status spares the agent the measuring of its containers.
const (
	Full  Detail = "/status"
	Brief Detail = "/status?brief"
)

// AskLocal asks the agent that listens on a port of loopback.
func AskLocal(ctx context.Context, port string, detail Detail) (*stats.Status, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", port))
	if err != nil {
		return nil, err
	}
	return ask(ctx, conn, detail)
}

// ask makes one request on conn, and closes it.
func ask(ctx context.Context, conn io.ReadWriteCloser, detail Detail) (*stats.Status, error) {
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	status, err := exchange(conn, detail)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return status, excerpt.Error(err)
}

func exchange(conn io.ReadWriter, detail Detail) (*stats.Status, error) {
	request, err := http.NewRequest(http.MethodGet, "http://127.0.0.1"+string(detail), nil)
	if err != nil {
		return nil, err
	}
	// If the write fails, the reason is in what the other side sent before it closed.
	_ = request.Write(conn)
	wire := &io.LimitedReader{R: conn, N: maxHeaders}
	//nolint:bodyclose // Closing it would read it to its end.
	response, err := http.ReadResponse(bufio.NewReader(wire), request)
	if err != nil {
		return nil, fmt.Errorf("ask the agent: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 500))
		return nil, fmt.Errorf("the agent answered %.60s: %s", response.Status, strings.TrimSpace(string(text)))
	}
	wire.N = maxStatus
	text, err := io.ReadAll(response.Body)
	if wire.N == 0 || bytes.Count(text, []byte(",")) > maxValues {
		return nil, errors.New("the answer is too large for a status: something other than the agent has its port")
	} else if err != nil {
		return nil, fmt.Errorf("read the agent's status: %w", err)
	}
	var status stats.Status
	if err := json.Unmarshal(text, &status); err != nil {
		return nil, fmt.Errorf("read the agent's status: %w", err)
	}
	if status.Node == "" {
		return nil, errors.New("the answer names no node: something other than the agent has its port")
	}
	if len(status.Parts) == 0 {
		return nil, ErrOtherVersion
	}
	return &status, nil
}

// ListensHere reports whether anything listens on a port of loopback.
func ListensHere(port string) bool {
	conn, err := net.DialTimeout("tcp", net.JoinHostPort("127.0.0.1", port), time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
