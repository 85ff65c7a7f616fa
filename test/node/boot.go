package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/hack/tools"
	"gleaner.dev/gleaner/test/node/internal/remote"
)

type step func(context.Context) error

func (n *Node) boot(ctx context.Context, installed map[string]tools.Installed) error {
	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	if err := n.fillFolder(installed); err != nil {
		return err
	}
	bootWorker := func(context.Context) error { return nil }
	if n.Kind == Virtual {
		n.worker = remote.NewClient(func(ctx context.Context) (net.Conn, error) {
			return n.control.Dial(ctx, "tcp", guestServer)
		})
		bootWorker = func(ctx context.Context) error { return n.bootGuest(ctx, installed) }
	}
	n.services = n.defineServices()
	start := func(name ServiceName) step { return n.Service(name).Start }

	controlPlane := inOrder(start(etcd), start(APIServer), together(start(controllerManager), start(scheduler)))
	if n.Kind == ControlPlane {
		return inOrder(n.makeNetwork, controlPlane, until(n.admitsPods))(ctx)
	}
	return inOrder(
		n.makeNetwork,
		n.showOwnLoad,
		together(
			controlPlane,
			inOrder(start(InfluxDB), n.createDatabase),
			inOrder(bootWorker, start(Containerd), n.loadWorkload),
		),
		start(Kubelet),
		until(inOrder(n.isReady, n.admitsPods)),
	)(ctx)
}

// fillFolder puts programs, certificates and configuration into the node's folder.
func (n *Node) fillFolder(installed map[string]tools.Installed) error {
	for _, tool := range n.tools() {
		var err error
		switch tool.Name {
		case tools.CNI.Name: // its "bridge" is not the command of that name
			err = n.link("cni/bin", tool, installed[tool.Name])
		case n.crun().Name: // it may need the libraries beside it
			err = os.Symlink(installed[tool.Name].Dir, n.sandbox.path(crunFolder))
		default:
			err = n.link("bin", tool, installed[tool.Name])
		}
		if err != nil {
			return err
		}
	}
	pki, err := newPKI(n.Name)
	if err != nil {
		return fmt.Errorf("make certificates: %w", err)
	}
	kubelet, err := n.kubeletConfig("")
	if err != nil {
		return err
	}
	files := map[string]string{
		"ca.crt": string(pki.authority), "server.crt": string(pki.server.certificate), "server.key": string(pki.server.key),
		"admin.crt": string(pki.admin.certificate), "admin.key": string(pki.admin.key),
		"admin.kubeconfig":   n.kubeconfig(pki.authority, pki.admin),
		"kubelet.kubeconfig": n.kubeconfig(pki.authority, pki.kubelet),
		"kubelet.yaml":       string(kubelet), "containerd.toml": n.containerdConfig(),
		"cni/conf/10-pods.conflist": cniConfig, "influxdb.toml": influxDBConfig,
	}
	for name, content := range files {
		if err := writeFile(n.sandbox.path(name), content); err != nil {
			return err
		}
	}
	if err := errors.Join(os.Mkdir(n.sandbox.path("logs"), 0o755),
		os.Mkdir(n.sandbox.path("manifests"), 0o755)); err != nil {
		return err
	}
	return n.makeClients(pki)
}

// link makes a tool's programs appear in a folder of the node's.
func (n *Node) link(folder string, tool tools.Tool, installed tools.Installed) error {
	if err := os.MkdirAll(n.sandbox.path(folder), 0o755); err != nil {
		return err
	}
	for _, program := range tool.Programs {
		err := os.Symlink(installed.Path(program), n.sandbox.path(folder, program))
		if err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	return nil
}

func (n *Node) makeClients(pki pki) error {
	n.Config = &rest.Config{
		Host: n.APIServerURL, QPS: 1000, Burst: 2000, Dial: n.control.Dial,
		Proxy:           http.ProxyURL(nil), // never the environment's
		WarningHandler:  rest.NoWarnings{},  // Tests send odd pods on purpose.
		TLSClientConfig: rest.TLSClientConfig{CAData: pki.authority, CertData: pki.admin.certificate, KeyData: pki.admin.key},
	}
	var err error
	if n.http, err = rest.HTTPClientFor(n.Config); err != nil {
		return fmt.Errorf("make an HTTP client: %w", err)
	}
	if n.Client, err = kubernetes.NewForConfig(n.Config); err != nil {
		return fmt.Errorf("make a Kubernetes client: %w", err)
	}
	return nil
}

// makeNetwork makes the Service address of the API server a local one. Pods reach it through their
// gateway, with no kube-proxy.
func (n *Node) makeNetwork(ctx context.Context) error {
	commands := []string{
		"hostname " + n.Name,
		"ip link set lo up",
		"ip address add " + apiServerIP + "/32 dev lo",
		"ip link add " + bridgeName + " type bridge",
		"ip address add " + bridgeAddress + "/24 dev " + bridgeName,
		"ip link set " + bridgeName + " up",
		"ip route add default via " + deadEndAddress,
	}
	if n.Kind == Virtual {
		commands = append(commands,
			"tunctl -t "+guestTap,
			"ip link set "+guestTap+" master "+bridgeName+" up",
			"ip route add "+podNetwork+" via "+guestAddress)
	}
	for _, command := range commands {
		if _, err := n.control.Run(ctx, remote.Command{Argv: strings.Fields("busybox " + command)}); err != nil {
			return err
		}
	}
	return nil
}

// isReady is nil once a pod can be scheduled.
func (n *Node) isReady(ctx context.Context) error {
	node, err := n.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	if !ready {
		return fmt.Errorf("the node is not Ready: %v", node.Status.Conditions)
	}
	return nil
}

// admitsPods is nil once a pod in "default" can be admitted and given its token.
func (n *Node) admitsPods(ctx context.Context) error {
	core := n.Client.CoreV1()
	if _, err := core.ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{}); err != nil {
		return err
	}
	_, err := core.ConfigMaps("default").Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
	return err
}

func inOrder(steps ...step) step {
	return func(ctx context.Context) error {
		for _, step := range steps {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

// together runs steps side by side. The first failure cancels the others, and is the result.
func together(steps ...step) step {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		results := make(chan error)
		for _, step := range steps {
			go func() { results <- step(ctx) }()
		}
		var first error
		for range steps {
			if err := <-results; err != nil && first == nil {
				first = err
				cancel()
			}
		}
		return first
	}
}

func until(check step) step {
	return func(ctx context.Context) error { return poll(ctx, check) }
}

// poll repeats check until it succeeds or ctx ends.
func poll(ctx context.Context, check step) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, 15*time.Second)
		err := check(attempt)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w; the last try gave: %w", context.Cause(ctx), err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}
