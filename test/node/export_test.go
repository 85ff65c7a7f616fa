package node

import (
	"context"

	"gleaner.dev/gleaner/hack/tools"
	"gleaner.dev/gleaner/test/node/internal/remote"
)

// Layout returns what the node has made on the host.
func (n *Node) Layout() remote.Layout { return n.sandbox.Layout }

// StartBare makes a node's namespaces, and boots nothing in them.
func StartBare(ctx context.Context) (*Node, error) {
	cache, err := tools.OpenCache(nil)
	if err != nil {
		return nil, err
	}
	sandbox, err := startSandbox(ctx, cache)
	if err != nil {
		return nil, err
	}
	return &Node{sandbox: sandbox, worker: remote.NewClient(sandbox.connect)}, nil
}
