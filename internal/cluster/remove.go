package cluster

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// Remove takes the label and the resource off the node. Call it once Run has returned.
func (a *Actor) Remove(ctx context.Context) error {
	// The watch has ended, and a write may have been cut off. Only if asking fails is the old view used.
	node, err := a.node.Find(ctx)
	if err != nil {
		node = a.view()
	}
	if node == nil {
		return nil
	}
	if err := strip(ctx, a.node, node); !moot(err) {
		return err
	}
	return nil
}

// Restore takes the label and the resource off a node that has no agent. If the API server is away,
// the error is [kube.ErrUnreachable].
func Restore(ctx context.Context, config *rest.Config, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	node, err := kube.NewNode(config, name)
	if err != nil {
		return err
	}
	found, err := node.Find(ctx)
	if err != nil {
		return err
	}
	return strip(ctx, node, found)
}

func strip(ctx context.Context, node *kube.Node, found *corev1.Node) error {
	var failed []error
	if _, has := found.Labels[EnabledLabel]; has {
		if _, err := node.SetLabel(ctx, EnabledLabel, nil); err != nil {
			failed = append(failed, fmt.Errorf("remove the label %s: %w", EnabledLabel, err))
		}
	}
	if _, _, has := batchCPUOf(found); has {
		if _, err := node.SetResource(ctx, podtracker.BatchCPU, nil); err != nil {
			failed = append(failed, fmt.Errorf("remove the resource %s: %w", podtracker.BatchCPU, err))
		}
	}
	return errors.Join(failed...)
}
