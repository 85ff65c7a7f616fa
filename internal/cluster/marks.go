package cluster

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// enabledLabel on a Node says whether it takes more BE pods.
const enabledLabel = "hyperpilot.io/be-enabled"

// mark is the state of the label, or of the resource.
type mark struct {
	pace
	// cleared is set once a mark that is switched off has gone. If it comes back, it is not the agent's.
	cleared bool
}

// view returns the Node, or nil. The answer to a write stands in until the watch has caught up.
func (a *Actor) view() *corev1.Node {
	seen := a.node.Object()
	if seen != nil && seen == a.outdated {
		return a.written
	}
	return seen
}

func (a *Actor) write(ctx context.Context, m *mark, what string, patch func(context.Context) (*corev1.Node, error)) error {
	err := a.request(ctx, what, func(ctx context.Context) error {
		seen := a.node.Object()
		written, err := patch(ctx)
		if err == nil {
			a.outdated, a.written = seen, written
		}
		return err
	})
	m.tried(a.now(), err)
	return err
}

func (a *Actor) keepLabel(ctx context.Context, node *corev1.Node, on bool) {
	found, has := node.Labels[enabledLabel]
	a.label.cleared = !on && (a.label.cleared || !has)
	var want *string
	needed := !a.label.cleared
	if on {
		want = new(strconv.FormatBool(!a.gate.closed))
		needed = found != *want
	}
	if a.label.ready(a.now(), needed, on && a.last.stopped()) {
		// The pace has taken note of an error, and the request has logged it.
		_ = a.write(ctx, &a.label, labelling, func(ctx context.Context) (*corev1.Node, error) {
			return a.node.SetLabel(ctx, enabledLabel, want)
		})
	}
}

func (a *Actor) keepResource(ctx context.Context, node *corev1.Node, on bool, requested units.Millicores) {
	capacity, allocatable, has := batchCPUOf(node)
	a.batch.cleared = !on && (a.batch.cleared || !has)
	var want *resource.Quantity
	needed, urgent := !a.batch.cleared, false
	if on {
		amount := max(a.offer.amount, requested)
		want = resource.NewQuantity(int64(amount), resource.DecimalSI)
		needed = a.offer.made && (!has || capacity != amount || allocatable != amount)
		// A kubelet that takes its node for a new one zeroes the resource, and then fails the pods that ask for it.
		urgent = min(capacity, allocatable) < max(requested, 1)
	}
	if !a.batch.ready(a.now(), needed, urgent) {
		return
	}
	err := a.write(ctx, &a.batch, offering, func(ctx context.Context) (*corev1.Node, error) {
		return a.node.SetResource(ctx, podtracker.BatchCPU, want)
	})
	// Jitter and retries must not bring the next change closer than a minute.
	if err == nil && on && a.offer.amount != a.offered {
		a.offered, a.offer.due = a.offer.amount, a.now().Add(offerEvery)
	}
}

func batchCPUOf(node *corev1.Node) (capacity, allocatable units.Millicores, has bool) {
	c, inCapacity := node.Status.Capacity[podtracker.BatchCPU]
	a, inAllocatable := node.Status.Allocatable[podtracker.BatchCPU]
	return units.Millicores(c.Value()), units.Millicores(a.Value()), inCapacity || inAllocatable
}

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
	if _, has := found.Labels[enabledLabel]; has {
		requests.Go(func() { _, label = node.SetLabel(ctx, enabledLabel, nil) })
	}
	if _, _, has := batchCPUOf(found); has {
		requests.Go(func() { _, resource = node.SetResource(ctx, podtracker.BatchCPU, nil) })
	}
	if requests.Wait(); label != nil {
		return fmt.Errorf("remove the label %s: %w", enabledLabel, label)
	} else if resource != nil {
		return fmt.Errorf("remove the resource %s: %w", podtracker.BatchCPU, resource)
	}
	return nil
}
