package runtimes

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shortDir is for sockets, whose paths have about 100 bytes at the most.
func shortDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "rt")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return dir
}

func listen(t *testing.T, path string) net.Listener {
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	listener, err := net.Listen("unix", path)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() }) // Its server may have closed it.
	return listener
}

func TestSocketDiscovery(t *testing.T) {
	const containerd = "/run/containerd/containerd.sock"
	const k3s = "/run/k3s/containerd/containerd.sock"
	const crio = "/run/crio/crio.sock"
	const docker = "/run/docker.sock"
	for name, c := range map[string]struct {
		sockets               []string
		endpoint, nodeRuntime string
		want                  socket
	}{
		"no socket":    {},
		"switched off": {[]string{containerd}, None, "", socket{}},
		"containerd": {
			[]string{containerd, docker}, "", "containerd://2.1.0", socket{"containerd", containerd},
		},
		"k3s beside Docker's own": {[]string{containerd, k3s}, "", "containerd://2.1.0-k3s1", socket{"containerd", k3s}},
		"Docker":                  {[]string{containerd, docker}, "", "docker://28.0.1", socket{"docker", docker}},
		"unknown runtime":         {[]string{crio}, "", "", socket{"cri-o", crio}},
		"only another runtime's":  {[]string{docker}, "", "cri-o://1.34.0", socket{}},
		"named, with a usual name": {
			[]string{"/x/docker.sock"}, "unix://ROOT/x/docker.sock", "containerd://2", socket{"docker", "/x/docker.sock"},
		},
		"named, the node's runtime": {
			[]string{"/x.sock"}, "ROOT/x.sock", "containerd://2", socket{"containerd", "/x.sock"},
		},
		"named, nothing else known": {[]string{"/x.sock"}, "ROOT/x.sock", "", socket{"cri", "/x.sock"}},
		"named, Docker's CRI adapter": {
			[]string{"/cri-dockerd.sock"}, "ROOT/cri-dockerd.sock", "docker://28.0.1", socket{"cri", "/cri-dockerd.sock"},
		},
	} {
		root := shortDir(t)
		for _, path := range c.sockets {
			listen(t, root+path)
		}
		got, err := locate(strings.Replace(c.endpoint, "ROOT", root, 1), c.nodeRuntime, []string{t.TempDir(), root})
		if got.path = strings.TrimPrefix(got.path, root); err != nil || got != c.want {
			t.Errorf("%s: got %v (%v), want %v", name, got, err, c.want)
		}
	}
}

func TestAnEndpointMustBeASocket(t *testing.T) {
	for _, endpoint := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing.sock")} {
		if _, err := Find(endpoint, ""); err == nil || !strings.Contains(err.Error(), endpoint+`" is not a Unix socket`) {
			t.Errorf("got %v", err)
		}
	}
}
