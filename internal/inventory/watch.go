package inventory

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fsnotify/fsnotify"

	"gleaner.dev/gleaner/pkg/cgroups"
)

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
	if n.Journal, err = cgroups.NewJournal(); err != nil {
		n.closeJournal(err)
	}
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

// Cache has a group remember its controls until they are written, for as long as it is open.
func (n *Inventory) Cache(group *cgroups.Group) {
	if err := n.Journal.Follow(group); err != nil && !errors.Is(err, fs.ErrNotExist) {
		n.closeJournal(err)
	}
}

// closeJournal also gives its watches back, which the watcher needs more.
func (n *Inventory) closeJournal(err error) {
	n.log.Warn("cannot follow writes to the cgroups; every tick reads them all", "error", err)
	n.Journal.Close()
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
	if p := n.followed[dir]; p != nil && n.scan(p) {
		return n.changed(p)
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
