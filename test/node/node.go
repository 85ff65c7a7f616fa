package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/hack/tools"
	"gleaner.dev/gleaner/test/node/internal/remote"
)

// Kind says where the kubelet and the containers run.
type Kind string

const (
	// Namespace is fast. It has the host's kernel and cgroup version, and the cgroupfs driver.
	Namespace Kind = "namespace"
	// Virtual is a guest under qemu, with cgroup v2 and the systemd driver.
	Virtual Kind = "virtual"
	// ControlPlane has the API server, its controllers and the scheduler, and no kubelet, runtime or InfluxDB.
	ControlPlane Kind = "control-plane"
)

// Options choose a node. The zero value is a silent namespace node.
type Options struct {
	Kind          Kind
	Kubernetes    Version // if empty, the default of the kind
	OldKernel     bool    // Linux 6.1 in place of 6.12, on a virtual node
	OldContainerd bool    // Debian's 1.6 in place of 2.x
	Crun          bool    // containerd runs crun in place of runc
	// MutatingPolicy has 1.34 serve MutatingAdmissionPolicy, as v1alpha1 and v1beta1. 1.37 always serves it, as v1.
	MutatingPolicy bool
	// AlwaysPullImages switches that admission plugin on. No pod starts then, since the node reaches no registry.
	AlwaysPullImages bool
	// OwnLoad gives a namespace node and its containers a /proc/stat in which other work on the machine is idle time.
	// An agent there finds room beside other nodes, but may never find its node full.
	OwnLoad  bool
	Progress io.Writer
}

// The node's network. Every node has the same addresses, in a network namespace of its own.
const (
	bridgeName      = "node0"
	bridgeAddress   = "10.200.0.1"
	guestAddress    = "10.200.0.2"
	deadEndAddress  = "10.200.0.254" // the default gateway, which does not exist
	podNetwork      = "10.244.0.0/22"
	serviceNetwork  = "10.96.0.0/16"
	apiServerIP     = "10.96.0.1" // the kubernetes Service's address
	influxDBAddress = bridgeAddress + ":8086"
)

const bootTimeout = 10 * time.Minute

// A Node is a running test node.
type Node struct {
	Name    string
	Kind    Kind
	CPUs    int
	Address string

	Kubernetes Version
	OldKernel  bool

	Client kubernetes.Interface
	Config *rest.Config // an administrator's, for use in the calling process

	APIServerURL string
	InfluxURL    string
	Kubeconfig   string // an administrator's file on the node
	StaticPodDir string

	options  Options
	cache    *tools.Cache
	sandbox  *sandbox
	control  *remote.Client // in the namespaces, where the control plane runs
	worker   *remote.Client // where the kubelet runs: the same, or the guest
	http     *http.Client   // from the namespaces, with the administrator's certificate
	services map[ServiceName]*Service

	dockerMu sync.Mutex
}

// Unavailable says why this machine or user can't run a node of that kind, or is nil if it can.
func Unavailable(kind Kind) error {
	switch {
	case kind != Namespace && kind != Virtual && kind != ControlPlane:
		return fmt.Errorf("no test node is of the kind %q: use %q, %q or %q", kind, Namespace, Virtual, ControlPlane)
	case runtime.GOOS != "linux":
		return fmt.Errorf("the test node needs Linux, and this is %s", runtime.GOOS)
	case os.Geteuid() != 0:
		return errors.New("the test node needs root, to make namespaces and cgroups: run as root")
	case kind == Virtual && runtime.GOARCH != "amd64":
		return fmt.Errorf("the virtual test node needs amd64, and this is %s", runtime.GOARCH)
	}
	return nil
}

// Start installs what is missing and boots a node. It returns when the node is Ready and can run a
// pod in the namespace "default". The node outlives ctx.
func Start(ctx context.Context, options Options) (*Node, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	cache, err := tools.OpenCache(options.Progress)
	if err != nil {
		return nil, err
	}
	n := &Node{
		Name: string(options.Kind) + "-node", Kind: options.Kind, CPUs: runtime.NumCPU(), Address: bridgeAddress,
		APIServerURL: "https://" + apiServerIP + ":443", InfluxURL: "http://" + influxDBAddress,
		Kubeconfig: onNode("admin.kubeconfig"), StaticPodDir: onNode("manifests"),
		Kubernetes: options.Kubernetes, OldKernel: options.OldKernel,
		options: options, cache: cache,
	}
	if n.Kind == Virtual {
		n.CPUs, n.Address = guestCPUs, guestAddress
	}
	installed, err := cache.InstallAll(ctx, n.tools()...)
	if err != nil {
		return nil, err
	}
	if n.sandbox, err = startSandbox(ctx, cache); err != nil {
		return nil, err
	}
	n.control = remote.NewClient(n.sandbox.connect)
	n.worker = n.control

	started := time.Now()
	cache.Report("starting " + n.Name)
	if err := n.boot(ctx, installed); err != nil {
		logs := n.Logs(ctx)
		return nil, errors.Join(fmt.Errorf("start %s: %w\n%s", n.Name, err, logs), n.Close())
	}
	cache.Report(fmt.Sprintf("%s is ready after %.0f s", n.Name, time.Since(started).Seconds()))
	return n, nil
}

// Close ends every process of the node, and removes its cgroups and files. It may be called again.
func (n *Node) Close() error { return n.sandbox.close() }

func (n *Node) crun() tools.Tool {
	if n.Kind == Virtual {
		return tools.SystemdCrun
	}
	return tools.Crun
}

// onNode is the node's path of a file in the node's folder.
func onNode(name string) string { return remote.Dir + "/" + name }
