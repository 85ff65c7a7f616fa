package remote

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
)

// A Client calls one server.
type Client struct {
	connect func(context.Context) (net.Conn, error)
	http    *http.Client
}

// NewClient returns a client of the server that connect leads to.
func NewClient(connect func(context.Context) (net.Conn, error)) *Client {
	return &Client{connect: connect, http: &http.Client{Transport: &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return connect(ctx) },
		MaxIdleConnsPerHost: 16,
	}}}
}

func call[Out, In any](ctx context.Context, c *Client, name string, in In) (Out, error) {
	var answer reply[Out]
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(in); err != nil {
		return answer.Value, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://node/"+name, &body)
	if err != nil {
		return answer.Value, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return answer.Value, fmt.Errorf("call the test node: %w", err)
	}
	defer func() {
		_, _ = io.Copy(io.Discard, response.Body) // so that the connection is used again
		_ = response.Body.Close()
	}()
	if err := gob.NewDecoder(response.Body).Decode(&answer); err != nil {
		return answer.Value, fmt.Errorf("read the test node's answer to %s (%s): %w", name, response.Status, err)
	}
	if answer.Err != nil {
		return answer.Value, answer.Err
	}
	return answer.Value, nil
}

// ReadFile is os.ReadFile on the node.
func (c *Client) ReadFile(ctx context.Context, path string) ([]byte, error) {
	return call[[]byte](ctx, c, "read", path)
}

// WriteFile is os.WriteFile on the node. It makes the parent folders.
func (c *Client) WriteFile(ctx context.Context, path string, data []byte, mode fs.FileMode) error {
	_, err := call[none](ctx, c, "write", writeRequest{path, data, uint32(mode)})
	return err
}

// Glob is filepath.Glob on the node.
func (c *Client) Glob(ctx context.Context, pattern string) ([]string, error) {
	return call[[]string](ctx, c, "glob", pattern)
}

// ReadFiles returns, by path, the content of every file under root that has one of the names.
func (c *Client) ReadFiles(ctx context.Context, root string, names []string) (map[string]string, error) {
	return call[map[string]string](ctx, c, "walk", walkRequest{root, names})
}

// Run runs a command and returns its output, which a failure's error quotes too.
func (c *Client) Run(ctx context.Context, command Command) (string, error) {
	result, err := call[Result](ctx, c, "run", command)
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("exit code %d: %s", result.ExitCode, bytes.TrimSpace(result.Output))
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", strings.Join(command.Argv, " "), err)
	}
	return string(result.Output), err
}

// Start starts a command, which outlives ctx.
func (c *Client) Start(ctx context.Context, command Command) (Process, error) {
	return call[Process](ctx, c, "start", command)
}

// Signal signals a process. The error is syscall.ESRCH if that has ended.
func (c *Client) Signal(ctx context.Context, p Process, signal syscall.Signal) error {
	_, err := call[none](ctx, c, "signal", signalRequest{p.ID, signal})
	return err
}

// Wait waits for a process to end, and returns its exit code.
func (c *Client) Wait(ctx context.Context, p Process) (int, error) {
	return call[int](ctx, c, "wait", p.ID)
}

// Output returns what a process has printed so far.
func (c *Client) Output(ctx context.Context, p Process) ([]byte, error) {
	return call[[]byte](ctx, c, "output", p.ID)
}

// Dial opens a stream connection from the node.
func (c *Client) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("call the test node: %w", err)
	}
	keepOpen := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = openTunnel(conn, network, address)
	if !keepOpen() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("on the test node: %w", err)
	}
	return conn, nil
}

func openTunnel(conn net.Conn, network, address string) error {
	query := url.Values{"network": {network}, "address": {address}}.Encode()
	if _, err := fmt.Fprintf(conn, "GET /dial?%s HTTP/1.1\r\nHost: node\r\n\r\n", query); err != nil {
		return err
	}
	// Read no further than the server's own words: what follows is the target's.
	head := make([]byte, len(tunnelOpen))
	if _, err := io.ReadFull(conn, head); err != nil || string(head) == tunnelOpen {
		return err
	}
	refusal, err := http.ReadResponse(bufio.NewReader(io.MultiReader(bytes.NewReader(head), conn)), nil)
	if err != nil {
		return err
	}
	reason, err := io.ReadAll(refusal.Body)
	return errors.Join(errors.New(strings.TrimSpace(string(reason))), err, refusal.Body.Close())
}
