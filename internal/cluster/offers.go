package cluster

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// OfferNames are the extended resources by which a node offers what it has to spare.
var OfferNames = []corev1.ResourceName{podtracker.BatchCPU, podtracker.BatchMemory, podtracker.BatchPods}

// offers are all three resources. They share their writes.
type offers struct {
	cpu    batchResource[units.Millicores]
	memory batchResource[units.Bytes]
	slots  slots
	sizes  sizes
	losses losses
	// reclaimableMemory is the latest that was measured.
	reclaimableMemory units.Bytes

	needsPresence bool
	lastCordoned  time.Time
	vacancy       vacancy
	pace
	// written is the last patch that the API server took.
	written kube.Resources
}

func newOffers() offers {
	return offers{
		cpu: batchResource[units.Millicores]{
			listing: listing[units.Millicores]{name: podtracker.BatchCPU, format: resource.DecimalSI},
			supply:  cpuSupply, room: cpuRoom, booking: cpuOverbooking,
			requests: func(pod *podtracker.Pod) (_, _ units.Millicores) { return pod.Request, pod.BatchCPU },
		},
		memory: batchResource[units.Bytes]{
			listing: listing[units.Bytes]{name: podtracker.BatchMemory, format: resource.BinarySI},
			supply:  memorySupply, room: memoryRoom, booking: 100,
			requests: func(pod *podtracker.Pod) (_, _ units.Bytes) { return pod.MemoryRequest, pod.BatchMemory },
		},
		slots:  slots{listing: listing[units.Pods]{name: podtracker.BatchPods, format: resource.DecimalSI}},
		sizes:  newSizes(),
		losses: losses{victims: map[types.UID]time.Time{}},
	}
}

func (o *offers) decide(t tick, s Settings, node *corev1.Node, pods []podtracker.Pod) {
	o.needsPresence = s.NeedsPresence
	if node.Spec.Unschedulable {
		o.lastCordoned = t.Time
	}
	o.vacancy = o.vacancy.next(t.Time, node, pods)
	o.sizes.follow(t, pods)
	o.losses.follow(t, node, pods)
	ceilingLeft := o.losses.until.Sub(t.Time)
	o.cpu.decide(t, s.BatchCPU, node, pods, limits[units.Millicores]{ceiling: o.losses.cpu, ceilingLeft: ceilingLeft})
	o.memory.decide(t, s.BatchMemory, node, pods, limits[units.Bytes]{
		excess: wholeMiB(o.sizes.excess), ceiling: o.losses.memory, ceilingLeft: ceilingLeft,
	})
	if s.BatchCPU && s.BatchMemory {
		o.slots.decide(t, node, pods, &o.sizes, max(o.memory.amount-o.memory.state.Requested, 0))
	} else {
		o.slots.switchOff()
	}
	if memory := t.Room.BatchMemory; memory.Measured {
		o.reclaimableMemory = wholeMiB(memory.Allowed)
	}
}

// correct returns the patch that makes the Node agree with the offers, and whether that cannot wait.
func (o *offers) correct(t tick, node *corev1.Node) (patch kube.Resources, urgent bool) {
	patch = kube.Resources{}
	withheld := o.withheld(t, node) != nil
	cpuUrgent := o.cpu.correct(node, withheld, patch)
	memoryUrgent := o.memory.correct(node, withheld, patch)
	slotsUrgent := o.slots.correct(node, withheld, patch)
	return patch, cpuUrgent || memoryUrgent || slotsUrgent
}

// cleared reports whether all three are switched off, and have left the Node.
func (o *offers) cleared() bool { return o.cpu.cleared && o.memory.cleared && o.slots.cleared }

// report puts the offers into the status.
func (o *offers) report(t tick, node *corev1.Node, state *stats.Cluster) {
	state.Withheld = o.withheld(t, node)
	withheld := state.Withheld != nil
	state.BatchCPU, state.CPUOffer = o.cpu.report(withheld)
	state.BatchMemory, state.MemoryOffer = o.memory.report(withheld)
	state.BatchPods, state.PodsOffer = o.slots.report(withheld)
}

// due returns what to write now, if anything.
func (o *offers) due(t tick, now time.Time, node *corev1.Node) (kube.Resources, bool) {
	patch, urgent := o.correct(t, node)
	// The pause after a write is for a server that fails, or a writer that undoes it. News does not wait for that.
	if len(patch) > 0 && o.written != nil && !maps.EqualFunc(patch, o.written, sameAmount) {
		o.pace = pace{due: o.pace.due}
	}
	return patch, o.ready(now, len(patch) > 0, urgent)
}

func sameAmount(a, b *resource.Quantity) bool { return a == b || a != nil && b != nil && a.Equal(*b) }

func (a *Actor) keepOffers(ctx context.Context, node *corev1.Node) {
	offers := &a.plan.offers
	patch, due := offers.due(a.plan.last, a.now(), node)
	if !due {
		return
	}
	offers.written = nil
	a.write(ctx, &offers.pace, offering, func(ctx context.Context) (*corev1.Node, error) {
		node, err := a.node.SetResources(ctx, patch)
		if err == nil {
			offers.written = patch
		}
		return node, err
	})
}

// keepOffersAfterLoss takes the offers off before a pod that has just been evicted can be gone.
func (a *Actor) keepOffersAfterLoss(ctx context.Context) {
	if node := a.view(); node != nil && a.plan.offers.losses.pending {
		a.keepOffers(ctx, node)
	}
}
