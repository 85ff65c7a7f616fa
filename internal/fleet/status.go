package fleet

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"gleaner.dev/gleaner/pkg/stats"
)

// maxStatus is about a hundred times the status of a node with 250 pods.
const maxStatus = 16 << 20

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
	return status, err
}

func exchange(conn io.ReadWriter, detail Detail) (*stats.Status, error) {
	request, err := http.NewRequest(http.MethodGet, "http://127.0.0.1"+string(detail), nil)
	if err != nil {
		return nil, err
	}
	// If the write fails, the reason is in what the other side sent before it closed.
	_ = request.Write(conn)
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxStatus)), request)
	if err != nil {
		return nil, fmt.Errorf("ask the agent: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 500))
		return nil, fmt.Errorf("the agent answered %s: %s", response.Status, strings.TrimSpace(string(text)))
	}
	var status stats.Status
	if err := json.NewDecoder(response.Body).Decode(&status); err != nil {
		return nil, fmt.Errorf("read the agent's status: %w", err)
	}
	if status.Node == "" {
		return nil, errors.New("the answer names no node: something other than the agent has its port")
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
