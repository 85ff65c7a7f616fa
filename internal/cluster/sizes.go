package cluster

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

const (
	// A pod's size is known once it has been ready for quietFor, and has not grown by growthStep in that time.
	// Thirty short Jobs that ask for what they use end 6 s later for this wait, and 11 s later for twice as much.
	quietFor                 = 5 * time.Second
	growthStep units.Percent = 2
	// sizeWithin is how long a pod can keep others waiting while it pulls its image, or grows towards what it asked for.
	sizeWithin = time.Minute
	// firstBatch is how many pods of unknown size an empty node takes. With 8, thirty Jobs that outgrow
	// their ask lose more than one pod for five completions in TestJobsThatUseMoreThanTheyAsk.
	firstBatch units.Pods = 4
)

// sizes follows how much memory the node's BE pods come to hold.
// The scheduler binds a whole queue within milliseconds, by what the pods ask for.
// So the node takes few pods of unknown size at a time, and more as their sizes become known.
type sizes struct {
	pods  map[types.UID]*podSize
	kinds kinds
	// learned holds when each size became known, over the last offerEvery.
	learned []time.Time

	// excess is what BE pods hold, or are expected to, beyond the batch memory that they ask for.
	excess units.Bytes
	// known and unknown count the slots that are taken.
	known, unknown units.Pods
}

// podSize is what is kept of one pod.
type podSize struct {
	came, seen time.Time
	// ready is when it first was, and grew when peak last rose.
	ready, grew time.Time
	peak        units.Bytes
	known       bool
	// holds is the most that it has held lately, and heldAt when it last came near that.
	// The scheduler reuses a pod's place once the pod has gone.
	// If its memory were offered as its processes exit, two pods would come for one.
	holds  units.Bytes
	heldAt time.Time
}

func newSizes() sizes { return sizes{pods: map[types.UID]*podSize{}, kinds: kinds{}} }

// follow takes in what each pod holds at a tick.
func (s *sizes) follow(t tick, pods []podtracker.Pod) {
	s.excess, s.known, s.unknown = 0, 0, 0
	s.kinds.forget(t.Time)
	for i := range pods {
		pod := &pods[i]
		counted := max(t.Room.Held[pod.UID], pod.BatchMemory)
		if pod.BatchMemory > 0 || pod.BatchPods > 0 {
			counted = max(counted, s.followPlaced(t, pod))
		} else if pod.Expendable() {
			counted = max(counted, pod.MemoryRequest)
		}
		s.excess += counted - pod.BatchMemory
	}
	maps.DeleteFunc(s.pods, func(_ types.UID, size *podSize) bool {
		gone := !size.seen.Equal(t.Time)
		if gone && !size.known {
			s.learn(t.Time, size)
		}
		return gone
	})
	s.learned = slices.DeleteFunc(s.learned, func(at time.Time) bool { return t.Time.Sub(at) >= offerEvery })
}

// followPlaced returns what the pod holds, or is expected to if others of its kind have held more.
func (s *sizes) followPlaced(t tick, pod *podtracker.Pod) units.Bytes {
	size := s.pods[pod.UID]
	if size == nil {
		size = &podSize{came: t.Time, grew: t.Time}
		s.pods[pod.UID] = size
	}
	size.update(t, pod)
	if !size.known && size.hasShown(t.Time, pod) {
		s.learn(t.Time, size)
	}
	if size.known {
		s.known += pod.BatchPods
	} else {
		s.unknown += pod.BatchPods
	}
	return max(size.holds, s.kinds.follow(t.Time, pod, size))
}

// learn lets a pod that has run speak for the next ones. One that never started merely stops holding them up.
func (s *sizes) learn(now time.Time, size *podSize) {
	size.known = true
	if !size.ready.IsZero() {
		s.learned = append(s.learned, now)
	}
}

// batch returns how many pods of unknown size the node may have. While sizes keep becoming known, its pods can double.
func (s *sizes) batch() units.Pods {
	return firstBatch + min(units.Pods(len(s.learned)), s.known+s.unknown)
}

func (p *podSize) update(t tick, pod *podtracker.Pod) {
	p.seen = t.Time
	if p.ready.IsZero() && pod.Ready {
		p.ready, p.grew = t.Time, t.Time
	}
	held := t.Room.Held[pod.UID]
	if held > p.peak+max(p.peak, pod.BatchMemory).Share(growthStep) {
		p.peak, p.grew = held, t.Time
	}
	p.holds = max(p.holds, held)
	if held >= p.holds-p.holds.Share(growthStep) {
		p.heldAt = t.Time
	} else if t.Time.Sub(p.heldAt) >= offerEvery {
		p.holds, p.heldAt = held, t.Time
	}
}

// hasShown reports whether the pod's size is known, or no longer worth the wait.
func (p *podSize) hasShown(now time.Time, pod *podtracker.Pod) bool {
	quiet := now.Sub(p.grew) >= quietFor
	if now.Sub(p.came) >= sizeWithin {
		return quiet || p.peak <= pod.BatchMemory
	}
	cannotOutgrow := pod.MemoryLimit > 0 && pod.MemoryLimit <= pod.BatchMemory
	return pod.Ready && (quiet || cannotOutgrow)
}

// ageAt returns for how long the pod had been ready at a time.
func (p *podSize) ageAt(at time.Time) time.Duration {
	if p.ready.IsZero() {
		return 0
	}
	return at.Sub(p.ready)
}
