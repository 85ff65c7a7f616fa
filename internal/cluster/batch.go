package cluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// batchResource is an extended resource by which the node offers what it has to spare.
type batchResource[T quantity] struct {
	name   corev1.ResourceName
	format resource.Format
	// writing is its kind of write.
	writing string
	supply  func(tick) supply[T]
	request func(podtracker.Pod) T

	mark
	offer offer[T]
	// offered is the last amount that was written.
	offered T
}

func newBatchCPU() batchResource[units.Millicores] {
	return batchResource[units.Millicores]{
		name: podtracker.BatchCPU, format: resource.DecimalSI, writing: offeringCPU, supply: cpuSupply,
		request: func(pod podtracker.Pod) units.Millicores { return pod.BatchCPU },
	}
}

func cpuSupply(t tick) supply[units.Millicores] {
	return supply[units.Millicores]{measured: t.Room.Measured, reclaimable: t.Room.Reclaimable, allowed: t.Room.Allowed, band: offerBand.Of(t.Pool)}
}

func newBatchMemory() batchResource[units.Bytes] {
	return batchResource[units.Bytes]{
		name: podtracker.BatchMemory, format: resource.BinarySI, writing: offeringMemory, supply: memorySupply,
		request: func(pod podtracker.Pod) units.Bytes { return pod.BatchMemory },
	}
}

// memorySupply allows no more than there is now: memory that a service has just taken does not come back as CPU does.
func memorySupply(t tick) supply[units.Bytes] {
	use := t.memoryUse()
	whole := use.Reclaimable - use.Reclaimable%units.MiB
	return supply[units.Bytes]{measured: use.Allocatable > 0, reclaimable: whole, allowed: whole, band: use.Allocatable.Share(offerBand)}
}

func (b *batchResource[T]) requestedBy(pods []podtracker.Pod) (sum T) {
	for _, pod := range pods {
		sum += b.request(pod)
	}
	return sum
}

func (b *batchResource[T]) decide(t tick, on bool, node *corev1.Node, pods []podtracker.Pod) {
	if !on {
		b.offer = offer[T]{}
		return
	}
	requested := b.requestedBy(pods)
	if capacity, _, _ := amountsOf[T](node, b.name); b.offer.due.IsZero() && max(capacity, requested) > 0 {
		b.offer = inherit(capacity, t.Time)
	}
	b.offer = b.offer.next(t, b.supply(t), requested)
}

// keep makes the Node agree with the offer.
func (b *batchResource[T]) keep(ctx context.Context, a *Actor, on bool, node *corev1.Node, pods []podtracker.Pod) {
	capacity, allocatable, has := amountsOf[T](node, b.name)
	b.cleared = !on && (b.cleared || !has)
	var want *resource.Quantity
	needed, urgent := !b.cleared, false
	if on {
		requested := b.requestedBy(pods)
		amount := max(b.offer.amount, requested)
		want = resource.NewQuantity(int64(amount), b.format)
		needed = b.offer.made && (!has || capacity != amount || allocatable != amount)
		// A kubelet that takes its node for a new one zeroes the resource, and then fails the pods that ask for it.
		urgent = min(capacity, allocatable) < max(requested, 1)
	}
	if !b.ready(a.now(), needed, urgent) {
		return
	}
	err := a.write(ctx, &b.mark, b.writing, func(ctx context.Context) (*corev1.Node, error) {
		return a.node.SetResource(ctx, b.name, want)
	})
	// Jitter and retries must not bring the next change closer than a minute.
	if err == nil && on && b.offer.amount != b.offered {
		b.offered, b.offer.due = b.offer.amount, a.now().Add(offerEvery)
	}
}

func amountsOf[T quantity](node *corev1.Node, name corev1.ResourceName) (capacity, allocatable T, has bool) {
	c, inCapacity := node.Status.Capacity[name]
	a, inAllocatable := node.Status.Allocatable[name]
	return T(c.Value()), T(a.Value()), inCapacity || inAllocatable
}
