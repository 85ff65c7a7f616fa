package cluster

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

const (
	// A starved pod is reported as such only during relief, which comes with gaps.
	reliefGap = 30 * time.Second
	// useWindow is how far back a pod's use counts. It has to reach before the cut to the minimum.
	useWindow = 5 * time.Minute
)

// history is what is kept of a pod that may be evicted.
type history struct {
	came time.Time
	// use is a moving average, in millicores.
	use                       float64
	starvedSince, lastStarved time.Time
}

func (e *evictor) followPods(s Eviction, t tick, pods []podtracker.Pod) {
	reported := make(map[types.NamespacedName]stats.PodUse, len(t.Room.Running))
	for _, use := range t.Room.Running {
		reported[use.Name] = use
	}
	before := e.pods
	e.pods = make(map[types.UID]history, len(before))
	for _, pod := range pods {
		use, isReported := reported[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}]
		if !isReported || !s.permits(pod) {
			continue
		}
		h, known := before[pod.UID]
		if !known {
			h.came = t.Time
		}
		e.pods[pod.UID] = h.next(t, use)
		if use.Starved {
			e.lastStarved = t.Time
		}
	}
}

func (h history) next(t tick, now stats.PodUse) history {
	if t.elapsed > 0 {
		span := min(t.Time.Sub(h.came)+t.elapsed, useWindow)
		h.use += (float64(now.Use) - h.use) * t.elapsed.Seconds() / span.Seconds()
	}
	if now.Starved {
		if t.Time.Sub(h.lastStarved) > reliefGap+2*t.elapsed {
			h.starvedSince = t.Time
		}
		h.lastStarved = t.Time
	}
	return h
}

// starvedFor reports whether the pod is starved now, and has been for a span.
func (h history) starvedFor(span time.Duration, now time.Time) bool {
	return h.lastStarved.Equal(now) && now.Sub(h.starvedSince) >= span
}
