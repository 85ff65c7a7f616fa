package controller

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"
)

// watcher hears of cgroups coming and going, and of writes to the QoS weights. Where that fails, as
// when the node is out of inotify watches, the tree is read anew at every tick. A nil watcher does
// the same.
type watcher struct {
	inotify *fsnotify.Watcher
	log     *slog.Logger
	failed  bool
}

func newWatcher(log *slog.Logger) *watcher {
	inotify, err := fsnotify.NewBufferedWatcher(64)
	w := &watcher{inotify: inotify, log: log}
	if err != nil {
		w.fail(err)
		return nil
	}
	return w
}

func (w *watcher) fail(err error) {
	if !w.failed {
		w.log.Warn("cannot watch the cgroup tree; changes are seen a tick later", "error", err)
	}
	w.failed = true
}

func (w *watcher) broken() bool { return w == nil || w.failed }

func (w *watcher) add(dir string) {
	if w == nil {
		return
	}
	if err := w.inotify.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.fail(err)
	}
}

func (w *watcher) remove(dir string) {
	if w != nil {
		_ = w.inotify.Remove(dir) // The watch may have gone with the directory.
	}
}

func (w *watcher) events() <-chan fsnotify.Event {
	if w == nil {
		return nil
	}
	return w.inotify.Events
}

func (w *watcher) errors() <-chan error {
	if w == nil {
		return nil
	}
	return w.inotify.Errors
}

func (w *watcher) close() {
	if w != nil {
		_ = w.inotify.Close()
	}
}

// onCgroupEvent reports whether the pods need another look.
func (c *Controller) onCgroupEvent(event fsnotify.Event) bool {
	if event.Has(fsnotify.Write) {
		c.onWeightWritten(event.Name)
		return false
	}
	if event.Op == fsnotify.Chmod { // The ledger's copy was written.
		return false
	}
	dir := filepath.Dir(event.Name)
	var parent *pod
	for _, p := range c.pods {
		switch {
		case p.group == nil:
		case p.group.Dir() == dir:
			parent = p
		case p.group.Dir() == event.Name && event.Has(fsnotify.Remove):
			c.forget(p) // A static pod comes back under the same name, and must start afresh.
		}
	}
	if parent != nil {
		parent.rescan = true
	} else {
		c.relist = true
	}
	return true
}

func (c *Controller) watchRuntime(ctx context.Context) <-chan Event {
	if c.config.Runtime == nil {
		return nil
	}
	events := make(chan Event, 64)
	go c.config.Runtime.Watch(ctx, func(event Event) {
		select {
		case events <- event:
		case <-ctx.Done():
		}
	})
	return events
}

// onRuntimeEvent reports whether the pods need another look.
func (c *Controller) onRuntimeEvent(event Event) bool {
	switch event.Type {
	case Connected:
		c.noteRuntime(nil)
		c.calls.retryNow()
		c.rescanAll()
		return true
	case Disconnected:
		c.noteRuntime(errors.New("its stream of events ended"))
		return false
	}
	if c.watcher.broken() {
		c.rescanAll()
		c.follow(time.Now())
	}
	p, k := c.findContainer(event.ID)
	switch {
	case k == nil: // An HP pod's, or its cgroup has yet to be noticed. The next tick asks about that.
		return false
	case event.Type == Started:
		c.ask(p, k)
		return false
	}
	c.calls.cancel(k.id)
	k.exited, p.rescan = true, true
	return true
}

// noteRuntime logs that the runtime has stopped answering, or answers again.
func (c *Controller) noteRuntime(err error) {
	switch {
	case err != nil && c.runtimeErr == nil:
		c.log.Warn("the container runtime does not answer; quotas are written directly meanwhile", "error", err)
	case err == nil && c.runtimeErr != nil:
		c.log.Info("the container runtime answers again")
	}
	c.runtimeErr = err
}

// probeID is a container that no runtime has.
var probeID = strings.Repeat("0", 64)

// probeRuntime keeps a question open to a runtime that has failed. The call that found it out may
// have ended with its container, and a quiet node makes no other.
func (c *Controller) probeRuntime() {
	if c.runtimeErr != nil && c.calls.empty() {
		c.calls.submit(&call{id: probeID, purpose: toIdentify})
	}
}
