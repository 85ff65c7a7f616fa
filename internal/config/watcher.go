package config

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

const (
	// quietTime lets an editor, or the kubelet, finish a save of several steps.
	quietTime = 250 * time.Millisecond
	// writerWait is the time between looks at a file that is open for writing.
	writerWait = time.Second
	// recheckTime catches what the kernel does not report, as on NFS or when inotify is used up.
	recheckTime = time.Minute
)

// Watcher follows the config file, and keeps a copy of the last good one on the node.
type Watcher struct {
	path    string
	log     *slog.Logger
	current Config
	state   atomic.Pointer[stats.Config]

	lastGood lastGood
	// accepted is the text of the file when it was last good.
	accepted atomic.Pointer[[]byte]
	// kept and failed belong to Keep: the text that it last wrote, and the one that it could not.
	kept, failed *[]byte
}

// Open returns a watcher of the file at path, and the config to start with. It cannot fail: for a
// file that is refused, that is the last good one in stateDir, or else the defaults in observe mode.
func Open(path, stateDir string, log *slog.Logger) (*Watcher, Config) {
	w := &Watcher{path: path, log: log, current: Default(), lastGood: lastGood{stateDir, path}}
	w.state.Store(&stats.Config{})
	if path == "" {
		return w, w.current
	}
	earlier, found := w.lastGood.load()
	if found {
		w.current = earlier
	}
	text, err := readFile(path)
	var first Config
	if err == nil {
		first, err = w.parse(text)
	}
	if err == nil {
		w.current = first
		w.accepted.Store(&text)
		return w, w.current
	}
	if !found {
		w.current.Settings.Mode = controller.Observe
		w.state.Store(&stats.Config{NoneGood: true})
	}
	w.refuse(err)
	return w, w.current
}

// Keep brings the copy of the last good file up to date. It is for the holder of the node's lock,
// and does no work while the copy is current.
func (w *Watcher) Keep() {
	text := w.accepted.Load()
	if text == w.kept {
		return
	}
	if err := w.lastGood.save(*text); err == nil {
		w.kept = text
	} else if text != w.failed {
		w.failed = text
		w.log.Warn("cannot keep the config on the node", "error", err)
	}
}

// State returns the count of reloads, and any refusal that stands. It never blocks.
func (w *Watcher) State() stats.Config { return *w.state.Load() }

// Run calls apply, and waits for it, whenever the file comes to mean something else, until ctx
// ends. It returns at once if there is no file, or a pipe in its place.
func (w *Watcher) Run(ctx context.Context, apply func(Config)) {
	w.warn(w.current)
	if info, err := os.Stat(w.path); w.path == "" || err == nil && !info.Mode().IsRegular() {
		return
	}
	changes := newChanges(w.path, w.log)
	defer changes.close()
	look := time.NewTimer(0) // The file may have changed since it was loaded.
	defer look.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-changes.events:
			if changes.concerns(event) {
				look.Reset(quietTime)
			}
		case <-changes.errors: // Events were lost.
			look.Reset(quietTime)
		case <-look.C:
			changes.follow()
			look.Reset(w.reload(apply))
		}
	}
}

// reload puts the file in force or refuses it, and returns when to look again.
func (w *Watcher) reload(apply func(Config)) time.Duration {
	if beingWritten(w.path) {
		return writerWait
	}
	text, err := readFile(w.path)
	if err != nil {
		w.refuse(err)
		return recheckTime
	}
	// A writer may have begun, or even finished, during the read.
	if writing := beingWritten(w.path); writing || !w.holds(text) {
		return writerWait
	}
	next, err := w.parse(text)
	if err != nil {
		w.refuse(err)
		return recheckTime
	}
	if before := w.accepted.Load(); before == nil || !bytes.Equal(*before, text) {
		w.accepted.Store(&text)
	}
	w.accept(next, apply)
	return recheckTime
}

// parse also refuses an empty file, such as a failed write leaves, unless it changes nothing.
func (w *Watcher) parse(text []byte) (Config, error) {
	next, err := parseFile(w.path, text)
	if err == nil && next.Blank && len(next.changesFrom(&w.current)) > 0 {
		err = fmt.Errorf("config %s: the file is empty: write {} to return to the defaults", w.path)
	}
	return next, err
}

func (w *Watcher) holds(text []byte) bool {
	again, err := readFile(w.path)
	return err == nil && bytes.Equal(again, text)
}

func (w *Watcher) refuse(err error) {
	if state := w.State(); state.Refused != err.Error() {
		state.Refused = err.Error()
		w.log.Error("refusing the config file; "+state.Fallback(), "error", err)
		w.state.Store(&state)
	}
}

func (w *Watcher) accept(next Config, apply func(Config)) {
	state, changed := w.State(), next.changesFrom(&w.current)
	if len(changed) > 0 || !slices.Equal(next.Warnings, w.current.Warnings) {
		w.warn(next)
	}
	if len(changed) > 0 {
		apply(next)
		state.Reloads++
		w.log.Info("reloaded the config", "changed", changed)
	} else if state.Refused != "" {
		w.log.Info("the config file is good again, and changes nothing")
	}
	w.current, state.Refused, state.NoneGood = next, "", false
	w.state.Store(&state)
}

func (w *Watcher) warn(c Config) {
	for _, warning := range c.Warnings {
		w.log.Warn(warning, "config", w.path)
	}
}

// changesFrom returns the keys whose values differ.
func (c *Config) changesFrom(old *Config) []string {
	var changed []string
	before := old.Flat()
	for _, k := range c.keys() {
		if k.write() != before[k.name] {
			changed = append(changed, k.name)
		}
	}
	return changed
}
