package cluster

import (
	"maps"
	"math/bits"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// kinds is what the node has learned from the pods that outgrew their ask.
type kinds map[kindKey]*kind

// kindKey groups the pods of a namespace whose asks are within a factor of two. Their owner would be
// too narrow, since a queue is often many Jobs of one pod each.
type kindKey struct {
	namespace string
	magnitude int
}

// kind keeps the two pods that went furthest over. It goes by the second, since one pod may merely leak.
type kind struct {
	first, second overrun
	// seen is when the node last had a pod of the kind.
	seen time.Time
}

// overrun is a pod that held more than it had asked for.
type overrun struct {
	uid         types.UID
	asked, peak units.Bytes
	// took is how long it ran until its peak, and seen when it was last on the node.
	took time.Duration
	seen time.Time
}

func (o overrun) factor() float64 { return float64(o.peak) / float64(max(o.asked, 1)) }

// stale is true once the pods that came after it have had the time to do the same.
func (o overrun) stale(now time.Time) bool { return now.Sub(o.seen) >= offerWindow+o.took }

// follow takes note of a pod, and returns what others of its kind say that it will yet hold.
func (ks kinds) follow(now time.Time, pod *podtracker.Pod, size *podSize) units.Bytes {
	key := kindKey{pod.Namespace, bits.Len64(uint64(pod.BatchMemory))}
	if pod.BatchMemory > 0 && size.peak > pod.BatchMemory {
		if ks[key] == nil {
			ks[key] = &kind{}
		}
		ks[key].add(overrun{uid: pod.UID, asked: pod.BatchMemory, peak: size.peak, took: size.ageAt(size.grew), seen: now})
	}
	k := ks[key]
	if k == nil {
		return 0
	}
	k.seen = now
	if size.known && size.ageAt(now) > k.second.took+quietFor {
		return 0
	}
	expected := pod.BatchMemory.Times(k.second.factor())
	if pod.MemoryLimit > 0 {
		return min(expected, pod.MemoryLimit)
	}
	return expected
}

func (k *kind) add(o overrun) {
	switch {
	case o.uid == k.first.uid:
		k.first = o
	case o.uid == k.second.uid || o.factor() > k.second.factor():
		k.second = o
	}
	if k.second.factor() > k.first.factor() {
		k.first, k.second = k.second, k.first
	}
}

func (ks kinds) forget(now time.Time) {
	maps.DeleteFunc(ks, func(_ kindKey, k *kind) bool {
		if k.second.stale(now) {
			k.second = overrun{}
		}
		if k.first.stale(now) {
			k.first, k.second = k.second, overrun{}
		}
		return k.first.uid == ""
	})
}

// mostThatFit returns how many more pods of the recent kinds some free memory really has room for.
// It returns false if the scheduler, which goes by their asks, would place no more than that anyway.
func (ks kinds) mostThatFit(now time.Time, free units.Bytes) (most units.Pods, binds bool) {
	for _, k := range ks {
		if k.second.uid == "" || now.Sub(k.seen) >= offerWindow {
			continue
		}
		fit := units.Pods(free / k.second.peak)
		placed := units.Pods(free / k.second.asked)
		if fit < placed && (!binds || fit < most) {
			most, binds = fit, true
		}
	}
	return most, binds
}
