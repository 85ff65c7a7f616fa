package resource

import "iter"

// ReadMoved spares a part the reading of pods whose counters stand still, which are most of a node's.
//
// It offers each pod to readLikely, which reads one that may have moved and reports whether it did read. If those
// readings explain how the counter of all pods has moved, it returns false. If not, it has readRest read every other.
func ReadMoved[P any](pods iter.Seq[P], readLikely func(P) bool, explained func() bool, readRest func(P)) bool {
	const usualPods = 256 // So many fit on the stack.
	rest := make([]P, 0, usualPods)
	for p := range pods {
		if !readLikely(p) {
			rest = append(rest, p)
		}
	}
	if explained() {
		return false
	}
	for _, p := range rest {
		readRest(p)
	}
	return true
}
