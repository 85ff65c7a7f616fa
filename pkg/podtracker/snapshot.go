package podtracker

import (
	"cmp"
	"slices"
)

// Snapshot is the tracked pods at one moment.
type Snapshot struct {
	// Pods is sorted by namespace and name.
	Pods []Pod
	// HP and BE count the pods of each class.
	HP, BE int
}

// Snapshot returns the pods as they are now.
func (t *Tracker) Snapshot() Snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	snapshot := Snapshot{Pods: make([]Pod, 0, len(t.pods))}
	for _, pod := range t.sorted() {
		snapshot.Pods = append(snapshot.Pods, *pod)
		if pod.Class == BE {
			snapshot.BE++
		} else {
			snapshot.HP++
		}
	}
	return snapshot
}

func (t *Tracker) sorted() []*Pod {
	pods := make([]*Pod, 0, len(t.pods))
	for _, pod := range t.pods {
		pods = append(pods, pod)
	}
	slices.SortFunc(pods, byName)
	return pods
}

func byName(a, b *Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
