package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
)

// Remove takes the label and the resource off the node. Call it once Run has returned.
func (a *Actor) Remove(ctx context.Context) error {
	// The permission may be about to go, so the first attempt does not wait for a fresh view. The
	// second is for a write that the view has missed.
	var err error
	if node := a.view(); node != nil {
		err = strip(ctx, a.node, node)
	}
	if node, unread := a.node.Find(ctx); unread == nil {
		err = strip(ctx, a.node, node)
	}
	if subjectGone(err) {
		return nil
	}
	return err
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

// strip sends its two requests side by side.
func strip(ctx context.Context, node *kube.Node, found *corev1.Node) error {
	var requests sync.WaitGroup
	var label, resource error
	if _, has := found.Labels[EnabledLabel]; has {
		requests.Go(func() {
			if _, err := node.SetLabel(ctx, EnabledLabel, nil); err != nil {
				label = fmt.Errorf("remove the label %s: %w", EnabledLabel, err)
			}
		})
	}
	if _, _, has := batchCPUOf(found); has {
		requests.Go(func() {
			if _, err := node.SetResource(ctx, podtracker.BatchCPU, nil); err != nil {
				resource = fmt.Errorf("remove the resource %s: %w", podtracker.BatchCPU, err)
			}
		})
	}
	requests.Wait()
	return errors.Join(label, resource)
}
