package cluster

import (
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// EnabledLabel on a Node says whether it takes more BE pods.
const EnabledLabel = "hyperpilot.io/be-enabled"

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
	found, has := node.Labels[EnabledLabel]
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
			return a.node.SetLabel(ctx, EnabledLabel, want)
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
