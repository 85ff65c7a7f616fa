package inventory

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"

	"github.com/fsnotify/fsnotify"
	corev1 "k8s.io/api/core/v1"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/stats"
)

// Pod is a pod that the API server lists, or that has a cgroup. Only the inventory changes it.
type Pod struct {
	// ID is what its cgroup is named after.
	ID string
	// Spec is the last that the API server said, or nil. It outlasts Listed, so that an empty or
	// partial list changes no pod's class.
	Spec   *podtracker.Pod
	Listed bool
	// Group is nil while the pod has no cgroup. It is another one if the cgroup was made anew.
	Group *cgroups.Group
	QoS   corev1.PodQOSClass
	// Containers holds the cgroups below Group, the sandbox's included, while any part follows the pod.
	// It is nil until they could be listed.
	Containers map[string]*cgroups.Group
	// Dying is set from a kill until the pod's memory is free. No part may slow it meanwhile.
	Dying bool
	// Asked is how far some part wants the others to hold the pod back.
	Asked stats.Ask

	followers int
}

// Name is for the log. It is the cgroup's ID until the API server has listed the pod.
func (p *Pod) Name() string {
	if p.Spec == nil {
		return "pod " + p.ID
	}
	return p.Spec.Namespace + "/" + p.Spec.Name
}

// Is reports whether the pod is known to be of a class.
func (p *Pod) Is(class podtracker.Class) bool { return p.Spec != nil && p.Spec.Class == class }

// Gone reports whether the inventory has forgotten the pod.
func (p *Pod) Gone() bool { return !p.Listed && p.Group == nil }

// Inventory is not safe for concurrent use. Each method that takes in news returns the pods that it changed.
type Inventory struct {
	// Journal spares the parts the reading of controls that nobody has written. It may be nil or closed.
	Journal *cgroups.Journal

	tree *cgroups.Tree
	log  *slog.Logger
	pods map[string]*Pod
	// classes counts the listed pods. It is nil until there is a list.
	classes map[podtracker.Class]int
	// asks holds those that are in force.
	asks stats.Asks
	// err is why the cgroups may not be as they are known.
	err error

	// watcher is nil, or unwatched is set, where changes are found only by reading the tree anew.
	watcher   *fsnotify.Watcher
	unwatched bool
	// parents and followed hold the watched directories, of QoS classes and of pods.
	parents  map[string]corev1.PodQOSClass
	followed map[string]*Pod
	onWrite  map[string]func()
}

// Open lists the pods' cgroups and, unless poll is set, has the kernel report changes to them.
func Open(tree *cgroups.Tree, poll bool, log *slog.Logger) (*Inventory, error) {
	n := &Inventory{
		tree: tree, log: log, pods: map[string]*Pod{}, unwatched: poll,
		parents: map[string]corev1.PodQOSClass{}, followed: map[string]*Pod{}, onWrite: map[string]func(){},
	}
	n.openWatches()
	n.Rescan()
	if n.err != nil {
		n.Close()
		return nil, n.err
	}
	return n, nil
}

// Close closes every group's files.
func (n *Inventory) Close() {
	n.Journal.Close()
	for _, p := range n.pods {
		n.detach(p)
	}
	if n.watcher != nil {
		_ = n.watcher.Close() // Nothing was written through it.
	}
}

// All returns every pod.
func (n *Inventory) All() []*Pod { return slices.Collect(maps.Values(n.pods)) }

// HasList reports whether the API server's list is known.
func (n *Inventory) HasList() bool { return n.classes != nil }

// Count returns how many pods of a class are listed.
func (n *Inventory) Count(class podtracker.Class) int { return n.classes[class] }

// Err says why the last reading of the tree failed, if it did.
func (n *Inventory) Err() error { return n.err }

// SetList takes in the API server's whole list.
func (n *Inventory) SetList(specs []podtracker.Pod) []*Pod {
	n.classes = map[podtracker.Class]int{}
	for _, p := range n.pods {
		p.Listed = false
	}
	for _, spec := range specs {
		n.Apply(podtracker.Event{Type: podtracker.Added, Pod: spec})
	}
	all := n.All()
	maps.DeleteFunc(n.pods, func(_ string, p *Pod) bool { return p.Gone() })
	return all
}

// Apply takes in a change to the list.
func (n *Inventory) Apply(event podtracker.Event) []*Pod {
	p, spec := n.pod(event.Pod.CgroupID), &event.Pod
	// A static pod's mirror is made anew under the same id, and the old one's end may be heard of last.
	if event.Type == podtracker.Deleted && p.Listed && p.Spec.UID != spec.UID {
		return nil
	}
	if p.Listed {
		n.classes[p.Spec.Class]--
	}
	p.Listed = event.Type != podtracker.Deleted
	if p.Listed {
		p.Spec = spec
		p.QoS = cmp.Or(p.QoS, spec.QoS)
		n.classes[spec.Class]++
	}
	return n.changed(p)
}

// SetDying takes in the start or the end of a kill.
func (n *Inventory) SetDying(p *Pod, dying bool) []*Pod {
	p.Dying = dying
	return []*Pod{p}
}

// SetAsks replaces all asks.
func (n *Inventory) SetAsks(asks stats.Asks) (changed []*Pod) {
	for _, ids := range []stats.Asks{n.asks, asks} {
		for id := range ids {
			if p := n.pods[id]; p != nil && p.Asked != asks[id] {
				p.Asked = asks[id]
				changed = append(changed, p)
			}
		}
	}
	n.asks = asks
	return changed
}

func (n *Inventory) pod(id string) *Pod {
	if n.pods[id] == nil {
		n.pods[id] = &Pod{ID: id}
	}
	return n.pods[id]
}

func (n *Inventory) changed(p *Pod) []*Pod {
	if p.Gone() {
		delete(n.pods, p.ID)
	}
	return []*Pod{p}
}
