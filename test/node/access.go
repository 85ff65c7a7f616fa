package node

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"gleaner.dev/gleaner/test/node/internal/remote"
)

// callTimeout bounds the calls that take no context.
const callTimeout = time.Minute

// Kubectl runs kubectl as an administrator, in the caller's working directory, and returns its
// combined output.
func (n *Node) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return n.control.Run(ctx, remote.Command{
		Argv: append([]string{"kubectl"}, args...), Env: []string{"KUBECONFIG=" + n.Kubeconfig},
		Dir: dir, Stdin: []byte(stdin),
	})
}

// Run runs a program as root on the node, and returns its combined output, also when it fails.
func (n *Node) Run(ctx context.Context, argv ...string) (string, error) {
	return n.worker.Run(ctx, remote.Command{Argv: argv})
}

// RunAsClient runs a program of the host's where kubectl runs, with KUBECONFIG set. Unlike a guest, that
// place has the host's files.
func (n *Node) RunAsClient(ctx context.Context, argv ...string) (string, error) {
	return n.control.Run(ctx, remote.Command{Argv: argv, Env: []string{"KUBECONFIG=" + n.Kubeconfig}})
}

// ReadFile reads a file. For a missing one, the error is fs.ErrNotExist.
func (n *Node) ReadFile(ctx context.Context, path string) ([]byte, error) {
	return n.worker.ReadFile(ctx, path)
}

// WriteFile writes a file, and makes its parent folders. On a namespace node, paths outside /etc,
// /opt, /run, /sys/fs/cgroup, /tmp, /var/lib and /var/log are the host's own.
func (n *Node) WriteFile(ctx context.Context, path string, data []byte) error {
	return n.worker.WriteFile(ctx, path, data, 0o644)
}

// Glob lists the paths that match a pattern of filepath.Match.
func (n *Node) Glob(ctx context.Context, pattern string) ([]string, error) {
	return n.worker.Glob(ctx, pattern)
}

// ReadFiles returns, by path, the content of every file under root with one of the base names.
// It skips files that vanish meanwhile.
func (n *Node) ReadFiles(ctx context.Context, root string, names ...string) (map[string]string, error) {
	return n.worker.ReadFiles(ctx, root, names)
}

// Dial opens a "tcp" or "unix" connection from the node.
func (n *Node) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return n.worker.Dial(ctx, network, address)
}

// A Process is a long-running program on the node.
type Process struct {
	PID int // as the node sees it

	host    *remote.Client
	process remote.Process
}

// Spawn starts a program as root on the node. It outlives ctx, and ends with the node at the latest.
func (n *Node) Spawn(ctx context.Context, argv ...string) (*Process, error) {
	process, err := n.worker.Start(ctx, remote.Command{Argv: argv})
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", strings.Join(argv, " "), err)
	}
	return &Process{PID: process.PID, host: n.worker, process: process}, nil
}

// Signal signals the process. The error is syscall.ESRCH if it has ended.
func (p *Process) Signal(signal syscall.Signal) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	return p.host.Signal(ctx, p.process, signal)
}

// Wait waits for the process to end. If a signal ended it, the code is 128 plus the signal's number.
func (p *Process) Wait(ctx context.Context) (exitCode int, err error) {
	return p.host.Wait(ctx, p.process)
}

// Output returns the combined output so far, or why it can't be read.
func (p *Process) Output() string {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	output, err := p.host.Output(ctx, p.process)
	if err != nil {
		return fmt.Sprintf("(the output of process %d can't be read: %v)", p.PID, err)
	}
	return string(output)
}
