package config

import (
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/fsnotify/fsnotify"
)

// volumeLink is the link that the kubelet swaps to update a ConfigMap's volume.
const volumeLink = "..data"

// changes hears from the kernel about a file and the links to it. If the kernel will not tell, its
// channels are nil.
type changes struct {
	path, target string
	notifier     *fsnotify.Watcher
	events       <-chan fsnotify.Event
	errors       <-chan error
}

func newChanges(path string, log *slog.Logger) *changes {
	notifier, err := fsnotify.NewWatcher()
	if err != nil {
		log.Warn("cannot watch the config file; reading it at intervals", "interval", recheckTime, "error", err)
		return &changes{}
	}
	return &changes{path: path, notifier: notifier, events: notifier.Events, errors: notifier.Errors}
}

// follow moves the watches to where the path leads now. Directories show a file that is replaced;
// only the file itself shows a write to one that is mounted alone.
func (c *changes) follow() {
	if c.notifier == nil {
		return
	}
	if target, err := filepath.EvalSymlinks(c.path); err == nil {
		c.target = target
	}
	wanted := []string{filepath.Dir(c.path)}
	if c.target != "" {
		wanted = append(wanted, filepath.Dir(c.target), c.target)
	}
	for _, watched := range c.notifier.WatchList() {
		if !slices.Contains(wanted, watched) {
			_ = c.notifier.Remove(watched) // The watch may have gone with its file.
		}
	}
	for _, name := range wanted {
		_ = c.notifier.Add(name) // What is missing now is tried again at the next look.
	}
}

// concerns goes by the last element, since a directory with two paths reports under either.
func (c *changes) concerns(event fsnotify.Event) bool {
	name := filepath.Base(event.Name)
	return name == filepath.Base(c.path) || name == filepath.Base(c.target) || name == volumeLink
}

func (c *changes) close() {
	if c.notifier != nil {
		_ = c.notifier.Close() // Nothing was written through it.
	}
}
