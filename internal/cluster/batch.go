package cluster

import (
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
	"gleaner.dev/gleaner/pkg/units"
)

// useKnownAfter is how long a new service must have been ready. By then its use shows in the room of either resource.
const useKnownAfter = offerEvery

// cpuOverbooking is how much batch CPU a node offers for its room. A place stands empty from one pod's end until the
// next one runs, the offer holds only whole pods, and a pod with a limit cannot fill those gaps. The others only wait
// for their turn.
const cpuOverbooking units.Percent = 150

// scaled returns a share of an amount.
func scaled[T quantity](amount T, share units.Percent) T {
	return T(math.Round(float64(amount) * float64(share) / 100))
}

// batchResource is an extended resource by which the node offers what it has to spare.
type batchResource[T quantity] struct {
	listing[T]
	supply func(tick) supply[T]
	room   func(window[T]) T
	// booking is how much the Node lists for the room that it offers.
	booking units.Percent
	// requests returns what a pod asks for of the ordinary resource, and of this one.
	requests func(*podtracker.Pod) (ordinary, batch T)

	window window[T]
	offer  offer[T]
}

func cpuSupply(t tick) supply[units.Millicores] {
	cpu := t.Room.BatchCPU
	s := supply[units.Millicores]{
		measured: cpu.Measured, used: cpu.Used, reclaimable: cpu.Reclaimable,
		pressed: t.stopped(), band: offerBand.Of(cpu.Size),
	}
	if !s.pressed {
		s.allowed = cpu.Allowed
	}
	return s
}

// memorySupply has nothing while the node is short, or a victim's successor would take its place.
func memorySupply(t tick) supply[units.Bytes] {
	memory := t.Room.BatchMemory
	s := supply[units.Bytes]{
		measured: memory.Measured, used: memory.Used, reclaimable: wholeMiB(memory.Reclaimable),
		pressed: t.pressed(), band: memory.Size.Share(offerBand), margin: wholeMiB(memory.Size.Share(offerMargin)),
	}
	if !s.pressed {
		s.allowed = wholeMiB(memory.Allowed)
	}
	return s
}

func wholeMiB(b units.Bytes) units.Bytes { return b - b%units.MiB }

// isNewService is true until an HP pod's use is known. One that never gets ready counts as it is after a whole window.
func isNewService(pod *podtracker.Pod, now time.Time) bool {
	recent := pod.Placed.IsZero() || now.Sub(pod.Placed) < offerWindow
	useKnown := pod.Ready && now.Sub(pod.ReadySince) >= useKnownAfter
	return pod.Class == podtracker.HP && !pod.Terminating && recent && !useKnown
}

// limits are what the node's own BE pods take off an offer.
type limits[T quantity] struct {
	// excess is what they hold beyond their asks.
	excess T
	// ceiling is the most to offer for the time that is left of it.
	ceiling     T
	ceilingLeft time.Duration
}

// decide keeps the window even while the resource is off: the node's capacity is reported from it.
func (b *batchResource[T]) decide(t tick, on bool, node *corev1.Node, pods []podtracker.Pod, l limits[T]) {
	s := b.supply(t)
	b.window = b.window.add(t.Time, s)
	if !on {
		b.offer = offer[T]{}
		b.switchOff()
		return
	}
	b.state = &stats.Offer[T]{Excess: l.excess}
	for i := range pods {
		ordinary, batch := b.requests(&pods[i])
		b.state.Requested += batch
		if isNewService(&pods[i], t.Time) {
			b.state.Reserved += ordinary
		}
	}
	capacity, _, _ := amountsOf[T](node, b.name)
	if b.offer.due.IsZero() && capacity > 0 {
		b.offer = inherit(scaled(capacity, 100*100/b.booking), b.state.Reserved, l.excess, t.Time)
	}
	b.offer = b.offer.next(t.Time, s, func() T { return b.room(b.window) }, b.state.Reserved, l.excess)
	b.amount = scaled(b.offer.amount, b.booking)
	capped := l.ceilingLeft > 0 && l.ceiling < b.amount
	if capped {
		b.amount = l.ceiling
	}
	b.checkOverdraft(scaled(s.band, b.booking))

	switch {
	case capped:
		left := l.ceilingLeft.Round(time.Second)
		b.state.Why = fmt.Sprintf("a pod was taken off the node, and none takes its place for %v", left)
	case b.amount > 0 && !b.overdrawn:
	case !s.measured:
		b.state.Why = "the room cannot be measured"
	case scaled(b.offer.room-s.band, b.booking) > b.state.Requested+l.excess:
		b.state.Why = "new services may need the room"
	case b.state.Requested+l.excess > 0:
		b.state.Why = "best-effort pods have all the room that other work leaves"
	default:
		b.state.Why = "other work leaves no room"
	}
}

// measuring is true of a resource that is switched on, until its first amount is known.
func (b *batchResource[T]) measuring() bool { return b.state != nil && !b.offer.made }
