package cluster

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

// ceilingLasts is how long a node takes no more than the pods that stayed after a loss. The first outlasts the default
// time between two evictions for CPU. Each further one is for a node that lost a pod again within lossRepeats
// of the last ceiling's end. A cause that never passes so costs about ten rounds of evictions a day.
var ceilingLasts = [...]time.Duration{3 * time.Minute, 12 * time.Minute, 48 * time.Minute, 192 * time.Minute}

const lossRepeats = time.Hour

// pressureTaints are on a Node whose kubelet evicts pods, and for five minutes after.
var pressureTaints = []string{corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure}

// losses keeps a pod that was taken off the node from being replaced there, whatever the cause and whoever took it.
// A pod that ends by itself is replaced as ever.
type losses struct {
	// victims holds when each pod was taken, while it is still on the node.
	victims map[types.UID]time.Time
	// pending is set from a loss until the ceiling allows for it.
	pending bool

	// The offers are no more than cpu and memory until a time. repeats is an index into ceilingLasts.
	cpu     units.Millicores
	memory  units.Bytes
	until   time.Time
	repeats int
}

func (l *losses) add(uid types.UID, now time.Time) {
	if _, known := l.victims[uid]; !known {
		l.victims[uid] = now
		l.pending = true
	}
}

// follow finds the losses that the agent has had no hand in, and sets the ceiling.
func (l *losses) follow(t tick, node *corev1.Node, pods []podtracker.Pod) {
	for i := range pods {
		// A drain says nothing of the node's room.
		if pods[i].Disrupted && pods[i].Expendable() && !node.Spec.Unschedulable {
			l.add(pods[i].UID, t.Time)
		}
	}
	// The kubelet says that it has evicted a pod only as the pod ends, which is when it leaves the agent's view.
	if l.pending || underPressure(node) {
		l.setCeiling(t.Time, pods)
	}
	maps.DeleteFunc(l.victims, func(uid types.UID, since time.Time) bool {
		i := slices.IndexFunc(pods, func(pod podtracker.Pod) bool { return pod.UID == uid })
		restarted := i >= 0 && !pods[i].Terminating && !pods[i].Disrupted && t.Time.Sub(since) >= leaveWithin
		return i < 0 || restarted
	})
}

func (l *losses) setCeiling(now time.Time, pods []podtracker.Pod) {
	switch {
	case l.stands(now):
	case now.Sub(l.until) < lossRepeats:
		l.repeats = min(l.repeats+1, len(ceilingLasts)-1)
	default:
		l.repeats = 0
	}
	l.pending = false
	l.until = now.Add(ceilingLasts[l.repeats])
	l.cpu, l.memory = 0, 0
	for i := range pods {
		if _, lost := l.victims[pods[i].UID]; !lost {
			l.cpu += pods[i].BatchCPU
			l.memory += pods[i].BatchMemory
		}
	}
}

func (l *losses) stands(now time.Time) bool { return now.Before(l.until) }

func underPressure(node *corev1.Node) bool {
	isPressure := func(taint corev1.Taint) bool { return slices.Contains(pressureTaints, taint.Key) }
	return slices.ContainsFunc(node.Spec.Taints, isPressure)
}
