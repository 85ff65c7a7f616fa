package inventory

import (
	"errors"
	"fmt"
	"io/fs"

	"gleaner.dev/gleaner/pkg/cgroups"
)

// Follow keeps the Containers of a pod that has a cgroup up to date, until the cgroup goes or every
// follower has called Unfollow.
func (n *Inventory) Follow(p *Pod) {
	if p.followers++; p.followers == 1 {
		n.followed[p.Group.Dir()] = p
		n.watch(p.Group.Dir())
		n.scan(p)
	}
}

// Unfollow undoes one Follow.
func (n *Inventory) Unfollow(p *Pod) {
	if p.followers--; p.followers > 0 {
		return
	}
	delete(n.followed, p.Group.Dir())
	if n.watcher != nil {
		_ = n.watcher.Remove(p.Group.Dir()) // The watch may have gone with the directory.
	}
	for _, group := range p.Containers {
		group.Close()
	}
	p.Group.Close()
	p.Containers = nil
}

// Stale reports whether changes may have gone unnoticed, so that Rescan is due.
func (n *Inventory) Stale() bool { return n.unwatched || n.err != nil }

// Rescan reads the tree anew. What it cannot read stays as it was known.
func (n *Inventory) Rescan() (changed []*Pod) {
	refs, err := n.tree.Pods()
	if n.err = nil; err != nil {
		n.err = fmt.Errorf("list the pods' cgroups: %w", err)
		return nil
	}
	present := make(map[string]bool, len(refs))
	for _, ref := range refs {
		present[ref.ID] = true
		if p := n.pod(ref.ID); n.attach(p, ref) || n.scan(p) {
			changed = append(changed, p)
		}
	}
	for id, p := range n.pods {
		if p.Group != nil && !present[id] {
			n.detach(p)
			changed = append(changed, n.changed(p)...)
		}
	}
	return changed
}

// attach reports whether the pod's cgroup is news.
func (n *Inventory) attach(p *Pod, ref cgroups.PodRef) bool {
	if p.Group != nil {
		return false
	}
	p.Group, p.QoS = n.tree.Pod(ref), ref.QoS
	return true
}

func (n *Inventory) detach(p *Pod) {
	for p.followers > 0 {
		n.Unfollow(p)
	}
	if p.Group != nil {
		p.Group.Close()
		p.Group = nil
	}
}

// scan reports whether a followed pod's containers have changed.
func (n *Inventory) scan(p *Pod) (changed bool) {
	if p.followers == 0 {
		return false
	}
	groups, err := p.Group.Containers()
	if errors.Is(err, fs.ErrNotExist) { // The event for that is on its way.
		return false
	} else if err != nil {
		n.err = fmt.Errorf("list a pod's cgroups: %w", err)
		return false
	}
	for id, group := range p.Containers {
		if groups[id] == nil {
			group.Close()
			changed = true
		} else {
			groups[id] = group
		}
	}
	changed, p.Containers = changed || p.Containers == nil || len(groups) != len(p.Containers), groups
	return changed
}
