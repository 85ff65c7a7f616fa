package inventory

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fsnotify/fsnotify"

	"gleaner.dev/gleaner/pkg/cgroups"
)

// Follow keeps the Containers of a pod that has a cgroup up to date, until the cgroup goes or every
// follower has called Unfollow.
func (n *Inventory) Follow(p *Pod) {
	p.followers++
	if p.followers == 1 {
		n.followed[p.Group.Dir()] = p
		n.watch(p.Group.Dir())
		n.scan(p)
	}
}

// Unfollow undoes one Follow.
func (n *Inventory) Unfollow(p *Pod) {
	p.followers--
	if p.followers > 0 {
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
	n.err = nil
	if err != nil {
		n.err = fmt.Errorf("list the pods' cgroups: %w", err)
		return nil
	}
	present := make(map[string]bool, len(refs))
	for _, ref := range refs {
		present[ref.ID] = true
		p := n.pod(ref.ID)
		isNews := n.attach(p, ref) || n.scan(p)
		if isNews {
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
	changed = changed || p.Containers == nil || len(groups) != len(p.Containers)
	p.Containers = groups
	return changed
}

func (n *Inventory) openWatches() {
	var err error
	if !n.unwatched {
		n.watcher, err = fsnotify.NewBufferedWatcher(64)
		n.noteUnwatched(err)
	}
	for _, class := range cgroups.Classes {
		n.parents[n.tree.QoS(class).Dir()] = class
		n.watch(n.tree.QoS(class).Dir())
	}
	n.Journal, err = cgroups.NewJournal()
	n.noteUnfollowed(err)
}

func (n *Inventory) watch(dir string) {
	if n.watcher != nil {
		n.noteUnwatched(n.watcher.Add(dir))
	}
}

// noteUnwatched takes the failure of a node that is out of inotify watches.
func (n *Inventory) noteUnwatched(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !n.unwatched {
		n.log.Warn("cannot watch the cgroup tree; changes are seen a tick later", "error", err)
		n.unwatched = true
	}
}

// Cache has a group remember its controls until they are written, for as long as it is open. With anew
// it forgets what it has read so far.
func (n *Inventory) Cache(group *cgroups.Group, anew bool) {
	if anew {
		group.Refresh()
	}
	n.noteUnfollowed(n.Journal.Follow(group))
}

// CacheDisk is Cache for a group of which only the disk limits are read.
func (n *Inventory) CacheDisk(group *cgroups.Group, anew bool) {
	if anew {
		group.Refresh()
	}
	n.noteUnfollowed(n.Journal.FollowDisk(group))
}

// noteUnfollowed closes a journal that has failed. That gives its watches back, which the watcher needs more.
func (n *Inventory) noteUnfollowed(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		n.log.Warn("cannot follow writes to the cgroups; every tick reads them all", "error", err)
		n.Journal.Close()
	}
}

// OnWrite has Notice call written for each write to a file of a QoS cgroup.
func (n *Inventory) OnWrite(file string, written func()) { n.onWrite[file] = written }

// Changes returns the kernel's events, each for Notice, and its errors, after which Rescan is due.
func (n *Inventory) Changes() (<-chan fsnotify.Event, <-chan error) {
	if n.watcher == nil {
		return nil, nil
	}
	return n.watcher.Events, n.watcher.Errors
}

// Notice takes in one of the kernel's events.
func (n *Inventory) Notice(event fsnotify.Event) []*Pod {
	if written := n.onWrite[event.Name]; written != nil && event.Has(fsnotify.Write) {
		written()
	}
	if !event.Has(fsnotify.Create | fsnotify.Remove) {
		return nil
	}
	dir := filepath.Dir(event.Name)
	if p := n.followed[dir]; p != nil {
		return n.noticeContainer(p, event)
	}
	class, inParent := n.parents[dir]
	if !inParent {
		return nil
	}
	ref, isPod := n.tree.PodNamed(class, filepath.Base(event.Name))
	if !isPod {
		return nil
	}
	p := n.pod(ref.ID)
	if event.Has(fsnotify.Remove) { // A static pod comes back under the same name, and must start afresh.
		n.detach(p)
	}
	if _, err := os.Stat(event.Name); err == nil {
		n.attach(p, ref)
	}
	return n.changed(p)
}

// noticeContainer goes by the name in the event, which spares a listing of the pod's cgroup.
func (n *Inventory) noticeContainer(p *Pod, event fsnotify.Event) []*Pod {
	id, named := p.Group.ContainerNamed(filepath.Base(event.Name))
	known := p.Containers[id]
	switch {
	case p.Containers == nil:
		n.scan(p)
	case known != nil && event.Has(fsnotify.Remove):
		known.Close()
		delete(p.Containers, id)
	case known == nil && named != nil && event.Has(fsnotify.Create):
		p.Containers[id] = named
	default:
		return nil
	}
	return n.changed(p)
}
