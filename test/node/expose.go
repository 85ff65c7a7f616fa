package node

import (
	"context"
	"io"
	"net"
	"strings"
)

// Expose passes a port of the host's loopback on to the API server, until ctx ends. It returns an
// administrator's kubeconfig for that port, and the path of a kubectl.
func (n *Node) Expose(ctx context.Context) (kubeconfig, kubectl string, err error) {
	installed, err := n.cache.Install(ctx, n.kubernetesTool())
	if err != nil {
		return "", "", err
	}
	own, err := n.control.ReadFile(ctx, n.Kubeconfig)
	if err != nil {
		return "", "", err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go n.relay(ctx, client)
		}
	}()
	return strings.Replace(string(own), n.APIServerURL, "https://"+listener.Addr().String(), 1),
		installed.Path("kubectl"), nil
}

// relay ends when either side does. The client sees a failure as a closed connection.
func (n *Node) relay(ctx context.Context, client net.Conn) {
	defer func() { _ = client.Close() }()
	server, err := n.control.Dial(ctx, "tcp", strings.TrimPrefix(n.APIServerURL, "https://"))
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
