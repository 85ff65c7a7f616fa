package runtimes

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"gleaner.dev/gleaner/pkg/units"
)

// None is the endpoint that switches the runtime off.
const None = "none"

type socket struct{ kind, path string }

// usualSockets has the distributions' own first: beside them, /run/containerd may be Docker's.
var usualSockets = []socket{
	{"containerd", "/run/k3s/containerd/containerd.sock"},
	{"containerd", "/run/k0s/containerd.sock"},
	{"containerd", "/var/snap/microk8s/common/run/containerd.sock"},
	{"containerd", "/run/containerd/containerd.sock"},
	{"cri-o", "/run/crio/crio.sock"},
	{"docker", "/run/docker.sock"},
}

// hostRoots are where the host's files are seen: in the agent's pod, and on the host itself.
var hostRoots = []string{"/host", "/"}

// Find connects to endpoint or, if that is empty, to the usual socket of the node's runtime.
// nodeRuntime is as the Node reports it, such as "containerd://2.1.0", or empty if unknown. Without
// a socket, Find returns nil and no error.
func Find(endpoint, nodeRuntime string) (Runtime, error) {
	found, err := locate(endpoint, nodeRuntime, hostRoots)
	if err != nil || found.path == "" {
		return nil, err
	}
	return newClient(found)
}

func newClient(at socket) (Runtime, error) {
	if at.kind == "docker" {
		return newDocker(at.path)
	}
	return newCRI(at)
}

func locate(endpoint, nodeRuntime string, roots []string) (socket, error) {
	kind, _, _ := strings.Cut(nodeRuntime, "://")
	if endpoint == None {
		return socket{}, nil
	}
	if endpoint != "" {
		path := strings.TrimPrefix(endpoint, "unix://")
		if !isSocket(path) {
			return socket{}, fmt.Errorf("%q is not a Unix socket: "+
				"name the runtime's socket, leave it empty to have it found, or say %s", endpoint, None)
		}
		for _, usual := range usualSockets {
			if filepath.Base(usual.path) == filepath.Base(path) {
				return socket{usual.kind, path}, nil
			}
		}
		// cri-dockerd serves CRI, though its node reports Docker.
		if kind == "" || filepath.Base(path) == "cri-dockerd.sock" {
			kind = "cri"
		}
		return socket{kind, path}, nil
	}
	if found := existing(kind, roots); len(found) > 0 {
		return found[0], nil
	}
	return socket{}, nil
}

// existing returns the usual sockets that exist, of one kind or, if that is empty, of all.
func existing(kind string, roots []string) (found []socket) {
	for _, usual := range usualSockets {
		for _, root := range roots {
			if path := filepath.Join(root, usual.path); (kind == "" || kind == usual.kind) && isSocket(path) {
				found = append(found, socket{usual.kind, path})
			}
		}
	}
	return found
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeSocket
}

// bandwidth reads a runtime's record, in which 0 means "not set".
func bandwidth(quota, period int64) units.Bandwidth {
	b := units.Bandwidth{Quota: units.Microseconds(quota), Period: units.Microseconds(period)}
	if quota <= 0 {
		b.Quota = units.NoQuota
	}
	if period <= 0 {
		b.Period = units.DefaultPeriod
	}
	return b
}

// reconnectDelay is the wait between attempts at a local socket.
const reconnectDelay = time.Second

// keepWatching runs stream again whenever it ends.
func keepWatching(ctx context.Context, report func(Event), stream func()) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		stream()
		if ctx.Err() == nil {
			report(Event{Type: Disconnected})
		}
	}, reconnectDelay)
}
