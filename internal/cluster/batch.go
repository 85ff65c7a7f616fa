package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// useKnownAfter is how long a new service must have been ready. By then its use shows in the room of either resource.
const useKnownAfter = offerEvery

// batchResource is an extended resource by which the node offers what it has to spare.
type batchResource[T quantity] struct {
	name   corev1.ResourceName
	format resource.Format
	supply func(tick) supply[T]
	room   func(window[T]) T
	// requests returns what a pod asks for of the ordinary resource, and of this one.
	requests func(*podtracker.Pod) (ordinary, batch T)

	window window[T]
	offer  offer[T]
	// state is nil while the resource is switched off. cleared is as for a [mark].
	state   *stats.Offer[T]
	cleared bool
}

func cpuSupply(t tick) supply[units.Millicores] {
	s := supply[units.Millicores]{measured: t.Room.Measured, reclaimable: t.Room.Reclaimable, pressed: t.stopped(), band: offerBand.Of(t.Pool)}
	if !s.pressed {
		s.allowed = t.Room.Allowed
	}
	if t.Load != nil {
		s.used = (t.Load.HP + t.Load.System).Of(t.Size)
	}
	return s
}

// memorySupply remembers the peaks of the services' heap, and allows no more than there is now: memory that a service has
// just taken does not come back as CPU does. The services' cache is no peak, since it may prove to be unused.
// A node that is short offers nothing, or a victim's successor would take its place.
func memorySupply(t tick) supply[units.Bytes] {
	use := t.memoryUse()
	s := supply[units.Bytes]{
		measured: use.Allocatable > 0, used: use.HPWorkingSet, reclaimable: wholeMiB(use.Heap),
		pressed: t.stopped() || t.shortOfMemory(), band: use.Allocatable.Share(offerBand),
	}
	if !s.pressed {
		s.allowed = wholeMiB(use.Reclaimable)
	}
	return s
}

func wholeMiB(b units.Bytes) units.Bytes { return b - b%units.MiB }

// isNewService is true until an HP pod's use is known. One that never gets ready is taken as it is after a whole window.
func isNewService(pod *podtracker.Pod, now time.Time) bool {
	return pod.Class == podtracker.HP && !pod.Terminating && (pod.Placed.IsZero() || now.Sub(pod.Placed) < offerWindow) &&
		(!pod.Ready || now.Sub(pod.ReadySince) < useKnownAfter)
}

// decide keeps the window even while the resource is off: the node's capacity is reported from it.
func (b *batchResource[T]) decide(t tick, on bool, node *corev1.Node, pods []podtracker.Pod) {
	s := b.supply(t)
	if b.window = b.window.add(t.Time, s); !on {
		b.offer, b.state = offer[T]{}, nil
		return
	}
	b.state = new(stats.Offer[T])
	for i := range pods {
		ordinary, batch := b.requests(&pods[i])
		if b.state.Requested += batch; isNewService(&pods[i], t.Time) {
			b.state.Reserved += ordinary
		}
	}
	capacity, _, has := amountsOf[T](node, b.name)
	if b.offer.due.IsZero() && max(capacity, b.state.Requested) > 0 {
		b.offer = inherit(capacity, b.state.Reserved, t.Time)
	}
	b.offer = b.offer.next(t.Time, s, func() T { return b.room(b.window) }, b.state.Reserved)
	// Less than the pods request would have a kubelet that restarts fail them. Just as much would let the scheduler
	// replace each one that ends, for ever. A resource that the Node lacks stops the scheduler, and not the kubelet.
	// It comes back once there is room worth a write.
	free := b.offer.amount - b.state.Requested
	b.state.Withdrawn = free < 0 || !has && b.state.Requested > 0 && free <= s.band
}

// correct adds to a patch what makes the Node agree with the offer, and reports whether that cannot wait.
func (b *batchResource[T]) correct(node *corev1.Node, patch kube.Resources) (urgent bool) {
	capacity, allocatable, has := amountsOf[T](node, b.name)
	b.cleared = b.state == nil && (b.cleared || !has)
	switch amount := b.offer.amount; {
	case b.state == nil && !b.cleared:
		patch[b.name] = nil
	case b.state == nil || !b.offer.made:
	case b.state.Withdrawn:
		if urgent = has; has {
			patch[b.name] = nil
		}
	case !has || capacity != amount || allocatable != amount:
		patch[b.name] = resource.NewQuantity(int64(amount), b.format)
		// A kubelet that takes its node for a new one zeroes the resource, and then fails the pods that ask for it.
		urgent = amount < allocatable || min(capacity, allocatable) < max(b.state.Requested, 1)
	}
	return urgent
}

// offers are both resources. They share their writes.
type offers struct {
	cpu    batchResource[units.Millicores]
	memory batchResource[units.Bytes]
	// reclaimableMemory is the latest that was measured.
	reclaimableMemory units.Bytes
	pace
}

func newOffers() offers {
	return offers{
		cpu: batchResource[units.Millicores]{
			name: podtracker.BatchCPU, format: resource.DecimalSI, supply: cpuSupply, room: cpuRoom,
			requests: func(pod *podtracker.Pod) (_, _ units.Millicores) { return pod.Request, pod.BatchCPU },
		},
		memory: batchResource[units.Bytes]{
			name: podtracker.BatchMemory, format: resource.BinarySI, supply: memorySupply, room: memoryRoom,
			requests: func(pod *podtracker.Pod) (_, _ units.Bytes) { return pod.MemoryRequest, pod.BatchMemory },
		},
	}
}

func (o *offers) decide(t tick, s Settings, node *corev1.Node, pods []podtracker.Pod) {
	o.cpu.decide(t, s.BatchCPU, node, pods)
	o.memory.decide(t, s.BatchMemory, node, pods)
	if use := t.memoryUse(); use.Allocatable > 0 {
		o.reclaimableMemory = wholeMiB(use.Reclaimable)
	}
}

// correct returns the patch that makes the Node agree with both offers, and whether that cannot wait.
func (o *offers) correct(node *corev1.Node) (patch kube.Resources, urgent bool) {
	patch = kube.Resources{}
	cpuUrgent, memoryUrgent := o.cpu.correct(node, patch), o.memory.correct(node, patch)
	return patch, cpuUrgent || memoryUrgent
}

// due returns what to write now, if anything.
func (o *offers) due(now time.Time, node *corev1.Node) (kube.Resources, bool) {
	patch, urgent := o.correct(node)
	return patch, o.ready(now, len(patch) > 0, urgent)
}

func (a *Actor) keepOffers(ctx context.Context, node *corev1.Node) {
	if patch, due := a.plan.offers.due(a.now(), node); due {
		a.write(ctx, &a.plan.offers.pace, offering, func(ctx context.Context) (*corev1.Node, error) { return a.node.SetResources(ctx, patch) })
	}
}

func amountsOf[T quantity](node *corev1.Node, name corev1.ResourceName) (capacity, allocatable T, has bool) {
	c, inCapacity := node.Status.Capacity[name]
	a, inAllocatable := node.Status.Allocatable[name]
	return T(c.Value()), T(a.Value()), inCapacity || inAllocatable
}
