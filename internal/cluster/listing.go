package cluster

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/stats"
)

// listing is an extended resource as it should stand on the Node.
type listing[T quantity] struct {
	name   corev1.ResourceName
	format resource.Format

	amount T
	// state is nil while the resource is switched off.
	state *stats.Offer[T]
	// overdrawn is set from when the node's pods ask for more than amount, until there is room that is worth a write.
	overdrawn bool
	// cleared is as for a [mark].
	cleared bool
}

func (l *listing[T]) switchOff() { l.amount, l.state, l.overdrawn = 0, nil, false }

// checkOverdraft decides whether the resource must leave the Node. Less than the pods request would have a kubelet that
// restarts fail them. Just as much would let the scheduler replace each one that ends, for ever.
// A resource that the Node lacks stops the scheduler, and not the kubelet.
func (l *listing[T]) checkOverdraft(band T) {
	free := l.amount - l.state.Requested
	l.overdrawn = free < 0 || l.overdrawn && l.state.Requested > 0 && free <= band
}

// correct adds to a patch what makes the Node agree with the listing, and reports whether that cannot wait.
func (l *listing[T]) correct(node *corev1.Node, withheld bool, patch kube.Resources) (urgent bool) {
	capacity, allocatable, has := amountsOf[T](node, l.name)
	l.cleared = l.state == nil && (l.cleared || !has)
	switch {
	case l.state == nil:
		if !l.cleared {
			patch[l.name] = nil
		}
	case withheld || l.overdrawn:
		if has {
			patch[l.name] = nil
		}
		return has
	case !has || capacity != l.amount || allocatable != l.amount:
		patch[l.name] = resource.NewQuantity(int64(l.amount), l.format)
		// A kubelet that takes its node for a new one zeroes the resource, and then fails the pods that ask for it.
		zeroed := min(capacity, allocatable) < max(l.state.Requested, 1)
		return zeroed || l.amount < allocatable
	}
	return false
}

// report returns the amount and the state for the status.
func (l *listing[T]) report(withheld bool) (T, *stats.Offer[T]) {
	if l.state == nil {
		return 0, nil
	}
	state := *l.state
	state.Withdrawn = withheld || l.overdrawn
	if withheld {
		return 0, &state
	}
	return l.amount, &state
}

func amountsOf[T quantity](node *corev1.Node, name corev1.ResourceName) (capacity, allocatable T, has bool) {
	c, inCapacity := node.Status.Capacity[name]
	a, inAllocatable := node.Status.Allocatable[name]
	return T(c.Value()), T(a.Value()), inCapacity || inAllocatable
}
